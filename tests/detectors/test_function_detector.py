"""A plain function as a detector."""

import numpy as np
import pandas as pd
import pytest

import o3plot


def test_a_function_receives_a_copy_of_the_raw_complete_cases(table_t):
    table_t.loc[1, "b"] = np.nan
    original = table_t.copy()
    shapes = []

    def flag_large_sums(x):
        shapes.append(x.shape)
        flagged = x.sum(axis=1) > 58
        x[:] = 0
        return flagged

    result = o3plot.detect(table_t, flag_large_sums)
    assert sorted(shapes) == [(29, 1), (29, 2), (30, 1)]
    assert result.to_frame()[["row", "detector"]].to_numpy().tolist() == [
        [28, "flag_large_sums"],
        [29, "flag_large_sums"],
    ]
    pd.testing.assert_frame_equal(table_t, original)


@pytest.mark.parametrize("n_jobs", [None, 2])
@pytest.mark.slow
def test_a_users_exception_names_the_subset(table_t, n_jobs):
    def divide_by_zero(x):
        return x[:, 0] > 1 / (2 - x.shape[1])

    with pytest.raises(o3plot.DetectorError, match=r"divide_by_zero.*\{a, b\}.*ZeroDivisionError"):
        o3plot.detect(table_t, divide_by_zero, n_jobs=n_jobs)


@pytest.mark.parametrize(
    "function", [lambda x: x[:, 0], lambda x: [True], lambda x: np.where(x[:, 0] > 9, -1, 1)]
)
def test_a_function_must_return_booleans(table_t, function):
    with pytest.raises(o3plot.InputError, match="True or False"):
        o3plot.detect(table_t, function)
