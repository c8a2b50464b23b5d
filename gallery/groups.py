"""Which cases are outliers within their own group? (Wine data, from scikit-learn.)"""

from sklearn.datasets import load_wine

import o3plot

wines = load_wine(as_frame=True).frame
wines["cultivar"] = wines["target"].map({0: "A", 1: "B", 2: "C"})
variables = ["alcohol", "malic_acid", "ash", "magnesium"]
result = o3plot.detect(wines, o3plot.Mahalanobis(0.005), variables=variables, by="cultivar")
result.save("groups.png")
