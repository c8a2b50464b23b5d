"""Timing of all features but the sweep: warm in Python, and as a whole command-line process."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
lazy import matplotlib
lazy import matplotlib.pyplot as plt

import o3plot

from . import outliers_o3
from .tools import (
    ROOT,
    SHARED,
    compare_best_times,
    format_ratio,
    format_seconds,
    make_table,
    measure_best_time,
    print_heading,
    print_row,
    run_isolated,
    run_process,
)

TABLE_SHAPES = [(300, 4, "heavy"), (1500, 10, "missing"), (100_000, 5, "heavy")]
COMMAND = [sys.executable, "-m", "o3plot"]
SMALL_FILES = [SHARED / "data/election2005.csv", ROOT / "o3plot/io/statecrime.csv"]
LARGE_SHAPES = [(2000, 21), (50_000, 12), (200, 5000, "--max-size", "1")]
FORMULA = "x1 ~ x2 + x3"


def _make_figure_call(draw):
    """Return a feature call that saves the figure of `draw(result, case)` as a PNG."""

    def call(result, case, path):
        o3plot.save_figure(draw(result, case), f"{path}.png")
        plt.close("all")

    return call


def _make_save_call(suffix, **options):
    """Return a feature call that saves the result in the format of `suffix`."""
    return lambda result, case, path: result.save(f"{path}.{suffix}", **options)


def _make_grouped_table(shape):
    frame = make_table(*shape)
    return frame.assign(site=np.random.default_rng(3).choice(list("abcde"), len(frame)))


# Options of `detect`, and the same on the command line.
SWEEPS = {
    "the sweep and its summary": ({}, ""),
    "five groups": ({"by": "site"}, "--by site"),
    "a category and three variables": (
        {"variables": ["x1", "x2", "x3", "site"]},
        "--variables x1 x2 x3 site",
    ),
    "Mahalanobis, automatic scales": (
        {"detector": "mahalanobis", "transform": "auto"},
        "--detector mahalanobis --transform auto",
    ),
}
# A feature's call in Python, and its arguments on the command line.
FEATURES = {
    "cases and nearest": (
        lambda result, case, path: (result.cases, result.nearest()),
        "--ranking {path}.csv --nearest",
    ),
    "query sheet": (
        lambda result, case, path: o3plot.write_table(result.queries, f"{path}.xlsx"),
        "--queries {path}-queries.xlsx",
    ),
    "save": (_make_save_call("o3"), "-o {path}.o3"),
    "load, and the summary": (lambda result, case, path: o3plot.load(f"{path}.o3").summary(), "{path}.o3"),
    "cases plot": (_make_figure_call(lambda result, case: result.plot_cases()), "--cases-plot {path}.png"),
    "flags table": (
        lambda result, case, path: o3plot.write_table(result.to_frame(), f"{path}.csv"),
        "--table {path}.csv",
    ),
    "scores": (
        lambda result, case, path: o3plot.write_table(result.scores(), f"{path}.csv"),
        "--scores {path}.csv",
    ),
    "annotated xlsx": (
        lambda result, case, path: o3plot.write_table(result.annotated(), f"{path}.xlsx"),
        "--annotated {path}.xlsx",
    ),
    "O3 plot, PNG": (_make_save_call("png"), "-o {path}.png"),
    "O3 plot, SVG": (_make_save_call("svg"), "-o {path}.svg"),
    "O3 plot, PDF": (_make_save_call("pdf"), "-o {path}.pdf"),
    "O3 plot, full view": (_make_save_call("png", view="full"), "-o {path}.png --view full"),
    "parallel plot": (
        _make_figure_call(lambda result, case: result.plot_parallel()),
        "--parallel-plot {path}.png",
    ),
    "scores plot": (_make_figure_call(lambda result, case: result.plot_scores()), "--scores-plot {path}.png"),
    "cut-off plot": (
        _make_figure_call(lambda result, case: result.plot_cutoff()),
        "--cutoff-plot {path}.png",
    ),
    "explain": (lambda result, case, path: str(result.explain(case)), "--explain {case}"),
    "explain plot": (
        _make_figure_call(lambda result, case: result.explain(case).plot()),
        "--explain {case} --explain-plot {path}.png",
    ),
    "by chance": (lambda result, case, path: result.by_chance(), "--by-chance"),
    "explorer": (_make_save_call("html"), "-o {path}.html"),
    "refit": (
        lambda result, case, path: str(result.refit(FORMULA, "together")),
        "--exclude together --refit {formula}",
    ),
    "refit plot": (
        _make_figure_call(lambda result, case: result.refit(FORMULA, "together").plot()),
        "--exclude together --refit-plot {path}.png --refit {formula}",
    ),
}


def time_python_features(shape, path):
    """Return the case that is explained, and the seconds of each entry of `SWEEPS` and `FEATURES`."""
    matplotlib.use("agg")
    frame = _make_grouped_table(shape)
    result = o3plot.detect(frame)
    case = int(pd.concat([result.cases, result.nearest()]).index[0])
    timings = {
        name: measure_best_time(lambda options=options: o3plot.detect(frame, **options).summary(), 3)
        for name, (options, _) in SWEEPS.items()
    }
    for name, (call, _) in FEATURES.items():
        timings[name] = measure_best_time(lambda call=call: call(result, case, path), 3)
    return case, timings


def benchmark_features(r_timeout, detector_names):
    """Print the time of each feature in Python and on the command line."""
    columns = [f"{n:,} x {p}, {kind}" for n, p, kind in TABLE_SHAPES]
    print_heading(
        "Features after the default sweep: Python / command line (peak memory)", "Feature", *columns
    )
    cells = {name: [] for name in SWEEPS | FEATURES}
    with tempfile.TemporaryDirectory() as directory:
        source = Path(directory, "data.csv")
        path = str(Path(directory, "out"))
        for shape in TABLE_SHAPES:
            _make_grouped_table(shape).to_csv(source, index=False)
            (case, timings), _ = run_isolated(time_python_features, shape, path)
            for name, (_, flags) in (SWEEPS | FEATURES).items():
                arguments = [flag.format(path=path, case=case, formula=FORMULA) for flag in flags.split()]
                command = (
                    [*COMMAND, *arguments] if name.startswith("load") else [*COMMAND, source, *arguments]
                )
                cells[name].append(f"{format_seconds(timings[name])} / {_measure_command(command)}")
    for name, values in cells.items():
        print_row(name, *values)


def _measure_command(command, environment=None):
    """Run `command`, and return its time and peak memory as text, or "fails"."""
    elapsed, megabytes, output = run_process(command, environment=environment)
    return "fails" if output is None else f"{format_seconds(elapsed)} ({megabytes:,.0f} MB)"


def time_large_figure(kind, path):
    """Return the time to save the plot of a "million" subsets, or of a dense "grid", to `path`."""
    if kind == "million":
        result = o3plot.detect(make_table(1000, 20), "mahalanobis")
        options = {}
    else:
        rng = np.random.default_rng(0)
        data = make_table(1119, 10)
        subsets = o3plot.detect(data, "mahalanobis").subsets["variables"].to_numpy()[:730]
        subset, case = np.nonzero(rng.random((730, 1119)) < 0.1)
        flags = pd.DataFrame({"variables": subsets[subset], "row": case})
        result = o3plot.O3Result.from_frame(flags, data)
        options = {"view": "full"}
    return measure_best_time(lambda: result.save(path, **options), 5)


def time_csv_reading(path):
    """Return the times of `o3plot.read_table` and `pandas.read_csv` on `path`."""
    return compare_best_times(lambda: o3plot.read_table(path), lambda: pd.read_csv(path), 9)


def benchmark_startup(r_timeout, detector_names):
    """Print the times of startup, compilation, large figures and CSV reading."""
    print_heading("Start-up, large figures and reading", "Work", "o3plot", "Peer")
    for title, command in [
        ("import o3plot", [sys.executable, "-c", "import o3plot"]),
        ("o3plot --help", [*COMMAND, "--help"]),
    ]:
        print_row(f"`{title}`", format_seconds(min(run_process(command)[0] for _ in range(5))), "-")
    with tempfile.TemporaryDirectory() as directory:
        source = Path(directory, "data.csv")
        target = Path(directory, "o3.png")
        small_file = next(path for path in SMALL_FILES if path.exists())
        commands = [[*COMMAND, small_file, "-o", target]]
        if r_timeout and outliers_o3.is_available():
            commands.append(outliers_o3.build_figure_command(small_file, target))
        timings = [[run_process(command)[0] for command in commands] for _ in range(7)]
        elapsed, *r_times = np.min(timings, axis=0)
        comparison = "-"
        if r_times:
            comparison = f"Rscript: {format_seconds(r_times[0])} ({format_ratio(r_times[0] / elapsed)})"
        print_row(f"Whole process, {small_file.name} to PNG", format_seconds(elapsed), comparison)

        for name, n, p in [*((name, 2000, 4) for name in detector_names), ("robust", 1000, 10)]:
            make_table(n, p).to_csv(source, index=False)
            command = [*COMMAND, source, "--detector", name]
            if name == "cooks":
                command += ["--response", "x1"]
            cache = {"NUMBA_CACHE_DIR": str(Path(directory, f"{name} {n}"))}
            print_row(
                f"{name}, {n:,} x {p}: first run / later runs",
                f"{_measure_command(command, cache)} / {_measure_command(command, cache)}",
                "-",
            )

        for n, p, *flags in LARGE_SHAPES:
            make_table(n, p).to_csv(source, index=False)
            print_row(
                " ".join([f"Whole process, {n:,} x {p:,} to PNG", *flags]),
                _measure_command([*COMMAND, source, *flags, "-o", target]),
                "-",
            )
        make_table(4990, 1).to_csv(source, index=False)
        command = [*COMMAND, source, "--detector", "hdoutliers"]
        run_process(command)  # It may have to compile.
        print_row("Whole process, hdoutliers on 4,990 x 1, no figure", _measure_command(command), "-")
        if (houses := SHARED / "data/house_prices_all.csv").exists():
            print_row(
                f"Whole process, {houses.name} to PNG",
                _measure_command([*COMMAND, houses, "-o", target]),
                "-",
            )

        for kind, title in [
            ("grid", "Full grid of 730 x 1,119"),
            ("million", "Automatic view of 1,048,575 subsets"),
        ]:
            elapsed, megabytes = run_isolated(time_large_figure, kind, str(target))
            print_row(f"{title}, to PNG", f"{format_seconds(elapsed)} ({megabytes:,.0f} MB)", "-")
        numeric = make_table(1_000_000, 6).round(4)
        labeled = numeric.mask(np.random.default_rng(0).random(numeric.shape) < 0.02)
        labeled.insert(0, "name", [f"case {i}" for i in range(len(numeric))])
        for title, frame in [("numbers only", numeric), ("with labels and gaps", labeled)]:
            frame.to_csv(source, index=False)
            (elapsed, pandas_time), _ = run_isolated(time_csv_reading, str(source))
            ratio = elapsed / pandas_time
            comparison = (
                f"`pandas.read_csv`: {format_seconds(pandas_time)} (ours takes {ratio:.2f} times that)"
            )
            print_row(f"Reading a million-row CSV, {title}", format_seconds(elapsed), comparison)
