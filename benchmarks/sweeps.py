"""Timing of each detector's sweep, compared with OutliersO3 and with a plain loop."""

import warnings
from math import comb
from time import perf_counter

import numpy as np
import pandas as pd
lazy from pyod.models.iforest import IForest

import o3plot
from o3plot.detectors.resolution import DETECTOR_CLASSES

from . import outliers_o3, plain, plain_robust
from .tools import (
    SHARED,
    compare_best_times,
    format_ratio,
    format_seconds,
    make_table,
    measure_best_time,
    print_heading,
    print_row,
    run_isolated,
)

# detector, cases, variables, kind of table, max_size, alpha
HEADLINE = [
    ("robust", 1000, 10, "gaussian", None, 0.05),
    ("robust", 10_000, 6, "gaussian", None, 0.05),
    ("hdoutliers", 1000, 10, "gaussian", None, 0.05),
    ("hdoutliers", 10_000, 6, "gaussian", None, 0.05),
    ("mahalanobis", 1000, 20, "gaussian", None, 0.001),
    *((name, 500, 7, "gaussian", None, 0.01) for name in ("bacon", "ddc", "mcd", "adjout", "pcs")),
    ("cooks", 1000, 10, "gaussian", None, None),
]
SHAPES = [
    (50, 4, "gaussian", None),
    *(
        (n, p, kind, None)
        for n, p in [(300, 15), (5000, 8)]
        for kind in ("gaussian", "missing", "ratings", "heavy")
    ),
    (200_000, 5, "gaussian", None),
    (2000, 60, "gaussian", 3),
]
PLAIN_DETECTORS = plain.DETECTORS | {"robust": plain_robust.score_robust}
DIAMONDS = SHARED / "data/diamonds.csv.gz"
BUDGET_SECONDS = 6  # per o3plot sweep; a slower sweep drops its last variables until it fits


def _get_level_args(alpha):
    return [] if alpha is None else [alpha]


def _make_detector(name, alpha):
    if name == "cooks":
        return o3plot.CooksDistance("y")
    if name == "IForest":
        return IForest()
    return DETECTOR_CLASSES[name](*_get_level_args(alpha))


def _make_detector_table(name, n, p, kind):
    """Return a synthetic table, with a response column if the detector needs one.

    Parameters
    ----------
    name : the detector.
    n, p, kind : the table, as in `make_table`.
    """
    frame = make_table(n, p, kind)
    noise = np.random.default_rng(2).normal(size=n)
    return frame.assign(y=frame.mean(axis=1) + noise) if name == "cooks" else frame


def time_o3plot(name, n, p, kind, max_size, alpha, time_budget=1.5):
    """Return the best time of o3plot's sweep, after a warm-up call.

    Parameters
    ----------
    name : the detector.
    n, p, kind : the table, as in `make_table`.
    max_size : the largest subset size, or None for all.
    alpha : the significance level, or None for the detector's default.
    time_budget : the seconds after which no further repetition starts.
    """
    frame = _make_detector_table(name, n, p, kind)
    detector = _make_detector(name, alpha)
    o3plot.detect(_make_detector_table(name, min(n, 3000), 3, kind), detector)

    def call():
        result = o3plot.detect(frame, detector, max_size=max_size or p, progress=False)
        return result.queries if name == "robust" else result  # The default is timed with all its checks.

    return measure_best_time(call, time_budget)


def time_plain_loop(name, n, p, kind, max_size, alpha, time_budget=1.0):
    """Return the plain loop's time, extrapolated from random subsets to all of them.

    Parameters
    ----------
    name : the detector.
    n, p, kind : the table, as in `make_table`.
    max_size : the largest subset size, or None for all.
    alpha : the significance level, or None for the detector's default.
    time_budget : the seconds after which no further subset starts.
    """
    frame = _make_detector_table(name, n, p, kind)
    if name == "cooks":
        detector = plain.make_cooks_detector(frame.pop("y").to_numpy())
    elif score_subset := PLAIN_DETECTORS.get(name):

        def detector(x):
            return score_subset(x, *_get_level_args(alpha))
    else:
        model = _make_detector(name, None)
        detector = plain.make_pyod_detector(type(getattr(model, "model", model)))
    x = frame.to_numpy()
    rng = np.random.default_rng(0)
    min_size = 2 if name in ("ddc", "pcs") else 1
    all_subsets = plain.list_subsets(p, 1 if name == "boxplot" else max_size)
    subsets = [subset for subset in all_subsets if len(subset) >= min_size]
    start = perf_counter()
    subset_count = 0
    with warnings.catch_warnings(action="ignore"):
        for index in rng.permutation(len(subsets)):
            try:
                plain.sweep_subsets(x, detector, [subsets[index]])
            except np.linalg.LinAlgError:  # The plain detectors do not handle ties.
                continue
            finally:
                subset_count += 1
            if subset_count >= 3 and perf_counter() - start > time_budget:
                break
    return (perf_counter() - start) * len(subsets) / subset_count


