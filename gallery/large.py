"""How do I show thousands of subsets on one page? (Breast cancer data, from scikit-learn.)"""

from sklearn.datasets import load_breast_cancer

import o3plot

cells = load_breast_cancer(as_frame=True).data.iloc[:, :12]
o3plot.detect(cells, "mahalanobis").save("large.png", width=180, merge=True)
