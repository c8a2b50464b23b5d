"""Results do not depend on the state of Numba's cache, or on whether Numba is enabled."""

import os
import subprocess
import sys

import pytest

import o3plot

from ..support import BUILT_IN_DETECTORS, ROOT

pytestmark = pytest.mark.slow

PROGRAM = """
import numpy as np
from o3plot.detectors.kernels.order_statistics import compute_median
from o3plot._utils.jit import compile_kernel
print(compile_kernel(compute_median)(np.array([5.0, 1, 3])))
"""
FILE_SIZE_LIMIT = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({0}, {0}))"
CHANGED_SOURCES = "from o3plot._utils.jit import disk_cache; disk_cache._compute_source_checksum = lambda: 1;"


def run_kernel(cache_directory, preamble=""):
    """Run `PROGRAM` after `preamble` in a subprocess, and return whether it reported compiling."""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache_directory)}
    command = [sys.executable, "-B", "-c", preamble + PROGRAM]
    process = subprocess.run(command, capture_output=True, text=True, check=True, env=environment, cwd=ROOT)
    assert process.stdout == "3.0\n"
    assert ["is compiling" in line for line in process.stderr.splitlines()] in ([], [True])
    return bool(process.stderr)


def test_only_first_run_compiles_and_corrupt_cache_is_rebuilt(tmp_path):
    assert run_kernel(tmp_path) and not run_kernel(tmp_path)
    for pattern, corrupt in [
        ("*.nbi", lambda code: code[:40]),
        ("*.nbc", lambda code: b""),
        ("*.nbc", lambda code: code[:500] + bytes(500) + code[1000:]),
    ]:
        for file in tmp_path.rglob(pattern):
            file.write_bytes(corrupt(file.read_bytes()))
        assert run_kernel(tmp_path) and not run_kernel(tmp_path)


@pytest.mark.skipif(sys.platform != "linux", reason="uses a limit of Linux")
def test_kernel_runs_on_a_full_disk(tmp_path):
    assert run_kernel(tmp_path, FILE_SIZE_LIMIT.format(100))
    assert not list(tmp_path.rglob("*.nbc"))


def test_file_at_the_cache_directory_path_is_preserved(tmp_path):
    (tmp_path / "file").write_text("content")
    run_kernel(tmp_path / "file")
    assert (tmp_path / "file").read_text() == "content"


@pytest.mark.skipif(sys.platform != "linux", reason="uses a limit of Linux")
def test_failed_write_after_an_upgrade_does_not_load_stale_code(tmp_path):
    assert run_kernel(tmp_path)
    (index,) = tmp_path.rglob("*.nbi")
    (code,) = tmp_path.rglob("*.nbc")
    index.unlink()  # Numba drops the index of a changed file, and uses its data files' names again.
    old_code = code.read_bytes()
    assert run_kernel(tmp_path, CHANGED_SOURCES + FILE_SIZE_LIMIT.format(len(old_code) // 2))
    assert index.exists() and code.read_bytes() == old_code
    assert run_kernel(tmp_path, CHANGED_SOURCES) and not run_kernel(tmp_path, CHANGED_SOURCES)


def test_kernel_runs_uncached_if_numba_internals_change(tmp_path):
    assert run_kernel(tmp_path, "import numba.core.caching as c; del c.CompileResultCacheImpl")
    assert not list(tmp_path.rglob("*.nbc"))


def test_every_detector_gives_the_same_flags_without_compiling():
    names = ["robust", *BUILT_IN_DETECTORS]
    flags = "o3plot.detect(o3plot.load_example().iloc[:, :3], name).to_frame().row.tolist()"
    command = [sys.executable, "-W", "error", "-c", f"import o3plot; print([{flags} for name in {names}])"]
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    process = subprocess.run(command, capture_output=True, text=True, env=environment, cwd=ROOT)
    expected = [eval(flags, {"o3plot": o3plot, "name": name}) for name in names]
    assert sum(map(bool, expected)) > len(names) / 2
    assert (process.stderr, process.stdout) == ("", f"{expected}\n")
