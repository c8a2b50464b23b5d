"""The explorer's ranked list and search box."""

import pandas as pd
import pytest

import o3plot

from ..support import make_gaussian
from ..support.explorer import get_embedded_data

pytestmark = [pytest.mark.browser, pytest.mark.slow]


def test_page_opens_on_the_top_ranked_case(open_page, two_level_result):
    page = open_page(two_level_result)
    cases = two_level_result.cases
    assert page.get_texts("#list b") == cases.index.tolist()
    assert list(map(float, page.get_texts("#list .severity"))) == pytest.approx(
        list(cases["severity"]), rel=0.005
    )
    top_case = cases.iloc[0]
    assert f"{top_case['variable']} is {top_case['value']:g}, expected" in page.get_texts("#list li")[0]
    assert (page.active_case, page.active_subset) == (top_case.name, top_case["subset"])
    assert two_level_result.explain(top_case.name).sentences[0] in page.get_text("#explanation")
    assert "counted from 0" not in page.get_text("#list-note")
    page.click("#list li", 1)
    assert (page.active_case, page.active_subset) == (cases.index[1], cases["subset"].iloc[1])


def test_search_activates_exact_match_or_reports_none(open_page, crime_result):
    page = open_page(crime_result)
    for query, expected_case in [("Kansas", "Kansas"), ("virginia", "Virginia"), ("hawa", "Hawaii")]:
        page.search(query)
        assert page.active_case == expected_case
    page.search("Ohio")
    assert "not flagged on any" in page.get_text("#explanation")
    page.search("Dakota")
    assert page.active_case == "Ohio" and page.get_texts("#list b") == ["North Dakota", "South Dakota"]
    assert "No case is named “Dakota”" in page.get_text("#list-note")
    page.press_keys("ArrowDown", "ArrowDown")
    assert page.active_case == "South Dakota"


def test_search_does_not_complete_a_numeric_prefix(open_page, table_t):
    page = open_page(
        o3plot.detect(table_t, "mahalanobis", labels=[224, 1, 2, 3, 1224, *range(500, 524), 777])
    )
    assert page.active_case == "1224"
    page.search("224")
    assert page.active_case == "224"
    page.search("77")
    assert page.active_case == "224" and "No case is named “77”" in page.get_text("#list-note")


def test_counts_include_omitted_cases(open_page, large_result):
    page = open_page(large_result)
    outliers = large_result.subsets.set_index("variables")["outliers"]
    assert f"300 of the {len(large_result.cases)} cases" in page.get_text("#list-note")
    assert "counted from 0" in page.get_text("#list-note")
    assert "2,300 of the 50,000 cases" in page.get_text("#plot-note")
    embedded_count = len(page.get_texts("#outliers span"))
    assert (
        page.get_text("#subset-count") == f"{embedded_count} outliers."
        and embedded_count == outliers[page.active_subset]
    )
    page.search("49999x")
    assert "2,300 of the 50,000 cases. If the table has such a case, it is not" in page.get_text("#list-note")

    page = open_page(large_result.select(top=5))
    assert f"flagged {len(large_result.cases)} of 50,000" in page.get_text("#headline")
    assert f"5 of the {len(large_result.cases)} cases" in page.get_text("#list-note")
    assert page.get_text("#subset-count").startswith(f"{outliers[page.active_subset]} outliers, ")


def test_search_reports_omitted_flagged_cases(open_page):
    result = o3plot.detect(make_gaussian(20_000, 1), o3plot.Mahalanobis(0.2))
    page = open_page(result)
    data = get_embedded_data(result.explore())["cases"]
    omitted_names = sorted(set(map(str, result.cases.index)) - set(data["names"]))
    assert sorted(data["omittedFlagged"]) == omitted_names
    page.search(omitted_names[0])
    assert f"Case {omitted_names[0]} is flagged, but is not on this page" in page.get_text("#list-note")
    embedded_count = len(page.get_texts("#outliers span"))
    assert (
        page.get_text("#subset-count")
        == f"{len(result.cases):,} outliers; the page holds {embedded_count:,}."
    )


def test_search_ignores_accents_and_spacing(open_page, table_t):
    names = {"duren": "Düren", "saotome": "São  Tomé", "tromso": "Tromsø", "p 07": "P07"}
    page = open_page(o3plot.detect(table_t.rename(index=dict(enumerate(names.values()))), "mahalanobis"))
    for query, expected_case in names.items():
        page.search(query)
        assert page.active_case == expected_case


def test_page_renders_without_agreed_flags_or_highlights(open_page, table_t):
    result = o3plot.detect(table_t, {"one": lambda x: x[:, 0] == 1, "other": lambda x: x[:, 0] == 30})
    page = open_page(result, min_methods=2)
    assert "No case is flagged by both methods" in page.get_text("#list-note")
    page.search("0")
    assert "too few methods" in page.get_text("#explanation")
    assert open_page(result, highlight=[]).active_case == f"Row {result.cases.index[0]}"
    assert open_page(result, min_methods=2, highlight=7).active_case == "Row 7"


def test_result_without_flags_lists_nearest_cases_and_alerts(open_page):
    x = make_gaussian(100, 3).clip(-2, 2)
    x[:8, 0] = -999
    result = o3plot.detect(pd.DataFrame(x, columns=list("abc")), o3plot.Mahalanobis(1e-6))
    page = open_page(result)
    nearest = result.nearest()
    assert "1 finding" in page.get_text("#headline") and "-999" in page.get_text("header > .alert")
    assert page.get_texts("#list b") == list(map(str, nearest.index))
    page.click("#list li", 2)
    assert page.active_subset == nearest["subset"].iloc[2] and len(page.get_rects("#plot .active")) == 1
