"""The built-in detectors by name. It imports none of them, so that `o3plot --help` stays fast."""

DEFAULT_DETECTOR = "robust"
# Maps a detector's name to its module in this package and its class name.
DETECTORS = {
    "robust": ("robust", "Robust"),
    "hdoutliers": ("hdoutliers", "HDoutliers"),
    "mahalanobis": ("mahalanobis", "Mahalanobis"),
    "bacon": ("bacon", "BACON"),
    "mcd": ("mcd", "MCD"),
    "adjout": ("adjout", "AdjustedOutlyingness"),
    "ddc": ("ddc", "DDC"),
    "pcs": ("pcs", "PCS"),
    "boxplot": ("boxplot", "Boxplot"),
    "cooks": ("cooks", "CooksDistance"),
    "knn": ("estimator", "KNN"),
    "lof": ("estimator", "LOF"),
}
