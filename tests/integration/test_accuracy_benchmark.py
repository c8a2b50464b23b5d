"""The accuracy benchmark reports exactly the errors that it injects."""

import numpy as np
import pytest

import o3plot
from benchmarks import accuracy, real_tables


@pytest.fixture
def table():
    return o3plot.load_example().reset_index().assign(year=np.arange(51) ** 2)


def find_changed_cells(before, after):
    is_changed = before != after
    return {row: set(is_changed.columns[cells]) for row, cells in is_changed.iterrows() if cells.any()}


@pytest.mark.parametrize("seed", range(10))
def test_injected_errors_match_reported_cells(table, seed):
    rng = np.random.default_rng(seed)
    corrupted, changed_columns = real_tables.inject_entry_errors(table, rng)
    assert changed_columns and find_changed_cells(table, corrupted) == changed_columns
    assert not {"state", "year"} & set().union(*changed_columns.values())
    corrupted, rows = real_tables.inject_gross_errors(table, 0.25, rng)
    assert len(rows) == 13 and set(find_changed_cells(table, corrupted)) == rows


def test_anomaly_cluster_is_queried_but_not_flagged(table):
    table.loc[30:44, "poverty"] *= 1000
    detections = accuracy.screen_table(table, "robust")
    assert detections.queried_rows - detections.flagged_columns.keys() >= set(range(30, 45))
