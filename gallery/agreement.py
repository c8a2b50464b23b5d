"""How many methods agree on each flag? (Breast cancer data, from scikit-learn.)"""

from sklearn.datasets import load_breast_cancer

import o3plot

cells = load_breast_cancer(as_frame=True).data[["mean area", "mean texture", "mean symmetry"]]
result = o3plot.detect(cells, ["robust", "mahalanobis", "mcd", "bacon", "ddc", "pcs"])
result.save("agreement.png")
