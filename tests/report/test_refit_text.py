"""The sentences of a refit, and of the methods paragraph that reports its exclusions."""

import numpy as np
import pytest
import statsmodels.formula.api as smf

import o3plot

from ..support.regression import make_survey, make_trial, make_trial_decisions, screen_variables


@pytest.fixture
def survey():
    return make_survey()


@pytest.fixture
def trial():
    return make_trial()


def test_collinear_terms_are_not_attributed_to_the_exclusion(survey):
    text = str(o3plot.detect(survey, "mahalanobis").refit("y ~ x + I(2 * x)", ["p9"]))
    assert "do not determine x and I(2 * x) in either fit" in text and "Without them" not in text


def test_the_report_names_the_family_and_an_empty_exclusion(survey):
    result = o3plot.detect(survey.assign(passed=(survey.y > survey.y.median()).astype(int)), "mahalanobis")
    assert "logistic model of the odds that passed = 1" in str(result.refit("passed ~ x", ["p0"]))
    assert "r_squared" in result.refit("passed ~ x", ["p0"], family="linear").fits
    assert "linear model" not in str(result.refit("y ~ x", ["p0"]))
    assert "nothing to exclude" in str(result.refit("y ~ x", []))
    assert "No term changes" not in str(result.refit("y ~ x", []))
    assert len(result.refit("y ~ I((x > 1) | (x < -1))", []).coefficients) == 2


def test_the_paragraph_states_the_data_methods_flags_and_exclusions(survey):
    result = o3plot.detect(survey, ["mahalanobis", "bacon"])
    text = result.methods_paragraph("together")
    expected_phrases = [
        "120 cases on 3 variables",
        "alpha = 0.001; Mahalanobis, 1936",
        "Billor et al., 2000",
        "7 subsets of 1 to 3",
        "1 case had missing values",
        f"flagged {len(result.cases)} of 120",
        "excluded the one case",
        "left 119",
        "Unwin, A. (2019)",
    ]
    assert [phrase for phrase in expected_phrases if phrase not in text] == []


def test_the_heading_counts_excluded_cases_that_are_incomplete(survey):
    refit = o3plot.detect(survey, "mahalanobis").refit(
        "y ~ x * group + np.exp(hours worked)", ["p0", "p1", "p5"]
    )
    assert "2 cases chosen by name. 1 more is incomplete on the model" in str(refit)


@pytest.mark.parametrize(("no", "yes"), [(1, 2), ("no", "yes"), (False, True)])
def test_the_heading_names_the_event_of_a_logistic_model(trial, no, yes):
    refit = screen_variables(trial.assign(died=np.where(trial.died, yes, no))).refit("died ~ dose", [])
    assert f"odds that died = {yes}." in str(refit)


def test_the_heading_counts_the_cases_excluded_from_a_function(trial):
    refit = screen_variables(trial).refit(
        lambda data: smf.wls("score ~ dose", data, weights=data.age).fit(), [4]
    )
    assert "with and without 1 case" in str(refit)


@pytest.mark.parametrize(
    "model", ["score ~ dose + age", lambda data: smf.ols("score ~ dose + age", data).fit()]
)
def test_the_heading_and_the_legend_name_an_exclusion_after_decisions(trial, model):
    trial.loc[7, "age"] = np.nan
    result = o3plot.detect(trial, "mahalanobis", max_size=1, decisions=make_trial_decisions(trial))
    refit = result.refit(model, [30])
    assert "as recorded and as cleaned without 1 case, which differ in 5 cases" in str(refit)
    assert refit.plot().subfigs[0].legends[0].get_texts()[1].get_text() == "Cleaned, without 1 case"
