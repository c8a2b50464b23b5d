"""The explorer's embedded data: its content, what it omits, and its size and memory use."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import o3plot

from ..support import make_gaussian, make_messy
from ..support.explorer import get_embedded_data


def test_page_omits_unused_columns_and_file_metadata(table_t, tmp_path):
    path = tmp_path / "confidential.csv"
    table = table_t.assign(diagnosis="secretitis", salary=987654321 + table_t.a, site="northern")
    path.write_text("Confidential trial\n" + table.to_csv(index=False))
    explorer = o3plot.detect(path, "mahalanobis", variables=["a", "b"], by="site").explore()
    secrets = ("onfidential", "diagnosis", "secretitis", "salary", "9876543", "987,654")
    assert [word for word in secrets if word in explorer.html] == []
    assert list(get_embedded_data(explorer)["columns"]) == ["0", "1"]
    assert "site = northern" in explorer.html
    assert explorer._repr_html_().count("<") == 4  # a div and an iframe, with the page escaped


def test_page_is_deterministic_and_unchanged_by_save_and_load(tmp_path):
    def run_detection():
        table = pd.DataFrame(make_messy(1, 3000), columns=list("abcd")).assign(site=["n", "s", "s"] * 1000)
        return o3plot.detect(table, ["mahalanobis", "boxplot"], by="site").select(top=400)

    run_detection().save(tmp_path / "run.o3")
    assert (
        run_detection().explore().html
        == run_detection().explore().html
        == o3plot.load(tmp_path / "run.o3").explore().html
    )


@pytest.mark.parametrize("seed", range(6))
def test_each_level_filter_matches_the_figure_grid(seed):
    table = pd.DataFrame(make_messy(seed, 80), columns=list("abcd"))
    if seed % 2:
        result = o3plot.detect(table, o3plot.Mahalanobis([0.05, 0.001]))
        filtered = [(result, {}), (result.select(alpha=0.001), {})]
    else:
        result = o3plot.detect(table, ["mahalanobis", "bacon"])
        per_method = [(result.select(detector=name), {}) for name in ("mahalanobis", "bacon")]
        filtered = [(result, {}), *per_method, (result, {"min_methods": 2})]
    data = get_embedded_data(result.explore())
    names = data["cases"]["names"]
    cells = data["cells"]
    codes = dict(zip(zip(cells["subset"].tolist(), cells["case"].tolist()), cells["code"]))
    for level, (selected, options) in zip(data["levels"], filtered, strict=True):
        for name in ("full", "minimal"):
            view = level["views"][name]
            grid = selected.grid(view=name, width=1000, **options)
            assert grid.size
            assert [tuple(table.columns[data["subsets"][s]]) for s in view["rows"]] == grid.index.tolist()
            assert [int(names[c]) for c in view["cases"]] == grid.columns.tolist()
            flags = [[codes.get((s, c)) in level["codes"] for c in view["cases"]] for s in view["rows"]]
            assert flags == (grid > 0).to_numpy().tolist()


def test_rows_are_sorted_by_total_counts_when_cases_are_omitted():
    result = o3plot.detect(make_gaussian(50_000, 5), "mahalanobis")
    data = get_embedded_data(result.explore())
    level = data["levels"][0]
    subsets = result.subsets
    rows = level["views"]["full"]["rows"]
    assert len(data["listed"]) == 300 < level["flaggedCaseCount"] == len(result.cases)
    assert [tuple(data["subsets"][s]) for s in rows] == subsets["variables"].tolist()
    assert level["outlierCounts"][rows].tolist() == subsets["outliers"].tolist()


def test_order_and_color_options_are_applied(crime_result):
    last_case = crime_result.grid(view="full").columns[-1]
    options = {"case_order": [last_case], "variable_order": "input", "colors": "teal", "view": "full"}
    data = get_embedded_data(crime_result.explore(**options))
    view = data["levels"][0]["views"][data["initialView"]]
    assert data["cases"]["names"][view["cases"][0]] == last_case
    assert view["variables"] == list(range(7))
    assert data["codes"][0]["color"] == "#008080"
    assert get_embedded_data(crime_result.explore(theme="bw"))["codes"][0]["color"] == "#000000"


def test_display_names_are_applied(table_t):
    result = o3plot.detect(table_t.assign(site="n"), "mahalanobis", by="site")
    data = get_embedded_data(result.explore(names={"a": "Age", 4: "Ann", "n": "North", "mahalanobis": "D"}))
    assert (data["variables"][0], data["cases"]["names"][0]) == ("Age", "Ann")
    assert (data["groups"][0]["text"], data["methods"][0]["title"]) == ("site = North", "D")


def test_transformed_variable_has_log_axis_with_raw_labels():
    values = 10 ** np.r_[np.linspace(1, 2, 60), 2.8]
    data = get_embedded_data(o3plot.detect({"dose": values}, "mahalanobis", transform="log").explore())
    column = data["columns"]["0"]
    rows = np.array(data["cases"]["names"], int)
    assert column["positions"] == pytest.approx((np.log10(values[rows]) - 1) / 1.8, abs=1e-6)
    assert column["texts"][column["textIndex"][0]] == "631"
    assert [0, "10"] in column["marks"][0]["ticks"]


@pytest.mark.parametrize(
    ("extreme_values", "ends"),
    [([0.01, 0.01], ["0.01"]), ([0.01, 900, 5000], ["0.01", "≥ 900"]), ([1.5], [])],
)
def test_extreme_values_are_placed_past_an_axis_break(extreme_values, ends):
    values = np.r_[extreme_values, np.linspace(2, 6, 401).round(2)]
    data = get_embedded_data(o3plot.detect({"z": values}, "boxplot", transform="log").explore())
    column = data["columns"]["0"]
    rows = np.array(data["cases"]["names"], int)
    positions = column["positions"][np.argsort(rows)]
    (marks,) = column["marks"]
    assert np.ptp(positions[len(extreme_values) :]) > 0.75
    assert np.all(np.diff(positions[np.argsort(values)]) >= 0)
    assert len(marks["breaks"]) == len(ends)
    assert [label for _, label in marks["ticks"][: len(ends)]] == ends
    assert len(marks["ticks"]) >= len(ends) + 3


@pytest.mark.parametrize("has_scores", [True, False])
def test_sample_has_no_gap_between_listed_and_unlisted_cases(has_scores):
    x = make_gaussian(50_000, 2)
    radius = np.hypot(*x.T)
    detector = o3plot.Mahalanobis(0.006) if has_scores else lambda x: np.hypot(*x.T) > 3.2
    data = get_embedded_data(o3plot.detect(x, detector, min_size=2).explore())
    embedded_rows = np.array(data["cases"]["names"], int)
    edges = np.arange(0, 4.5, 0.5)
    density = np.histogram(radius[embedded_rows], edges)[0] / np.diff(edges**2)
    assert len(embedded_rows) < 2400
    assert np.all(density[1:] < 1.3 * np.minimum.accumulate(density)[:-1])  # no denser ring further out


def test_small_group_is_sampled_completely():
    table = pd.DataFrame(make_gaussian(30_000, 2), columns=["a", "b"]).assign(site=np.arange(30_000) < 50)
    data = get_embedded_data(o3plot.detect(table, "mahalanobis", by="site").explore())
    large, small = np.bincount(data["cases"]["group"])
    assert 2000 < large < 2300 and small == 50


@pytest.mark.slow
def test_peak_memory_is_bounded_on_a_wide_table():
    result = o3plot.detect(make_gaussian(200, 1000), "mahalanobis", max_size=1)
    tracemalloc.start()
    try:
        data = get_embedded_data(result.explore())
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert len(data["listed"]) == len(result.cases) > 50
    assert peak < 100e6  # A 1,000 x 1,000 matrix for each case would take ten times that.


def test_house_prices_page_is_small(houses_result):
    assert len(houses_result.explore().html.encode()) < 1.5e6
