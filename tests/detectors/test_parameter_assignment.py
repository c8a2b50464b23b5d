"""Assignment to a detector's parameters."""

import pandas as pd
import pytest

import o3plot


def test_a_parameter_set_after_construction_is_used_and_validated(table_t):
    detector = o3plot.Mahalanobis()
    detector.alpha = 0.2
    assert "0.2" in repr(detector)
    pd.testing.assert_frame_equal(
        o3plot.detect(table_t, detector).to_frame(),
        o3plot.detect(table_t, o3plot.Mahalanobis(0.2)).to_frame(),
    )
    detector.alpha = 7
    with pytest.raises(o3plot.InputError, match="alpha"):
        o3plot.detect(table_t, detector)
