"""The benchmark command. It prints Markdown tables."""

import argparse

from o3plot.detectors.resolution import DETECTOR_CLASSES

from . import clean, features, findings, outliers_o3, sweeps

# Each takes the timeout in seconds for one run of R, and the names of the detectors.
BENCHMARKS = {
    "headline": sweeps.benchmark_headline,
    "start-up": features.benchmark_startup,
    "scaling": sweeps.benchmark_scaling,
    "features": features.benchmark_features,
    "findings": findings.benchmark_findings,
    "shapes": sweeps.benchmark_shapes,
    "clean": clean.benchmark_false_positives,
}
parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("--parts", nargs="+", choices=BENCHMARKS, default=BENCHMARKS)
parser.add_argument("--detectors", nargs="+", choices=DETECTOR_CLASSES, default=list(DETECTOR_CLASSES))
parser.add_argument("--cap", type=float, default=90, help="seconds for one run of R; 0 leaves R out")
arguments = parser.parse_args()
if not outliers_o3.is_available():
    print("R has no OutliersO3 here, so the only peer is the plain loop.")
for name in arguments.parts:
    BENCHMARKS[name](arguments.cap, arguments.detectors)
