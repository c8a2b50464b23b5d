"""Missing, unparsable, constant, temporal and identifier columns, as `detect` treats them."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from o3plot import InputError
from o3plot.schema.variables import build_variable

from ..support import get_flag_scores
from ..support.results import detect_mahalanobis, has_note

EXPECTED_FLAGS = {(("a", "b"), 4): pytest.approx(26.731, abs=5e-4)}


def get_masked_rows(result):
    return {(cells.cause, cells.column): cells.rows.tolist() for cells in result._screening.dataset.mask}


def test_baseline_table_has_one_flag(table_t):
    assert get_flag_scores(detect_mahalanobis(table_t)) == EXPECTED_FLAGS


def test_missing_value_skips_only_its_subsets(table_t):
    table_t.loc[1, "b"] = np.nan
    result = detect_mahalanobis(table_t)
    assert get_flag_scores(result) == {(("a", "b"), 4): pytest.approx(25.869, abs=5e-4)}
    assert [result.scores(subset).status[1] for subset in (["a"], ["b"], ["a", "b"])] == [
        "clear",
        "not tested",
        "not tested",
    ]
    assert dict(zip(result.subsets.variables, result.subsets.tested)) == {
        ("a",): 30,
        ("b",): 29,
        ("a", "b"): 29,
    }


@pytest.mark.parametrize(
    ("formula", "note"), [("a + b", "c = a + b"), ("a", "c = a"), ("3 - 2 * a - b", "c = -2 × a - b + 3")]
)
def test_collinear_column_reduces_the_degrees_of_freedom(table_t, formula, note):
    result = detect_mahalanobis(table_t.assign(c=table_t.eval(formula)))
    scores = result.scores()
    assert scores.score[4] == pytest.approx(26.731, abs=5e-4)
    assert scores.cutoff[4] == pytest.approx(13.8155, abs=1e-4)  # two degrees of freedom
    assert has_note(result, note)


@pytest.mark.parametrize(("value", "word"), [(0.1, "constant"), (np.nan, "empty"), (None, "empty")])
def test_constant_or_empty_column_is_excluded(table_t, value, word):
    result = detect_mahalanobis(table_t.assign(uninformative=value))
    assert get_flag_scores(result) == EXPECTED_FLAGS
    assert has_note(result, "uninformative", word)


def test_flags_are_invariant_to_scale_and_offset(table_t):
    for changed in (table_t * [1e-9, 1e12], table_t + np.array([1.7e9, 0]), table_t * [1e-200, 1e200]):
        assert get_flag_scores(detect_mahalanobis(changed)) == EXPECTED_FLAGS


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        *((cell, "unreadable") for cell in (-np.inf, "Inf", "12O", "3+", "refused", "136A", "1,5")),
        *((cell, "limit") for cell in ("<0.5", "< 5", ">90", "≤ 1", "<LOD")),
    ],
)
@pytest.mark.parametrize("is_saved", [False, True])
def test_unparsable_cell_is_masked(table_t, tmp_path, cell, cause, is_saved):
    data = table_t.assign(b=[cell if row == 1 else b + 0.25 for row, b in enumerate(table_t.b)])
    if is_saved:
        data.to_csv(tmp_path / "t.csv", index=False)
        data = tmp_path / "t.csv"
        cell = str(cell)
    result = detect_mahalanobis(data)
    assert get_flag_scores(result) == {(("a", "b"), 4): pytest.approx(25.869, abs=5e-4)}
    assert get_masked_rows(result) == {(cause, "b"): [1]}
    assert result.scores("b").status[1] == "not tested"
    assert result.annotated().b.tolist()[:3] == [1.25, cell, 2.25]
    assert result._screening.dataset.get_raw_cells("b", [1]) == [cell]
    unused = detect_mahalanobis(data, variables="a")._screening.dataset
    np.testing.assert_array_equal(unused.get_column(1)[:3], [1.25, np.nan, 2.25])


@pytest.mark.parametrize(
    "codes",
    [["136A", "136B", *map(str, range(28))], ["<18", ">65", "18-65"] * 10, ["1:20", "1:40", "1:80"] * 10],
)
def test_codes_and_ranges_are_not_numeric(table_t, codes):
    result = detect_mahalanobis(table_t.assign(c=codes))
    assert get_flag_scores(result) == EXPECTED_FLAGS
    assert has_note(result, "Left out (text", "c")


@pytest.mark.parametrize(
    ("column", "code"),
    [
        (lambda b: b.astype(str).mask(b.index == 9, "refused").replace("3.0", " -999.0"), -999),
        (lambda b: b.replace(3, 999.9).astype("float32"), 999.9),
        (lambda b: b.replace(3, 999.9).astype("float32").astype(float), "999.9"),
        (lambda b: b.replace(3, 999.9).astype(str).map(Decimal), 999.9),
        (lambda b: b.replace(3, 999.9).astype(str).str.replace(".", ","), 999.9),
    ],
)
def test_declared_code_matches_in_any_dtype(table_t, column, code):
    dataset = detect_mahalanobis(
        table_t.assign(b=column(table_t.b.astype(float))), missing=[code]
    )._screening.dataset
    assert [(missing_code.column, missing_code.case_count) for missing_code in dataset.missing_codes] == [
        ("b", 1)
    ]
    np.testing.assert_array_equal(dataset.scored.columns[1, :3], [1, np.nan, 2])


@pytest.mark.parametrize(
    "date_format",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%m/%d/%y", "%d-%b-%y", "%d%b%Y"),
        *("%B %d, %Y", "%d %b %Y", "%Y-%m-%dT%H:%M:%SZ", "%m/%d/%Y %I:%M %p", "%d.%m.%Y %H:%M:%S"),
    ],
)
def test_text_dates_are_parsed(table_t, date_format):
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(
        table_t.b * (25 if "%M" in date_format else 24), unit="h"
    )
    data = table_t.assign(b=days.dt.strftime(date_format).mask(table_t.index == 1, "31/31/2020"))
    assert has_note(detect_mahalanobis(data), "Left out (dates", "b")
    result = detect_mahalanobis(data, variables=["a", "b"])
    assert get_flag_scores(result) == {(("a", "b"), 4): pytest.approx(25.869, abs=5e-4)}
    assert get_masked_rows(result) == {("unreadable", "b"): [1]}
    assert result.explain(4).values.value["b"].tz_localize(None) == days[4]


def test_ambiguous_day_month_order_is_rejected(table_t):
    data = table_t.assign(when=[f"{1 + i % 12}/{1 + i % 5}/2020" for i in range(30)])
    assert get_flag_scores(detect_mahalanobis(data)) == EXPECTED_FLAGS
    with pytest.raises(InputError, match="'6/1/2020', and nothing shows whether the day or the month"):
        detect_mahalanobis(data, variables=["a", "when"])


@pytest.mark.parametrize(
    ("texts", "seconds", "is_selected"),
    [
        (["0:32:31", "1:02:11"], [1951, 3731], True),
        (["58:16", "1:02:11"], [3496, 3731], True),
        (["37:30", "40:00"], [135_000, 144_000], True),
        (["1:02.5", "0:59.25"], [62.5, 59.25], True),
        (["1h 30m", "2 days 01:00:00"], [5400, 176_400], True),
        (pd.to_timedelta([5, 7], unit="s"), [5, 7], True),
        (["08:15", "17:40:30"], [29_700, 63_630], False),
        (["12:15 AM", "1:00 pm"], [900, 46_800], False),
    ],
)
def test_durations_are_selected_by_default_but_times_of_day_are_not(table_t, texts, seconds, is_selected):
    data = table_t.assign(c=list(texts) * 15)
    assert ("c" in detect_mahalanobis(data).variables.index) == is_selected
    dataset = detect_mahalanobis(data, variables=["a", "c"])._screening.dataset
    assert (
        dataset.scored.columns[1, :2].tolist()
        == dataset.get_column(2).dt.total_seconds()[:2].tolist()
        == seconds
    )


def test_variable_encodes_another_table():
    grade = build_variable(pd.Series(["b", "c"] * 3), "category")
    np.testing.assert_array_equal(grade.encode(pd.Series(["c", "a", None, "b"])), [1, np.nan, np.nan, 0])
    date_variable = build_variable(pd.Series(pd.date_range("2020-01-01", periods=3)), "date")
    np.testing.assert_array_equal(date_variable.encode(pd.Series(["1970-01-03", "soon"])), [2, np.nan])


@pytest.mark.parametrize("name", ["PID", "seqn", "USUBJID", "ptno"])
def test_possible_identifier_names_depend_on_the_values(table_t, name):
    for values in (range(1001, 1031), np.repeat(range(10), 3)):
        assert has_note(detect_mahalanobis(table_t.assign(**{name: values})), name, "identifier")
    for values in (np.arange(30) % 7, np.sqrt(table_t.a)):
        assert name in detect_mahalanobis(table_t.assign(**{name: values})).variables.index


NON_NUMERIC_COLUMNS = {
    "name": [f"n{i}" for i in range(30)],
    "when": pd.date_range("2020-01-01", periods=30),
    "day": [day.date() for day in pd.date_range("2020-01-01", periods=30)],
    "smoker": [True, False] * 15,
    "maybe": [True, False, None] * 10,
    "said": ["yes", "no"] * 15,
    "group": pd.Categorical([1, 2, 3] * 10),
}


@pytest.mark.parametrize("name", NON_NUMERIC_COLUMNS)
def test_non_numeric_columns_are_excluded(table_t, name):
    table_t[name] = NON_NUMERIC_COLUMNS[name]
    assert get_flag_scores(detect_mahalanobis(table_t)) == EXPECTED_FLAGS
    assert has_note(detect_mahalanobis(table_t), "Left out", name)
    assert name not in detect_mahalanobis(table_t).variables.index


def test_binary_numeric_column_gets_a_note(table_t):
    assert has_note(detect_mahalanobis(table_t.assign(sex=[1, 2] * 15)), "two values", "sex")
    assert not has_note(detect_mahalanobis(table_t), "two values")


def test_numeric_text_is_parsed(table_t):
    text = table_t.astype(str)
    assert (
        get_flag_scores(detect_mahalanobis(text))
        == get_flag_scores(detect_mahalanobis(table_t.astype(object)))
        == EXPECTED_FLAGS
    )
    text.loc[3, "b"] = "12O"
    assert get_masked_rows(detect_mahalanobis(text)) == {("unreadable", "b"): [3]}


@pytest.mark.parametrize("name", ["Id", "ID", "case_id", "CustomerID", "Subject No", "Unnamed: 0"])
def test_identifiers_are_excluded_unless_requested(table_t, name):
    table_t.insert(0, name, range(1, 31))
    assert get_flag_scores(detect_mahalanobis(table_t)) == EXPECTED_FLAGS
    assert has_note(detect_mahalanobis(table_t), name, "identifier")
    assert name in detect_mahalanobis(table_t, variables=[name, "b"]).variables.index


@pytest.mark.parametrize("name", ["acid", "ACID", "lipid", "idle", "X", "price_index", "NO"])
def test_names_resembling_identifiers_are_variables(table_t, name):
    assert name in detect_mahalanobis(table_t.rename(columns={"b": name})[[name, "a"]]).variables.index
