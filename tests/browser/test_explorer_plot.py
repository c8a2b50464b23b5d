"""The explorer's plot of the active subset."""

import numpy as np
import pandas as pd
import pytest

import o3plot

from ..support import make_gaussian
from ..support.tables import make_sites, make_visits

pytestmark = [pytest.mark.browser, pytest.mark.slow]


def test_four_variable_outlier_is_plotted_against_its_prediction(open_page):
    table = pd.DataFrame(make_gaussian(300, 3), columns=list("abc"))
    table["d"] = table.sum(axis=1) + 0.05 * np.random.default_rng(1).normal(size=300)
    table.loc[0] = 0.5, 0.5, 0.5, -0.5
    result = o3plot.detect(table, o3plot.Mahalanobis(1e-6))
    page = open_page(result)
    assert (page.active_case, page.active_subset) == ("Row 0", tuple("abcd"))
    assert result.cases["variable"][0] == "d"
    assert {"expected value", "d − expected"} <= set(page.get_texts("#plot text"))
    (case,) = page.get_centers("#plot .active")
    (expected,) = page.get_centers("#plot .expected")
    assert case[0] == pytest.approx(expected[0], abs=1) and abs(case[1] - expected[1]) > 25
    assert page.hover(*case).startswith("Case 0\n") and "z given rest is" in page.get_text("#z-note")
    page.click("#parallel")
    assert set("abcd") <= set(page.get_texts("#plot text"))


def test_activating_a_row_plots_the_group_of_its_outliers(open_page):
    result = o3plot.detect(make_sites(3), o3plot.Mahalanobis(1e-7), by="site")
    page = open_page(result, view="minimal")
    groups = set()
    for row in range(2):
        page.click("#cells .row", row)
        assert len(page.get_rects("#plot .outlier")) == 1
        groups.add(page.get_text("#plot-note").split(".")[0])
    assert len(groups) == 2


def test_scatter_plot_colors_only_cases_flagged_on_its_subset(open_page):
    x = make_gaussian(200, 3).clip(-2, 2)
    x[0, 0] = 12
    x[1, 2] = 11
    x[2, :2] = x[1, :2] + 0.05  # Case 2 is adjacent to case 1 on {a, b}.
    result = o3plot.detect(pd.DataFrame(x, columns=list("abc")), "mahalanobis")
    page = open_page(result, view="full", highlight=1)
    page.click("#cells .row", result.grid(view="full").index.tolist().index(("a", "b")))
    assert page.get_texts("#outliers span") == ["0"] and page.get_rects("#plot .active.outlier") == []
    assert "1: not flagged here" in page.get_text("#plot-legend")
    assert page.hover(*page.get_centers("#plot .active")[0]).startswith("Case 1\n")
    assert page.hover(*page.get_centers("#plot .outlier")[0]).startswith("Case 0\na = 12\n")
    page.click("#plot .outlier")
    assert page.active_case == "Row 0" and len(page.get_rects("#plot .active.outlier")) == 1


def test_large_subset_plots_the_top_ranked_variables(open_page):
    x = make_gaussian(300, 30).clip(-2, 2)
    x[7, 28] = 20
    page = open_page(o3plot.detect(pd.DataFrame(x).add_prefix("v"), "mahalanobis", min_size=30))
    page.click("#parallel")
    assert "12 of the 30 variables" in page.get_text("#plot-note")
    assert "v28" in page.get_texts("#plot text")


def test_categories_dates_and_durations_keep_their_format(open_page):
    x = make_gaussian(120, 2).clip(-2, 2)
    is_teacher = np.arange(120) % 2
    table = pd.DataFrame(
        {
            "role": np.where(is_teacher, "teacher", "pupil"),
            "born": pd.Timestamp("2010-01-01")
            + pd.to_timedelta((400 * x[:, 0]).round() - 11_000 * is_teacher, "D"),
            "took": pd.to_timedelta((60 + 5 * x[:, 1]).round(), "min"),
        }
    )
    table.loc[0, ["born", "took"]] = pd.Timestamp("1980-02-03"), pd.Timedelta("1h")
    page = open_page(o3plot.detect(table, "mahalanobis", variables=list(table)), view="full")
    assert page.active_subset == ("role", "born") and {"pupil", "teacher"} <= set(
        page.get_texts("#plot .tick")
    )
    assert "born = 1980-02-03\nrole = pupil" in page.hover(*page.get_centers("#plot .active")[0])
    page.click("#cells .row", -1)
    assert "Only the cases with role = pupil" in page.get_text("#plot-note")
    assert "took = 01:00:00" in page.hover(*page.get_centers("#plot .active")[0])


def test_context_row_plots_the_subject_series(open_page):
    page = open_page(o3plot.detect(make_visits(), subject="id", time="week"))
    assert page.active_subset == ("kg", "id", "week") and "Subject, time or group" in page.get_text("#legend")
    assert (
        page.get_text("#grid-note") == "Shows 1 subset with outliers. Shows 1 variable alone, for comparison."
    )
    page.click("#cells .row", 0)
    assert page.active_subset == ("kg",) and not page.get_rects("#plot .case-series")
    page.press_keys("Escape")
    page.click("#cells .row", 1)
    assert page.evaluate_all("#plot .case-series:not(.dots)", "e.getAttribute('d').split('L').length") == [8]
    assert (
        f"id 3, week 3; in grey, {len(page.get_rects('#plot .other-series'))} other subjects"
        in page.get_text("#plot-note")
    )
    page.click("#plot .outlier")
    _, value = page.get_centers("#plot .active")[0]
    _, expected = page.get_centers("#plot .expected")[0]
    assert value < expected


def test_reference_cases_are_plotted_as_background(open_page):
    new = make_gaussian(5, 3, 1) + np.eye(5, 3) * [0, 9, 0]
    page = open_page(o3plot.detect(new, reference=make_gaussian(200, 3)))
    assert sum(page.evaluate_all("#plot .reference", "e.getAttribute('d').split('M').length - 1")) == 200
    assert "Reference" in page.get_text("#plot-legend")
