"""What is wrong with each case?"""

import o3plot

result = o3plot.detect(o3plot.load_example())
o3plot.save_figure(result.plot_cases(), "cases.png")
