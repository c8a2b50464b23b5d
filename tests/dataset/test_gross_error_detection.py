"""The univariate checks query a gross error regardless of its size or frequency."""

import numpy as np
import pandas as pd
import pytest

import o3plot

from ..support import ROOT, get_data_path, get_flag_scores, make_gaussian
from ..support.results import get_queried_rows, get_statuses

AWKWARD = ROOT / "tests/data/awkward"
SHAPES = {
    "gaussian": lambda rng, n: rng.normal(170, 9, n).round(1),
    "skewed": lambda rng, n: rng.lognormal(3, 0.5, n).round(2),
    "ratings": lambda rng, n: rng.integers(1, 6, n).astype(float),
    "counts": lambda rng, n: rng.poisson(6, n).astype(float),
    "constant": lambda rng, n: np.full(n, 2023.0),
}


def make_frame(values, seed=0):
    return pd.DataFrame(make_gaussian(len(values), 2, seed), columns=["a", "b"]).assign(x=values)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.slow
def test_gross_error_of_any_size_or_count_is_queried(shape, seed):
    rng = np.random.default_rng([seed, len(shape)])
    n = int(rng.integers(40, 400))
    values = SHAPES[shape](rng, n)
    value_range = np.ptp(values) or values[0]
    for size in (6, 30, 1e3, 1e9):
        for count in sorted({1, 2, 5, 21, n // 8, n // 4, int(0.4 * n)} & set(range(int(0.4 * n) + 1))):
            contaminated = values.copy()
            sign = rng.choice([-1, 1])
            contaminated[:count] = values[:count] * rng.integers(2) + sign * (size + 2) * (
                value_range + values.max()
            )
            result = o3plot.detect(make_frame(contaminated, seed))
            assert "clear" not in get_statuses(result)[:count], (size, count)
            assert set(range(count)) <= get_queried_rows(result)
            assert "No outliers" not in result.summary()


@pytest.mark.parametrize("count", [1, 5, 15, 21, 40, 75, 120])
@pytest.mark.parametrize("distance", [8, 11, 15])
def test_errors_form_one_finding_below_and_above_the_cluster_size(count, distance):
    values = np.random.default_rng(count).normal(size=300)
    values[:count] = distance + values[:count] / 4
    result = o3plot.detect(make_frame(values))
    assert set(get_statuses(result)[:count]) == {"flagged" if count <= 20 else "apart"}
    assert result.queries.finding[result.queries.row < count].nunique() == 1


def test_error_cluster_does_not_change_other_flags():
    rng = np.random.default_rng(0)
    frame = make_frame(rng.lognormal(3, 0.8, 300))
    frame.loc[200, "x"] = 0.02
    frame.loc[201, "a"] = 8
    with_missing = frame.assign(x=frame.x.mask(frame.index < 80))
    contaminated = o3plot.detect(frame.assign(x=frame.x.mask(frame.index < 80, -4321.0)))
    assert get_flag_scores(contaminated) == pytest.approx(get_flag_scores(o3plot.detect(with_missing)))
    assert set(contaminated.cases.row) == {200, 201}
    assert contaminated.variables.scale["x"] == "log"


def test_subpopulation_that_differs_on_other_variables_is_not_queried():
    x = make_gaussian(400, 3)
    x[:120] += [10, 4, 0]
    assert o3plot.detect(x).queries.empty
    x[:120, 1] -= 4
    assert get_queried_rows(o3plot.detect(x), "apart") == set(range(120))


@pytest.mark.parametrize("n", [6, 8, 12, 20])
@pytest.mark.slow
def test_false_positive_rate_holds_for_tiny_gaussian_tables(n):
    assert sum(len(o3plot.detect(make_gaussian(n, 3, seed)).queries) > 0 for seed in range(100)) <= 5


def test_a_table_too_small_to_fit_still_has_its_gross_error_flagged():
    result = o3plot.detect({"height": [171, 168, 1750, 180, 165, 174]})
    assert result.cases.row.tolist() == [2]


@pytest.mark.parametrize(
    "values",
    [
        np.repeat([0, 1], [95, 5]),
        np.repeat([1, 2], [97, 3]),
        np.repeat([0, 0.1, 1, 10, 100, 1000], 20),
        np.r_[np.zeros(30), np.random.default_rng(0).lognormal(6, 0.5, 90)],
        np.r_[np.zeros(170), np.random.default_rng(0).lognormal(6, 1, 30)],
    ],
    ids=["yes/no", "one/two", "doses", "none", "mostly none"],
)
def test_valid_discrete_and_zero_inflated_columns_have_no_gross_errors(values):
    result = o3plot.detect({"x": values})
    assert not any("rest" in problem for problem in result.queries.problem)
    assert result.cases.empty and result.methods.subsets_tested.iloc[0] == 1


@pytest.mark.parametrize("is_requested", [True, False])
@pytest.mark.parametrize("count", [1, 30])
def test_dates_in_the_wrong_century_are_queried(is_requested, count):
    days = pd.Timestamp("2023-01-01") + pd.to_timedelta(np.random.default_rng(0).integers(0, 300, 100), "D")
    frame = make_frame(days.where(np.arange(100) >= count, days - pd.Timedelta(days=36_525)))
    result = o3plot.detect(frame, variables=list(frame) if is_requested else None)
    assert get_queried_rows(result) == set(range(count))
    assert set(result.queries.variable) == {"x"} and "1923" in result.summary()
    assert "clear" not in get_statuses(result)[:count]


def test_gross_errors_are_found_within_groups():
    frame = make_frame(np.repeat([10.0, 1000.0], [140, 60]) + make_gaussian(200, 1, 1)[:, 0])
    frame["site"] = np.repeat(["north", "south"], [140, 60])
    assert "site = south" in o3plot.detect(frame).summary()
    frame.loc[0, "x"] = 1000
    assert get_queried_rows(o3plot.detect(frame, by="site")) == {0}


@pytest.mark.parametrize(("name", "columns"), [("zeros", ["diastolic", "bmi"]), ("height0", ["height"])])
def test_impossible_zeros_are_queried(name, columns):
    zeros = (pd.read_csv(AWKWARD / f"{name}.csv")[columns] == 0).any(axis=1)
    assert get_queried_rows(o3plot.detect(AWKWARD / f"{name}.csv")) == set(np.flatnonzero(zeros)) != set()


@pytest.mark.parametrize(
    ("name", "rows"), [("constant_but_one", [7]), ("income_minus1", [1, 0]), ("redcap", [132, 33])]
)
def test_known_errors_are_flagged_in_order(name, rows):
    result = o3plot.detect(AWKWARD / f"{name}.csv")
    assert result.cases.row.tolist() == result.queries.row[: len(rows)].tolist() == rows
    assert result.queries.finding.max() <= len(rows) + 1


def test_four_unit_errors_among_fifteen_cases_are_queried():
    assert get_queried_rows(o3plot.detect(AWKWARD / "four_in_metres.csv")) == {0, 1, 2, 3}


def test_two_wrong_units_form_two_findings():
    result = o3plot.detect(get_data_path("two_units"))
    assert result.queries.groupby(["finding", "kind"]).size().to_dict() == {
        (1, "apart"): 30,
        (2, "apart"): 30,
    }
    assert result.scores().attrs["counts"] == {"flagged": 0, "clear": 340, "apart": 60, "not tested": 0}


@pytest.mark.parametrize("count", [3, 10, 40, 75])
@pytest.mark.parametrize("shape", ["gaussian", "skewed"])
def test_sign_errors_are_queried(shape, count):
    """The gap around zero is tested at a level, so a small gap is occasionally not significant."""
    exact_count = 0
    for seed in range(10):
        values = SHAPES[shape](np.random.default_rng(seed), 200)
        values[:count] *= -1
        exact_count += get_queried_rows(o3plot.detect(make_frame(values))) == set(range(count))
    assert exact_count >= 9


@pytest.mark.parametrize("fraction", [0.04, 0.12, 0.25, 0.35])
def test_cluster_that_violates_a_linear_relation_is_queried(fraction):
    x = make_gaussian(500, 3)
    count = int(500 * fraction)
    x[:, 1] = x[:, 0] + 0.15 * x[:, 1]
    x[:count, 1] += 2
    assert get_queried_rows(o3plot.detect(x)) == set(range(count))


def test_swapped_columns_are_queried_in_both_variables():
    frame = pd.DataFrame([170, 70] + make_gaussian(200, 2) * [9, 11], columns=["height", "weight"])
    frame.iloc[:30] = frame.iloc[:30, ::-1].to_numpy(copy=True)
    result = o3plot.detect(frame)
    assert result.queries.groupby("variable").size().tolist() == [30, 30] and "swapped?" in result.summary()
    assert "correlated" not in result.summary()


def test_impossible_date_in_an_unanalyzed_column_is_queried():
    frame = make_frame(pd.date_range("2023-01-01", periods=50).strftime("%Y-%m-%d"))
    frame.loc[5, "x"] = "2023-02-31"
    assert o3plot.detect(frame).queries[["kind", "row"]].to_numpy().tolist() == [["unreadable", 5]]
