"""Undeclared missing codes are masked and queried, and valid values are not."""

import numpy as np
import pandas as pd
import pytest

import o3plot

from ..support import ROOT, make_gaussian
from ..support.results import get_queried_rows, get_statuses

AWKWARD = ROOT / "tests/data/awkward"


def make_frame(values, seed=0):
    return pd.DataFrame(make_gaussian(len(values), 2, seed), columns=["a", "b"]).assign(x=values)


@pytest.mark.parametrize(
    ("name", "codes", "flagged"),
    [
        ("likert98", [98], []),
        ("likert98_99", [98, 99], []),
        ("codes", [-888, -777], ["H006"]),
        ("code999_typo", [999], [50]),
        ("spo2", [], []),
    ],
)
def test_sentinel_codes_form_one_finding_per_code(name, codes, flagged):
    frame = pd.read_csv(AWKWARD / f"{name}.csv")
    result = o3plot.detect(AWKWARD / f"{name}.csv")
    queries = result.queries[result.queries.kind == "code"]
    assert sorted(queries.groupby("finding").value.max()) == codes
    assert len(queries) == frame.isin(codes).sum().sum()
    assert "clear" not in get_statuses(result)[queries.row]
    assert result.cases.index.tolist() == flagged
    assert result.variables["count"].sum() == len(frame) * len(result.variables) - len(queries)


@pytest.mark.parametrize("code", [9, 88, 97, 7777, -1, -9, -99, 999.9, 99999])
def test_sentinel_code_is_detected_by_pattern_and_distance(code):
    values = np.random.default_rng(0).integers(3, 6, 100).astype(float)
    values[:6] = code
    assert get_queried_rows(o3plot.detect(make_frame(values), "mahalanobis"), "code") == set(range(6))
    assert get_queried_rows(o3plot.detect(make_frame(values), missing=[]), "code") == set()


@pytest.mark.parametrize("values", [range(1, 10), range(60, 100), range(-9, 10), [0, 2, 4, 6, 8]])
def test_nine_within_the_range_is_not_a_code(values):
    result = o3plot.detect({"x": np.repeat(values, 20)})
    assert result.variables["missing"].tolist() == [0]


def test_a_price_is_no_code():
    prices = np.random.default_rng(0).choice([9.99, 19.99, 29.99, 49.99, 99.99], 300)
    assert o3plot.detect(make_frame(prices)).variables["missing"]["x"] == 0


def test_an_eight_is_a_code_only_beside_a_nine():
    frame = pd.DataFrame({"x": make_gaussian(200, 1)[:, 0], "answer": np.resize([1, 2], 200)})
    frame.loc[:9, "answer"] = 8
    assert set(o3plot.detect(frame).queries.kind) == {"apart"}
    frame.loc[10:19, "answer"] = 9
    queries = o3plot.detect(frame).queries
    assert set(queries.kind) == {"code"} and set(queries.value) == {8, 9}


@pytest.mark.parametrize(
    ("extra", "expected_counts"),
    [
        ([99] * 5, {99: 5}),
        ([9] * 6, {9: 6}),
        ([99] * 5 + [-999] * 7, {99: 5, -999: 7}),
        ([np.float32(999.9)] * 5, {999.9: 5}),
        ([9] * 5 + [8] + [999] * 5, {999: 5}),
        ([999] * 4, {}),
        ([98] * 9, {98: 9}),
        ([99] * 5 + [60], {99: 5}),
        ([99] * 5 + [95, 97, 102], {}),
    ],
)
def test_undeclared_codes_are_masked_only_if_frequent_and_far(extra, expected_counts):
    frame = pd.DataFrame({"q": [*[1, 2, 3, 4, 5] * 20, *extra]})
    result = o3plot.detect(frame, "mahalanobis")
    assert result.variables.missing["q"] == sum(expected_counts.values())
    assert all(f"{code} in q ({count} values)" in result.summary() for code, count in expected_counts.items())
    assert o3plot.detect(frame, "mahalanobis", missing=[]).variables.missing["q"] == 0
    assert result.annotated().q.tolist() == frame.q.tolist()
