"""Do the outliers change my regression?"""

import o3plot

result = o3plot.detect(o3plot.load_example())
refit = result.refit("murder ~ poverty + hs_grad + single + urban", exclude="anywhere")
print(refit)
o3plot.save_figure(refit.plot(), "refit.png")
