"""Which cases are outliers, and on which variables?"""

import o3plot

result = o3plot.detect(o3plot.load_example())
result.save("overview.png")
