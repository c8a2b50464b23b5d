"""Tick positions and labels."""

from itertools import pairwise

import numpy as np
import pytest

from o3plot.plots.ticks import compute_axis_limits, compute_ticks, to_axis_fraction
from o3plot.schema.variables import Variable
from o3plot.stats.scales import Scale


@pytest.mark.parametrize("seed", range(40))
def test_ticks_are_within_limits_well_spaced_and_correctly_labeled(seed):
    rng = np.random.default_rng(seed)
    values = 10 ** rng.uniform(-6, 8) * np.array([1, 1 + 10 ** rng.uniform(-4, 6)])
    for scale in (Scale(), Scale("sqrt"), Scale("log"), Scale("log", values[0])):
        limits = compute_axis_limits(scale, values - scale.offset)
        ticks = compute_ticks(Variable("x"), scale, *limits, 5)
        positions = to_axis_fraction(scale, limits, ticks.values)
        assert 2 <= len(positions) <= 6
        assert 0 <= positions[0] < positions[-1] <= 1
        assert all(b - a > 0.1 for a, b in pairwise(positions))
        to_float_syntax = str.maketrans({",": "", "−": "-", "k": "e3", "M": "e6", "B": "e9", "T": "e12"})
        assert [float(label.translate(to_float_syntax)) for label in ticks.labels] == pytest.approx(
            ticks.values
        )


@pytest.mark.parametrize(
    ("kind", "low", "high", "labels"),
    [
        ("number", 0.8, 2000, ["1", "10", "100", "1000"]),
        ("number", 14, 220, ["20", "50", "100", "200"]),
        ("number", 990, 1250, ["1000", "1100", "1200"]),
        ("duration", 0.9, 100_000, ["1 s", "1 min", "1 h", "1 d"]),
    ],
)
def test_log_axis_has_round_ticks(kind, low, high, labels):
    assert compute_ticks(Variable("x", kind), Scale("log"), low, high, 5).labels == labels
