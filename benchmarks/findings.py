"""Timing of the steps after the sweep: queries, repeated measures, a reference table and decisions."""

import numpy as np
import pandas as pd

import o3plot

from .tools import (
    compare_best_times,
    format_ratio,
    format_seconds,
    make_table,
    print_heading,
    print_row,
    run_isolated,
)


def _compute_queries(frame, **options):
    return o3plot.detect(frame, progress=False, **options).queries


def time_panel(subject_count):
    """Return the detection times without and with subject and visit columns."""
    visit_count = 10
    rng = np.random.default_rng(0)
    subject_effects = rng.normal(0, 5, (subject_count, 4)).repeat(visit_count, axis=0)
    values = make_table(subject_count * visit_count, 4) + subject_effects
    rows = np.arange(len(values))
    panel = values.assign(id=rows // visit_count, visit=rows % visit_count)
    return compare_best_times(lambda: o3plot.detect(values), lambda: o3plot.detect(panel), 3)


def time_reference(n):
    """Return the times to screen a table of `n` cases, and 1,000 new cases against it."""
    reference = make_table(n, 8)
    new_cases = make_table(1000, 8, seed=2)
    return compare_best_times(
        lambda: o3plot.detect(reference), lambda: o3plot.detect(new_cases, reference=reference), 3
    )


def time_decisions(n):
    """Return the times of the sweep alone, and of cleaning with one decision per hundred rows."""
    frame = make_table(n, 3).round(3).rename_axis("id")
    decisions = pd.DataFrame(
        {"case": frame.index[::100], "variable": "x1", "value": frame["x1"][::100].to_numpy()}
    )
    decisions = decisions.assign(decision="correct", new_value=0)
    return compare_best_times(
        lambda: o3plot.detect(frame), lambda: o3plot.detect(frame, decisions=decisions).cleaned(), 2
    )


def time_many_flags(n):
    """Return the times of `detect` alone and with `queries`, on a table with many outliers."""
    frame = make_table(n, 60)
    rng = np.random.default_rng(0)
    frame += 12 * (rng.random(frame.shape) < 0.003)
    return compare_best_times(
        lambda: o3plot.detect(frame, max_size=2), lambda: _compute_queries(frame, max_size=2), 2
    )


WORKLOADS = [
    (time_panel, "{:,} subjects x 10 visits x 4, beside the same values alone", (5000, 50_000)),
    (time_reference, "1,000 new cases against {:,} x 8, beside that table's own sweep", (10_000, 100_000)),
    (
        time_decisions,
        "{:,} x 3 with 1% decided, through to `cleaned()`, beside the sweep",
        (100_000, 1_000_000),
    ),
    (
        time_many_flags,
        "{:,} x 60 with a sixth flagged, through to `queries`, beside `detect`",
        (2000, 20_000),
    ),
]


def benchmark_findings(r_timeout, detector_names):
    """Print the time of each workload against its baseline."""
    print_heading("After the sweep", "Work", "Time", "Beside", "Ratio", "Peak memory")
    for workload, title, sizes in WORKLOADS:
        for size in sizes:
            (baseline, elapsed), megabytes = run_isolated(workload, size)
            print_row(
                title.format(size),
                format_seconds(elapsed),
                format_seconds(baseline),
                format_ratio(elapsed / baseline),
                f"{megabytes:,.0f} MB",
            )
