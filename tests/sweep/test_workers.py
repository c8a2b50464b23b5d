"""Parallel backends, the progress bar, the memory guard and interruption."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time

import joblib
import pandas as pd
import pytest
from pyod.models.knn import KNN

import o3plot
from o3plot.sweep import workers

from ..support import ROOT, make_messy

linux_only = pytest.mark.skipif(
    sys.platform != "linux", reason="uses signals, limits or permissions of Linux"
)


def run_python(code, **options):
    return subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=False, **options
    )


def test_unpicklable_detector_runs_serially(table_t, monkeypatch):
    monkeypatch.setattr(workers, "MIN_PROCESS_SECONDS", 0)
    lock = threading.Lock()

    def slow_detector(x):
        with lock:
            time.sleep(0.11)
        return x[:, 0] == 30

    assert len(o3plot.detect(table_t, slow_detector).cases) == 2


@pytest.mark.slow
def test_processes_and_a_dask_cluster_give_the_serial_flags():
    from distributed import Client

    x = make_messy(1, p=5)
    detectors = ["hdoutliers", "mahalanobis", "mcd", "ddc", KNN(), lambda x: x[:, 0] > 4]
    serial = o3plot.detect(x, detectors, n_jobs=1).to_frame()
    with joblib.parallel_config(backend="loky"):
        pd.testing.assert_frame_equal(o3plot.detect(x, detectors, n_jobs=2).to_frame(), serial)
    cluster = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with Client(**cluster) as client, joblib.parallel_config(backend="dask"):
        pd.testing.assert_frame_equal(o3plot.detect(x, detectors).to_frame(), serial)
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) >= len(
            detectors
        )


@pytest.mark.parametrize(
    "config",
    [{"backend": "multiprocessing"}, {"backend": "threading"}, {"require": "sharedmem"}, {"n_jobs": 2}],
    ids=str,
)
@pytest.mark.slow
def test_other_joblib_configurations_give_the_serial_flags(config):
    run = run_python(
        "import joblib, numpy as np, o3plot\n"
        "x = np.random.default_rng(0).standard_t(3, size=(100, 4))\n"
        "detectors = ['mahalanobis', lambda x: x[:, 0] > 4]\n"
        "serial = o3plot.detect(x, detectors, n_jobs=1).to_frame()\n"
        f"with joblib.parallel_config(**{config}):\n"
        "    print(len(serial) > 0, o3plot.detect(x, detectors, n_jobs=2).to_frame().equals(serial))"
    )
    assert run.stdout.split() == ["True", "True"], run.stderr


def test_progress_bar_shows_only_on_request(table_t, capsys):
    o3plot.detect(table_t)
    assert "subsets" not in capsys.readouterr().err
    o3plot.detect(table_t, progress=True)
    assert "3/3" in capsys.readouterr().err


@linux_only
@pytest.mark.slow
def test_too_many_flags_are_refused_under_a_memory_cap():
    run = run_python(
        "import resource, numpy as np, o3plot\n"
        "x = np.random.default_rng(0).normal(size=(1000, 20))\n"
        "o3plot.detect(x[:, :3], 'mahalanobis', n_jobs=2)\n"
        "used = int(open('/proc/self/statm').read().split()[0]) * resource.getpagesize()\n"
        "resource.setrlimit(resource.RLIMIT_AS, (used + 2**31,) * 2)\n"
        "o3plot.detect(x, o3plot.Mahalanobis(0.5), n_jobs=2)"
    )
    assert "InputError: Too many flags" in run.stderr
    assert "Warning" not in run.stderr


@linux_only
@pytest.mark.slow
def test_sigint_interrupts_a_long_sweep():
    code = (
        "import numpy as np, o3plot\n"
        "x = np.random.default_rng(0).normal(size=(3000, 20))\n"
        "o3plot.detect(x[:, :3]); print(flush=True); o3plot.detect(x, max_size=20)"
    )
    with subprocess.Popen(
        [sys.executable, "-c", code], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as child:
        try:
            child.stdout.readline()
            time.sleep(0.5)
            child.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in child.communicate(timeout=60)[1]  # It would take minutes.
        finally:
            child.kill()


@linux_only
@pytest.mark.slow
def test_detect_works_without_a_writable_cache(tmp_path):
    shutil.copytree(ROOT / "o3plot", tmp_path / "o3plot", ignore=shutil.ignore_patterns("__pycache__"))
    for directory in (tmp_path / "o3plot").rglob(""):  # A file at the cache path blocks even root.
        if directory.is_dir():
            (directory / "__pycache__").touch()
    environment = os.environ | {"HOME": os.devnull, "XDG_CACHE_HOME": os.devnull, "NUMBA_CACHE_DIR": ""}
    code = (
        "import o3plot; print(o3plot.__file__, len(o3plot.detect(o3plot.load_example(), 'bacon').to_frame()))"
    )
    assert run_python(code, cwd=tmp_path, env=environment).stdout.split() == [
        str(tmp_path / "o3plot/__init__.py"),
        "175",
    ]


@pytest.mark.slow
def test_heavy_libraries_are_imported_lazily():
    heavy_modules = "[m for m in ('pandas', 'numba', 'matplotlib', 'scipy', 'sklearn') if m in sys.modules]"
    run = run_python(
        f"import sys, o3plot, o3plot.cli; print({heavy_modules})\n"
        f"o3plot.detect(o3plot.load_example()); print({heavy_modules})"
    )
    assert run.stdout.splitlines() == ["[]", "['pandas', 'numba', 'scipy']"]
