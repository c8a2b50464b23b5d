"""Rows are duplicates only if chance cannot explain their match."""

import numpy as np
import pandas as pd
import pytest

import o3plot

from ..support import make_gaussian, make_ratings
from ..support.results import get_queried_cells


def test_equal_precise_measurements_are_duplicates_under_any_label(trial):
    trial.iloc[50] = trial.iloc[40]
    assert get_queried_cells(o3plot.detect(trial), "duplicate") == [(50, None)]


@pytest.mark.parametrize("seed", range(5))
def test_chance_ties_in_ratings_counts_and_derived_columns_are_not_duplicates(seed):
    x = make_gaussian(300, 12, seed)
    rng = np.random.default_rng(seed)
    price = rng.integers(1, 3000, 300)
    for table in (
        make_ratings(x / 2 + x[:, :1]),
        rng.poisson(4, (300, 3)),
        np.c_[price, np.log(price), price**2],
    ):
        assert pd.DataFrame(table).duplicated().any()
        assert not get_queried_cells(o3plot.detect(table, max_size=1), "duplicate")
