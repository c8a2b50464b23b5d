import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import o3plot

from .support import get_data_path, make_gaussian

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


@pytest.fixture
def table_t():
    """Thirty cases on a line, and one (row 4) that is ordinary in a and in b but not in both."""
    a = np.arange(1.0, 31)
    return pd.DataFrame({"a": a, "b": np.where(a == 5, 25, a + a % 3 - 1)})


@pytest.fixture
def trial():
    """Return 120 labelled cases, with a gross error in each of rows 3, 10 and 20."""
    x = make_gaussian(120, 3, 4)
    table = pd.DataFrame(
        {"age": (55 + 8 * x[:, 0]).round().astype(int), "weight": (75 + 9 * x[:, 1]).round(1)}
    )
    table["height"] = (170 + 7 * x[:, 2]).round(2)
    table.loc[3, "age"] = 250
    table.loc[10, "weight"] = 751.0
    table.loc[20, "height"] = 17.0
    return table.set_axis(pd.Index([f"P{i:03}" for i in range(120)], name="id"))


@pytest.fixture(scope="session")
def crime_result():
    return o3plot.detect(o3plot.load_example(), "mahalanobis")


@pytest.fixture(scope="session")
def houses_result():
    return o3plot.detect(get_data_path("house_prices"), "mahalanobis")


def pytest_sessionfinish(session):
    """Fail under --no-skips if a test was skipped: CI has every optional dependency."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--no-skips") and reporter.stats.get("skipped"):
        reporter.write_line("\nTests were skipped, although nothing that they need should be missing.")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail if any test is skipped")
