"""Fixtures that open the explorer in Chromium and in Firefox."""

import pandas as pd
import pytest

import o3plot

from ..support import make_gaussian
from ..support.browsers import Chromium, ExplorerPage, Firefox


@pytest.fixture(scope="package", params=[Chromium, Firefox])
def browser(request, tmp_path_factory):
    with request.param.launch(tmp_path_factory.mktemp("profile")) as driver:
        yield driver


@pytest.fixture
def open_page(browser, tmp_path):
    """Yield a function that opens a result's page. Fail on any console error or network request."""

    def open_result(result, size=(1280, 720), **options):
        result.save(tmp_path / "o3.html", **options)
        browser.resize(*size)
        browser.open((tmp_path / "o3.html").as_uri())
        return ExplorerPage(browser)

    browser.errors.clear()
    yield open_result
    assert browser.errors == []


@pytest.fixture(scope="package")
def two_level_result():
    return o3plot.detect(o3plot.load_example().iloc[:, :5], o3plot.Mahalanobis([0.02, 0.001]))


@pytest.fixture(scope="package")
def large_result():
    """Return a result with more cases than the page embeds, and more flagged cases than it lists."""
    return o3plot.detect(pd.DataFrame(make_gaussian(50_000, 5), columns=list("abcde")), "mahalanobis")
