"""False positives: the number of cases that each detector flags in tables without outliers."""

from math import floor

import numpy as np

import o3plot

from .tools import print_heading, print_row

TABLE_COUNT = 20
SUBSET_COUNT = 2**5 - 1
KINDS = {
    "20 x 5": (20, lambda x: x),
    "50 x 5": (50, lambda x: x),
    "1,000 x 5": (1000, lambda x: x),
    "Rounded to 0.1": (1000, lambda x: x.round(1)),
    "Ratings of 1 to 5": (1000, lambda x: np.clip(np.round(x + 3), 1, 5)),
}


def benchmark_false_positives(r_timeout, detector_names):
    """Print the mean number of flagged cases per detector and kind of table."""
    print_heading(
        f"Cases flagged on any subset of clean Gaussian data (mean of {TABLE_COUNT} tables)",
        "Detector",
        *KINDS,
    )
    detectors = {name: name for name in detector_names if name != "cooks"}
    detectors |= {
        "hdoutliers, cran": o3plot.HDoutliers(variant="cran"),
        "pcs, cran, 0.01": o3plot.PCS(0.01, "cran"),
    }
    for name, detector in detectors.items():
        print_row(name, *(_format_flag_count(detector, n, discretize) for n, discretize in KINDS.values()))


def _format_flag_count(detector, n, discretize):
    """Return the mean number of flagged cases, and the percentage of subsets tested if it is below 100."""
    tables = (discretize(np.random.default_rng(seed).normal(size=(n, 5))) for seed in range(TABLE_COUNT))
    results = [o3plot.detect(x, detector) for x in tables]
    mean_count = np.mean([len(result.cases) for result in results])
    tested_fraction = sum((result.subsets.status != "not tested").sum() for result in results) / (
        TABLE_COUNT * SUBSET_COUNT
    )
    return (
        f"{mean_count:.1f}"
        if tested_fraction == 1
        else f"{mean_count:.1f} ({floor(100 * tested_fraction)}% tested)"
    )
