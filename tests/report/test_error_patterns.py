"""Suggestions of a swap or of another unit."""

import re
from types import SimpleNamespace

import numpy as np
import pandas as pd

import o3plot
from o3plot.report import error_patterns

from ..support import make_gaussian


class StubStratumModel:
    def __init__(self, row_count):
        self.rows = np.arange(row_count)


def test_the_cached_step_ratio_equals_the_largest_ratio_of_adjacent_values():
    rng = np.random.default_rng(0)
    values = np.r_[rng.lognormal(0, 3, 60).round(1), np.nan, -1]
    explainer = SimpleNamespace(table=SimpleNamespace(columns=values[None]))
    stratum = StubStratumModel(len(values))
    for value, expected in zip(rng.choice(values[values > 0], 500), rng.lognormal(0, 3, 500)):
        low, high = sorted([value, expected])
        path = np.sort(np.r_[low, values[(low < values) & (values < high)], high])
        attribution = SimpleNamespace(cell=(0, value, expected), explainer=explainer, stratum_model=stratum)
        threshold = min(error_patterns._UNIT_FACTOR_TOLERANCES) ** 0.5
        max_step_ratio = error_patterns._compute_max_step_ratio(attribution)
        assert max(max_step_ratio, threshold) == max((path[1:] / path[:-1]).max(), threshold)


def test_a_unit_or_a_swap_is_suggested_only_if_it_explains_the_value():
    frame = pd.DataFrame(([170, 70] + [8, 8] * make_gaussian(300, 2)).round(1), columns=["height", "weight"])
    frame.loc[0] = [70, 170]
    frame.loc[1, "weight"] = 700
    problems = o3plot.detect(frame).queries.groupby("row").problem.first()
    assert "swapped?" in problems[0] and "factor of about 10:" in problems[1]
    frame.loc[2:4, "weight"] = [150, 250, 420]  # These fill the gap below 700.
    assert "factor of about 10:" not in " ".join(o3plot.detect(frame, "mcd").queries.problem)


def test_a_suggestion_names_its_variable_if_the_case_has_two_queries():
    frame = pd.DataFrame(100 + 5 * make_gaussian(200, 3), columns=list("abc"))
    frame.loc[7, ["a", "b"]] = 1000, 160
    assert re.search(r"b is 160, .*\. a is off by a factor of about 10", o3plot.detect(frame).summary())
