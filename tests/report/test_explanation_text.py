"""The sentences of an explanation."""

import re

import numpy as np
import pandas as pd
import pytest

import o3plot

from ..support import BUILT_IN_DETECTORS, get_data_path, make_gaussian


def find_variable_names(sentence, pattern=r"\b([a-e])(?= is| \()"):
    return set(re.findall(pattern, sentence))


@pytest.mark.parametrize("detector", ["robust", "hdoutliers", "mahalanobis", "mcd"])
@pytest.mark.parametrize(("row", "planted"), [(10, "e"), (50, "ab"), (90, "cd"), (130, "abcd")])
def test_planted_variables_are_named_and_no_others(detector, row, planted):
    explanation = o3plot.detect(get_data_path("planted"), detector).explain(row)
    assert set() < find_variable_names(explanation.sentences[0]) <= set(planted)
    assert explanation.sentences[0] in str(explanation)


def test_clustered_outliers_do_not_mask_their_extreme_values():
    explanation = o3plot.detect(get_data_path("hbk"), "mcd").explain(0)
    assert "far above the usual range" in explanation.sentences[0]
    assert find_variable_names(" ".join(explanation.sentences[:2]), r"\b(X\d|Y)\b") == {"X1", "X2", "X3", "Y"}
    assert explanation.values.z.min() > 5


def test_two_variables_that_disagree_are_both_named_unless_a_third_decides(table_t):
    (sentence, _) = o3plot.detect(table_t, "mahalanobis").explain(4).sentences
    assert re.match(
        r"a \(5\) and b \(25\) disagree, and nothing shows which.* a at about 2[45].* b at about [45]",
        sentence,
    )
    result = o3plot.detect(table_t.assign(c=table_t.a + make_gaussian(30, 1)[:, 0]), "mahalanobis")
    assert result.explain(4).sentences[0].startswith("b is too high for its")
    assert result.cases.expected[4] == pytest.approx(5, abs=1.5)


def test_a_total_derived_from_a_wrong_value_is_not_a_predictor(table_t):
    result = o3plot.detect(table_t.assign(total=table_t.a + table_t.b), "mahalanobis", max_size=2)
    assert "disagree" in result.explain(4).sentences[0]
    assert abs(result.cases.expected[4] - result.cases.value[4]) > 9


def test_a_wrong_total_is_explained_on_the_raw_scale():
    frame = pd.DataFrame(np.exp(0.7 * make_gaussian(500, 2)).round(2), columns=["a", "b"]).eval("c = a + b")
    frame.loc[0, "c"] += 0.3
    result = o3plot.detect(frame, variables=list(frame))
    assert find_variable_names(result.explain(0).sentences[0]) == {"a", "b", "c"}
    assert abs(result.cases.value[0] - result.cases.expected[0]) == pytest.approx(0.3, abs=0.01)


def test_an_explanation_uses_the_group_and_the_scale_of_the_detector():
    site = np.repeat(["low", "high"], 200)
    frame = pd.DataFrame(
        {"site": site, "mass": np.exp(0.3 * make_gaussian(400, 1)[:, 0]) * np.where(site == "low", 10, 300)}
    )
    frame.loc[3, "mass"] = 300
    explanation = o3plot.detect(frame, by="site", transform="log").explain(3)
    assert explanation.sentences[0].startswith("Among the cases with site = low, mass is 300, far above")
    assert explanation.values.loc["mass", ["z", "expected"]].tolist() == pytest.approx(
        [np.log(30) / 0.3, 10], rel=0.1
    )
    assert "log scale" in explanation.sentences[-1]


def test_flags_are_counted_per_method():
    result = o3plot.detect(o3plot.load_example(), ["mahalanobis", "mcd", "bacon"])
    counts = result.to_frame().query("case == 'Hawaii'").detector.value_counts()
    assert counts.nunique() > 1
    for text in (str(result.explain("Hawaii")), result.excluded("anywhere").reason["Hawaii"]):
        assert f"by MCD on {counts['mcd']} and by BACON on {counts['bacon']}" in text


def test_unflagged_untested_and_unselected_cases_are_distinguished(table_t):
    table_t.loc[7] = np.nan
    result = o3plot.detect(table_t, "mahalanobis")
    assert result.explain(9).minimal == []
    assert "not flagged on any of the 3 subsets" in result.explain(9).sentences[0]
    assert "not tested on any subset" in str(result.explain(7))
    assert "not in this selection" in str(result.select(size=1).explain(4))
    assert result.explain(7).plot().axes


@pytest.mark.parametrize(
    "detector",
    [*BUILT_IN_DETECTORS, lambda x: x[:, 0] == 5],
    ids=lambda item: getattr(item, "__name__", item),
)
def test_text_on_a_degenerate_table_has_no_nan_or_inf(table_t, detector):
    table_t = table_t.assign(
        total=table_t.a + table_t.b, rare=(table_t.a == 9).astype(int), huge=table_t.b * 1e200
    ).mask(table_t.a == 2)
    result = o3plot.detect(table_t, detector, max_size=3)
    for case in (1, 4, 8, 29):
        assert not re.search(r"\b(nan|inf|None)\b", str(result.explain(case)) + result.summary())


def test_a_wide_table_without_complete_cases_has_a_short_explanation():
    x = make_gaussian(100, 60)
    x[np.random.default_rng(1).random(x.shape) < 0.1] = np.nan
    x[3, 7] = 15
    explanation = o3plot.detect(x, max_size=1).explain(3)
    assert explanation.sentences[0].startswith("column 7 is 15, far above")
    assert explanation.values.z.notna().tolist() == (~np.isnan(x[3])).tolist()
    assert len(str(explanation).splitlines()) < 25


@pytest.mark.parametrize("seed", range(3))
def test_influence_can_be_attributed_to_the_response(seed):
    a, b, noise = make_gaussian(60, 3, seed).T
    frame = pd.DataFrame({"a": a, "b": b, "y": 50 + 3 * a + 0.2 * b + 0.1 * noise})
    row = a.argmax()
    expected = frame.y[row]
    frame.loc[row, "y"] *= 10
    result = o3plot.detect(frame, o3plot.CooksDistance("y"))
    case = result.cases.loc[row]
    assert (case.variable, case.expected) == ("y", pytest.approx(expected, abs=1.5))
    explanation = result.explain(case.name)
    assert explanation.sentences[0].startswith("y is")
    assert explanation.plot().axes and result.plot_cases().axes


@pytest.mark.parametrize("detector", ["mahalanobis", "hdoutliers"])
def test_the_only_value_that_differs_in_a_variable_gets_the_attribution(detector):
    x = np.column_stack([make_gaussian(400, 2), np.arange(400) == 7])
    x[7, 0] = 2.8
    sentences = o3plot.detect(x, detector).explain(7).sentences
    assert sentences[0].startswith("column 2 is 1, where the usual value is 0")