def _limit_variable_count(name, n, p, max_size):
    """Return the largest number of variables whose estimated sweep time is within the budget.

    Parameters
    ----------
    name : the detector.
    n, p : the number of cases, and the maximum number of variables.
    max_size : the largest subset size, or None for all.
    """
    detector = _make_detector(name, None)
    while p > 3 and name != "boxplot":
        sizes = range(1, min(p, max_size or p) + 1)
        if sum(comb(p, k) * detector.estimate_seconds(n, k) for k in sizes) < 2 * BUDGET_SECONDS:
            break
        p -= 1
    return p


def _print_comparison(workload, r_timeout):
    """Time one `workload` in o3plot, OutliersO3 and the plain loop, and print its row."""
    name, n, p, kind, max_size, alpha = workload
    o3plot_time, megabytes = run_isolated(time_o3plot, *workload)
    loop_time, _ = run_isolated(time_plain_loop, *workload)
    r_result = "-"
    if r_timeout and name in outliers_o3.METHODS and kind != "missing" and outliers_o3.is_available():
        level = alpha or _make_detector(name, None).levels[0]
        # Once R has taken 30 times as long, the rest of its run adds no information.
        timeout = min(r_timeout, max(5, 30 * o3plot_time)) if alpha is None else r_timeout
        r_time, status = outliers_o3.time_sweep(make_table(n, p, kind), name, level, max_size, timeout)
        bound = "> " if status == "capped" else ""
        timing = f"{bound}{format_seconds(r_time)} ({bound}{format_ratio(r_time / o3plot_time)})"
        r_result = "fails" if status == "failed" else timing
    shape = f"{n:,} x {p}" if kind == "gaussian" else f"{n:,} x {p}, {kind}"
    if max_size:
        shape += f", max_size={max_size}"
    print_row(
        name,
        shape,
        format_seconds(o3plot_time),
        f"{megabytes:,.0f} MB",
        r_result,
        f"{format_seconds(loop_time)} ({format_ratio(loop_time / o3plot_time)})",
    )


_COLUMNS = ("Detector", "Table", "o3plot", "Peak memory", "OutliersO3", "Plain loop")


def benchmark_headline(r_timeout, detector_names):
    """Print the comparison for each workload in `HEADLINE`."""
    print_heading("Headline sweeps", *_COLUMNS)
    for workload in HEADLINE:
        if workload[0] in detector_names:
            _print_comparison(workload, r_timeout)


def benchmark_shapes(r_timeout, detector_names):
    """Print the comparison for each detector on each table in `SHAPES`."""
    print_heading("Other shapes, at each detector's defaults", *_COLUMNS)
    for name in detector_names:
        for n, p, kind, max_size in SHAPES:
            _print_comparison(
                (name, n, _limit_variable_count(name, n, p, max_size), kind, max_size, None), r_timeout
            )


def time_first_sweep(name, n, p):
    """Return the time of one sweep without a warm-up call."""
    frame = make_table(n, p)
    detector = _make_detector(name, None)
    start = perf_counter()
    o3plot.detect(frame, detector)
    return perf_counter() - start


def time_diamonds():
    """Return the times on the diamonds data, pooled and grouped by cut."""
    frame = pd.read_csv(DIAMONDS)
    return compare_best_times(lambda: o3plot.detect(frame), lambda: o3plot.detect(frame, by="cut"), 4)


def benchmark_scaling(r_timeout, detector_names):
    """Print how the time grows with cases, missing values and groups."""
    print_heading("Scaling", "Comparison", "From", "To", "Ratio")

    def print_ratio(title, before, after):
        print_row(title, format_seconds(before), format_seconds(after), format_ratio(after / before))

    def time_default(n, p, kind="gaussian"):
        """Return the best of five calls with no time limit, so that both sides of a ratio have five."""
        return run_isolated(time_o3plot, "robust", n, p, kind, None, None, 3600)[0]

    for n, p in [(20_000, 2), (200_000, 2), (20_000, 5), (200_000, 5)]:
        print_ratio(
            f"Default detector, {n:,} to {10 * n:,} cases x {p}", time_default(n, p), time_default(10 * n, p)
        )
    for n, p in [(300, 15), (5000, 8)]:
        print_ratio(
            f"Default detector, {n:,} x {p}, 5% missing", time_default(n, p), time_default(n, p, "missing")
        )
    if DIAMONDS.exists():
        print_ratio('Default detector, the diamonds: pooled to by="cut"', *run_isolated(time_diamonds)[0])
    loop_time, _ = run_isolated(time_plain_loop, "IForest", 1000, 8, "gaussian", None, None, 3600)
    print_ratio(
        "PyOD IForest, 1,000 x 8: o3plot's first call to a loop",
        run_isolated(time_first_sweep, "IForest", 1000, 8)[0],
        loop_time,
    )
