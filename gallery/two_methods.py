"""What does a robust method find that the classical one misses?"""

import o3plot

detectors = {"Classical": o3plot.Mahalanobis(0.001), "MCD": o3plot.MCD(0.001)}
result = o3plot.detect(o3plot.load_example(), detectors, variables=["violent", "murder", "single", "white"])
result.save("two_methods.png")
