"""Which flags survive a stricter level?"""

import o3plot

detector = o3plot.Mahalanobis(alpha=[0.05, 0.01, 0.001])
result = o3plot.detect(o3plot.load_example(), detector, variables=["murder", "poverty", "white", "urban"])
result.save("levels.png")
