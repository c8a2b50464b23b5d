"""R's OutliersO3, run as a black box where it is installed."""

import shutil
import tempfile
from functools import cache
from pathlib import Path

from .tools import run_process

# The OutliersO3 method per detector. The default detector is compared with its default, "HDo".
METHODS = {
    "robust": "HDo",
    "hdoutliers": "HDo",
    "bacon": "BAC",
    "mcd": "MCD",
    "adjout": "adjOut",
    "ddc": "DDC",
    "pcs": "PCS",
}
_LOAD_PACKAGE = "suppressMessages(library(OutliersO3))"
_STARTUP_SECONDS = 6  # seconds allowed for loading R and the table


@cache
def is_available():
    """Return whether Rscript is installed and can load OutliersO3."""
    return bool(shutil.which("Rscript")) and run_process(["Rscript", "-e", _LOAD_PACKAGE])[2] is not None


def time_sweep(frame, name, alpha, max_size, timeout):
    """Return the seconds that O3prep takes, and its status: "done", "capped" (timed out) or "failed".

    Parameters
    ----------
    frame : the table.
    name : the detector, a key of `METHODS`.
    alpha : the significance level.
    max_size : the largest subset size, or None for all.
    timeout : the limit in seconds.
    """
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "data.csv")
        frame.to_csv(path, index=False)
        script = f"""{_LOAD_PACKAGE}; x <- read.csv("{path}"); start <- proc.time()[[3]]
            setTimeLimit(elapsed = {timeout})
            status <- tryCatch({{
                O3prep(x, K = {max_size or frame.shape[1]}, method = "{METHODS[name]}", tols = {alpha})
                "done"
            }}, error = function(e) "failed")
            setTimeLimit(); cat("\\n", proc.time()[[3]] - start, status)"""
        elapsed, _, output = run_process(["Rscript", "-e", script], timeout + _STARTUP_SECONDS)
    if output is None:
        return timeout, "capped" if elapsed > timeout else "failed"
    time_sweep, status = output.split()[-2:]
    return float(time_sweep), "capped" if status == "failed" and float(time_sweep) >= timeout else status


def build_figure_command(source, target):
    """Return the command that plots the CSV `source` (labels in its first column) to the PNG `target`."""
    script = f"""{_LOAD_PACKAGE}; x <- read.csv("{source}")
        figure <- O3plotT(O3prep(x[-1], method = "HDo", tols = 0.05), caseNames = x[[1]])$gO3
        ggplot2::ggsave("{target}", figure, width = 7, height = 7, dpi = 300)"""
    return ["Rscript", "-e", script]
