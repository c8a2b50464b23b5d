"""The sentences and printed tables on formulas."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

import o3plot


@pytest.fixture(scope="module")
def result():
    """Return a result whose row 7 has a total of 12,900.75 instead of 12,000.75."""
    values = np.random.default_rng(0).normal([5000, 7000, 90], [500, 500, 5], (120, 3))
    frame = pd.DataFrame(values.round(2), columns=list("abc"))
    frame.loc[7, ["a", "b"]] = [5000.5, 7000.25]
    frame["total"] = (frame["a"] + frame["b"]).round(2)
    frame["log_c"] = np.log(frame["c"])
    frame.loc[7, "total"] += 900
    schema = pd.DataFrame({"column": ["total", "log_c"], "formula": ["a + b", "log(c)"]})
    return o3plot.detect(frame, schema=schema)


def test_summary_lists_the_formulas_and_counts_the_violated_one(result):
    assert "Checked each row against total = a + b and log_c = log(c)." in result.notes
    assert "plus 1 subset for a violated formula." in result.summary()


def test_explanation_prints_the_exact_expected_value(result):
    assert repr(result.explain(7)).splitlines()[-1].split() == ["total", "12,900.75", "-", "12,000.75", "-"]


def test_explanation_omits_an_unattributed_derived_column(result):
    assert [line.split()[0] for line in repr(result.explain(0)).splitlines()[-3:]] == ["a", "b", "c"]


@pytest.mark.parametrize("method_name", ["plot_cutoff", "plot_scores"])
def test_score_plots_describe_the_score_of_a_formula(result, method_name):
    figure = Figure()
    getattr(result, method_name)(figure.add_subplot(), subset=["a", "b", "total"])
    text = " ".join(" ".join(item.get_text() for item in figure.findobj(Text)).split())
    assert "For a formula, the score is the distance from the value that it implies" in text
    assert "subject" not in text
