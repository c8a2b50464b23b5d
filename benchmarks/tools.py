"""Shared benchmark utilities: synthetic tables, timers, subprocess runners and Markdown output."""

import os
import subprocess
import sys
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"


def make_table(n, p, kind="gaussian", seed=1):
    """Return a table of correlated (r = 0.5) variables with four planted outliers.

    Parameters
    ----------
    n, p : the numbers of cases and variables.
    kind : "gaussian", "missing" (5% NaN), "ratings" (ties) or "heavy" (Student's t).
    seed : the random seed.
    """
    rng = np.random.default_rng(seed)
    x = (rng.normal(size=(n, p)) + rng.normal(size=(n, 1))) / np.sqrt(2)
    for outlier_row in rng.choice(n, 4, replace=False):
        x[outlier_row, rng.choice(p, min(p, 2), replace=False)] += [5, -5][:p]
    if kind == "missing":
        x[rng.random(x.shape) < 0.05] = np.nan
    elif kind == "ratings":
        x = np.clip(np.round(x + 3), 1, 5)
    elif kind == "heavy":
        x /= np.sqrt(rng.chisquare(3, (n, 1)) / 3)
    return pd.DataFrame(x, columns=[f"x{j + 1}" for j in range(p)])


def measure_best_time(call, time_budget=1.5):
    """Return the shortest of up to five runs of `call`, stopping after `time_budget` seconds in total."""
    durations = []
    while len(durations) < 5 and sum(durations) < time_budget:
        start = perf_counter()
        call()
        durations.append(perf_counter() - start)
    return min(durations)


def compare_best_times(first, second, rounds):
    """Return the best times of `first` and `second`, alternated so that system load affects both."""
    pairs = [(measure_best_time(first, 1e-9), measure_best_time(second, 1e-9)) for _ in range(rounds)]
    return tuple(map(min, zip(*pairs)))


# A child inherits its parent's peak memory, so a bare interpreter starts and measures the command.
_LAUNCHER = """
import os, signal, sys, time
start = time.perf_counter()
child = os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ)
signal.signal(signal.SIGALRM, lambda *_: os.kill(child, signal.SIGKILL))
signal.setitimer(signal.ITIMER_REAL, float(sys.argv[1]))
_, status, usage = os.wait4(child, 0)
print("\\n", time.perf_counter() - start, usage.ru_maxrss, status)
"""


def run_process(command, timeout=3600, environment=None):
    """Run `command`. Return its seconds, its peak memory in MB and its output, or None if it failed."""
    completed = subprocess.run(
        [sys.executable, "-S", "-c", _LAUNCHER, str(timeout), *map(str, command)],
        capture_output=True,
        text=True,
        check=True,
        env=os.environ | (environment or {}),
        cwd=ROOT,
    )
    output, _, report = completed.stdout.rstrip().rpartition("\n")
    elapsed, max_rss, status = map(float, report.split())
    return elapsed, max_rss / (2**20 if sys.platform == "darwin" else 2**10), None if status else output


def run_isolated(function, *arguments):
    """Call `function` in a new process. Return its result and the process's peak memory in MB."""
    code = f"from {function.__module__} import {function.__name__} as f; print(repr(f(*{arguments!r})))"
    _, megabytes, output = run_process([sys.executable, "-c", code])
    if output is None:
        raise RuntimeError(f"The benchmark subprocess failed: {code}")
    return eval(output.splitlines()[-1]), megabytes


def print_heading(title, *columns):
    print(f"\n## {title}\n")
    print_row(*columns)
    print_row(*["---"] * len(columns))


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def format_seconds(value):
    return f"{value:.2g} s" if value < 10 else f"{value:.0f} s"


def format_ratio(ratio):
    return f"{ratio:.1f}x" if ratio < 10 else f"{ratio:,.0f}x"
