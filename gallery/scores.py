"""Do the methods rank the cases alike?"""

import o3plot

result = o3plot.detect(o3plot.load_example(), ["robust", "mahalanobis", "mcd", "adjout", "knn"])
o3plot.save_figure(result.plot_scores(across="methods"), "scores.png")
