"""What do the outliers look like across all the variables?"""

import o3plot

result = o3plot.detect(o3plot.load_example())
o3plot.save_figure(result.plot_parallel(), "parallel.png")
