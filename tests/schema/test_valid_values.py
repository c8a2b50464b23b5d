"""The `valid` argument: ranges and lists of allowed values."""

import numpy as np
import pandas as pd
import pytest

import o3plot
from o3plot import InputError

from ..support import assert_same_outputs, get_data_path, make_gaussian, make_ratings
from ..support.results import get_queried_cells

AGE_RULE = {"age": (18, 110)}


def test_invalid_value_is_queried_and_excluded_from_the_sweep(trial):
    result = o3plot.detect(trial, valid=AGE_RULE)
    assert result.annotated().loc["P003", "o3_status"] == "not tested"
    with_missing = o3plot.detect(trial.assign(age=trial["age"].mask(trial["age"] > 110)))
    pd.testing.assert_frame_equal(result.to_frame(), with_missing.to_frame())


@pytest.mark.parametrize(
    "valid",
    [(1, 5), {"q*": [1, 2, 3, 4, 5]}, {"q1:q4": range(1, 6)}, {("q2", "q4"): (1, None)}, {"q2,q4": (1, 5)}],
)
def test_one_rule_applies_to_several_columns(valid):
    table = pd.DataFrame(make_ratings(make_gaussian(200, 4)), columns=["q1", "q2", "q3", "q4"]).assign(
        id=range(200)
    )
    table.loc[5, "q2"] = 0
    table.loc[7, "q4"] = 0
    table.loc[9, "q4"] = np.nan
    assert get_queried_cells(o3plot.detect(table, valid=valid), "invalid") == [(5, "q2"), (7, "q4")]


def test_zero_on_a_rating_scale_from_one_is_invalid():
    queries = o3plot.detect(get_data_path("mood_items"), valid=(1, 4), max_size=1).queries
    assert 0 in queries.loc[queries["kind"] == "invalid", "value"].tolist()


@pytest.mark.parametrize("allowed", [[55], (0, 1)])
@pytest.mark.parametrize("columns", [["age"], ["age", "weight"]])
def test_a_variable_may_be_left_constant_or_empty(trial, allowed, columns, tmp_path):
    result = o3plot.detect(trial[columns], valid={"age": allowed})
    assert len(get_queried_cells(result, "invalid")) == (~trial["age"].isin(allowed)).sum()
    result.save(tmp_path / "run.o3")
    result.save(tmp_path / "run.html")
    assert_same_outputs(o3plot.load(tmp_path / "run.o3"), result, tmp_path)


@pytest.mark.parametrize(
    ("valid", "message"),
    [
        ({"aeg": (1, 2)}, "Did you mean 'age'"),
        ({"age": (9, 1)}, "backwards"),
        ({"age": 5}, "tuple"),
        ({"age": ("a", 1)}, "not a number"),
    ],
)
def test_a_bad_rule_is_refused(trial, valid, message):
    with pytest.raises(InputError, match=message):
        o3plot.detect(trial, valid=valid)
