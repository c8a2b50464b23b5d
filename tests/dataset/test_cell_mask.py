"""The sparse cell mask, and its conversions to arrays."""

import numpy as np

from o3plot.dataset.cell_mask import CellMask, MaskedCells
from o3plot.dataset.table import Table
from o3plot.schema.variables import Variable

TABLE = Table((Variable("a"), Variable("b")), np.arange(8.0).reshape(2, 4))
MASK = CellMask(
    (
        MaskedCells("code", "a", np.array([0, 2])),
        MaskedCells("gross_error", "a", np.array([2])),
        MaskedCells("invalid", "not_analyzed", np.array([3])),
    )
)


def test_select_keeps_only_the_requested_causes():
    assert [cells.cause for cells in MASK.select("invalid", "code")] == ["code", "invalid"]
    assert not MASK.select("limit")


def test_get_cause_returns_the_first_cause_or_none():
    assert MASK.get_cause(2, "a") == "code"
    assert MASK.get_cause(1, "a") is None
    assert MASK.get_cause(2, "b") is None


def test_unanalyzed_column_is_in_the_case_mask_but_not_in_the_array():
    assert np.argwhere(MASK.to_array(TABLE)).tolist() == [[0, 0], [0, 2]]
    assert MASK.to_case_mask(4).tolist() == [True, False, True, True]


def test_apply_sets_masked_cells_to_nan_without_modifying_the_table():
    np.testing.assert_array_equal(MASK.apply(TABLE), [[np.nan, 1, np.nan, 3], [4, 5, 6, 7]])
    assert not np.isnan(TABLE.columns).any()


def test_empty_mask_does_not_copy_the_columns():
    assert CellMask().apply(TABLE) is TABLE.columns


def test_addition_returns_a_new_mask():
    entries = [MaskedCells("limit", "b", np.array([1]))]
    extended = MASK + entries
    assert extended.get_cause(1, "b") == "limit"
    assert len(MASK) == 3
