"""The explorer's responsive layout, scrolling and keyboard navigation."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

import o3plot

from ..support import make_gaussian
from ..support.browsers import LARGE_VIEWPORT

pytestmark = [pytest.mark.browser, pytest.mark.slow]


def is_within(inner, outer):
    """Return whether the rectangle `inner` is inside `outer`, with a tolerance of one pixel."""
    starts_inside = all(inner[side] >= outer[side] - 1 for side in ("left", "top"))
    ends_inside = all(inner[side] <= outer[side] + 1 for side in ("right", "bottom"))
    return starts_inside and ends_inside


def test_panes_preserve_scroll_offsets(open_page, large_result):
    page = open_page(large_result, (1280, 600))
    page.evaluate_all("#grid", "e.scrollTo(200, 0)")
    page.click("#cells .row", 2)
    assert page.evaluate_all("#grid", "e.scrollLeft") == [200]

    page.evaluate_all("#detail", "e.scrollTo(0, 50)")
    assert page.evaluate_all("#detail", "e.scrollTop") == [50]
    page.search(str(large_result.cases.index[100]))
    assert page.evaluate_all("#detail", "e.scrollTop") == [0]

    scroll_offset = page.evaluate_all("#list", "e.scrollTop")
    page.press_keys("7", "Escape")
    assert page.active_case == f"Row {large_result.cases.index[100]}"
    page.press_keys("Escape")
    assert page.active_case == "" and page.evaluate_all("#list", "e.scrollTop") == scroll_offset != [0]
    page.evaluate_all("#list", "e.focus()")
    page.press_keys("ArrowDown")
    assert page.active_case == f"Row {large_result.cases.index[101]}"


def test_narrow_viewport_scrolls_the_plot_into_view(open_page, two_level_result):
    page = open_page(two_level_result, (420, 700), view="full")
    viewport = {"left": 0, "top": 0, "right": 420, "bottom": 700}
    page.evaluate_all("#grid", "e.scrollIntoView()")
    assert not is_within(page.get_rects("#plot")[0], viewport)
    page.click("#cells .row", 5)
    assert is_within(page.get_rects("#plot")[0], viewport)


def test_layout_fits_the_viewport(open_page, large_result):
    page = open_page(large_result)
    for width, height in [(800, 600), (1280, 720), LARGE_VIEWPORT]:
        page.browser.resize(width, height)
        viewport = {"left": 0, "top": 0, "right": width, "bottom": height}
        for selector in ("#list li", "#legend", "#grid", "#plot", "#explanation h4", "#cells .case.strong"):
            assert is_within(page.get_rects(selector)[0], viewport), (width, selector)
        assert page.evaluate_all("html", "[e.scrollWidth, e.scrollHeight]") == [[width, height]]
        assert page.get_rects("#cells")[0]["width"] > page.get_rects("#grid")[0]["width"] - 20
    page.browser.resize(500, 800)
    assert page.evaluate_all("html", "e.scrollWidth <= e.clientWidth") == [True]


def test_keyboard_navigation_reaches_every_cell(open_page, two_level_result):
    page = open_page(two_level_result, (800, 600), view="full")
    grid = two_level_result.grid(view="full")

    def focus_by_tab(name):
        for _ in range(10):
            page.press_keys("Tab")
            if page.evaluate_all(":focus", "e.id") == [name]:
                return page.evaluate_all(":focus", "getComputedStyle(e).outlineStyle") == ["solid"]

    assert focus_by_tab("list")
    page.press_keys("ArrowDown")
    assert page.active_case == two_level_result.cases.index[1]
    assert focus_by_tab("grid")
    page.press_keys(*["PageDown"] * 8, "Home", "ArrowRight", "ArrowRight", "ArrowUp")
    (cursor,) = page.get_rects("#cursor")
    assert cursor["width"] > 10 and is_within(cursor, page.get_rects("#grid")[0])
    assert page.get_text("#live-region").startswith(
        f"Case {grid.columns[1]}\non {', '.join(grid.index[-2])}\n"
    )
    page.press_keys("Enter")
    assert (page.active_case, page.active_subset) == (grid.columns[1], grid.index[-2])
    assert focus_by_tab("outliers")
    page.press_keys("End")
    assert page.active_case == page.get_texts("#outliers span")[-1]


@pytest.mark.parametrize("size", [(800, 600), LARGE_VIEWPORT])
def test_many_variables_and_long_labels_do_not_overlap(open_page, size):
    x = make_gaussian(100, 80).clip(-2, 2)
    x[np.arange(80) % 8, np.arange(80)] = 12
    table = pd.DataFrame(x, ["the very same and rather long label"] * 100).add_prefix(
        "a long name of a variable, no. "
    )
    page = open_page(o3plot.detect(table, "mahalanobis", max_size=1), size)
    cases = page.get_texts("#cells .case")
    names = page.get_texts("#cells .name")
    assert len(set(cases)) == 8 and all("…" in case for case in cases)
    assert len(set(names)) == len(names) > 3
    assert all(a[0] + 13 < b[0] for a, b in pairwise(page.get_centers("#cells .case")))
    assert all(a[1] + 13 < b[1] for a, b in pairwise(page.get_centers("#cells .name")))
    assert (
        max(rect["right"] for rect in page.get_rects("#cells .name"))
        < page.get_rects("#cells .case")[0]["left"]
    )
    assert "the very same and rather long label (row " in page.hover(*page.get_centers("#cells .case")[0])
    assert "counted from 0" in page.get_text("#list-note")
