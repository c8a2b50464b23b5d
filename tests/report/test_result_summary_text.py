"""The headline and the notes in a result's summary."""

import numpy as np
import pandas as pd

import o3plot

from ..support import make_messy


def test_a_headline_without_outliers_states_what_was_not_tested():
    x = np.random.default_rng(0).uniform(size=(100, 3))
    x[:60, 0] = np.nan
    headline = o3plot.detect(x, min_size=3).summary().splitlines()[0]
    assert "but 60 of the 100 cases could not be tested" in headline
    headline = o3plot.detect(x[:, 1:], "pcs").summary().splitlines()[0]
    assert "but 2 of the 3 subsets could not be tested" in headline


def test_repr_has_the_headline_and_html_escapes_labels(table_t):
    result = o3plot.detect(table_t, "mahalanobis", labels=[f"<b>{i}" for i in range(30)])
    assert "flagged 1 of 30 cases, on 1 of the 3 subsets" in repr(result)
    assert "&lt;b&gt;4" in result._repr_html_()
    assert "<b>" not in result._repr_html_()


def test_the_summary_lists_strong_correlations():
    frame = pd.DataFrame(make_messy(2), columns=list("abcd")).eval("e = a + b / 20")
    assert "a and e: r = 1.00" in o3plot.detect(frame, variables=list(frame)).summary()


def test_the_comparison_with_chance_states_the_observed_count(crime_result):
    chance = crime_result.by_chance(2)
    assert f"Found {chance.found} flagged cases" in str(chance)
