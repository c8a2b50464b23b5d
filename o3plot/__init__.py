"""O3 (Overview Of Outliers) plots: which cases are outliers on which subsets of variables.

>>> import o3plot
>>> result = o3plot.detect(o3plot.load_example())
>>> result.cases.loc["Hawaii", "variable"]
'white'
"""

# The imports are lazy, so that `import o3plot` and `o3plot --help` do not load pandas.
lazy from .api.functions import detect, load, plot
lazy from .api.result import O3Result
lazy from .detectors.adjout import AdjustedOutlyingness
lazy from .detectors.bacon import BACON
lazy from .detectors.boxplot import Boxplot
lazy from .detectors.cooks import CooksDistance
lazy from .detectors.ddc import DDC
lazy from .detectors.estimator import Estimator
lazy from .detectors.hdoutliers import HDoutliers
lazy from .detectors.mahalanobis import Mahalanobis
lazy from .detectors.mcd import MCD
lazy from .detectors.pcs import PCS
lazy from .detectors.robust import Robust
lazy from .errors import DetectorError, InputError
lazy from .io.read import load_example, read_table
lazy from .io.write import write_table
lazy from .plots.output import save_figure

__version__ = "0.4.0"
__all__ = [
    "BACON",
    "DDC",
    "MCD",
    "PCS",
    "AdjustedOutlyingness",
    "Boxplot",
    "CooksDistance",
    "DetectorError",
    "Estimator",
    "HDoutliers",
    "InputError",
    "Mahalanobis",
    "O3Result",
    "Robust",
    "detect",
    "load",
    "load_example",
    "plot",
    "read_table",
    "save_figure",
    "write_table",
]
