"""The expected values and z-scores of an explanation."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import o3plot
from o3plot.attribution.explainer import get_explainers

from ..support import get_data_path, make_gaussian


def test_expected_values_match_a_regression_on_the_inliers():
    frame = pd.DataFrame(make_gaussian(2000, 3) * 0.4 + make_gaussian(2000, 1, seed=1), columns=list("abc"))
    inliers = frame[60:].copy()
    frame.loc[:59, "a"] += 30
    values = o3plot.detect(frame, "mcd").explain(0).values
    fit = sm.OLS(inliers.a, sm.add_constant(inliers[["b", "c"]])).fit()
    expected = fit.params @ [1, *frame.loc[0, ["b", "c"]]]
    assert values.expected["a"] == pytest.approx(expected, abs=0.03)
    assert values.z_given_rest["a"] == pytest.approx((frame.a[0] - expected) / fit.resid.std(), rel=0.03)
    assert values.z["a"] == pytest.approx((frame.a[0] - inliers.a.mean()) / inliers.a.std(), rel=0.03)
    # The gross error in a does not inflate the residuals of the other variables.
    assert values.z_given_rest[["b", "c"]].abs().max() < 3


def test_a_case_off_a_curve_is_predicted_from_its_neighbors():
    a = np.linspace(-2, 2, 500)
    frame = pd.DataFrame({"a": a, "b": a**2 + 0.1 * make_gaussian(500, 1)[:, 0]})
    frame.loc[250, "b"] = 3
    case = o3plot.detect(frame).cases.loc[250]
    assert (case.variable, case.expected) == ("b", pytest.approx(0, abs=0.15))


@pytest.mark.parametrize("seed", range(3))
def test_explanations_use_the_same_fit_as_the_flags(seed):
    x = make_gaussian(300, 3, seed) + make_gaussian(300, 1, seed + 1)
    x[:, 1] = np.exp(x[:, 1])
    x[:, 2] = x[:, 2].round()
    x[0, 0] = 25
    x[5:20, 0] = np.nan
    result = o3plot.detect(x)
    flags = result.to_frame().query("row == 0")
    assert len(flags) == 4
    for variables, score in zip(flags.variables, flags.score):
        model = get_explainers(result._screening)[0].get_stratum_model(0, variables)
        z = model.standardize(np.array([0]), variables)
        (squared_distance,) = model.fit(variables).compute_squared_distances(z)
        assert squared_distance == pytest.approx(score**2, rel=1e-6)


def test_an_expected_value_can_lie_outside_the_inlier_range():
    result = o3plot.detect(get_data_path("oxboys_wide"))
    assert result.cases.expected[10] == pytest.approx(130, abs=1)


@pytest.mark.parametrize("seed", range(3))
def test_the_expected_value_of_a_wrong_total_is_the_sum_of_its_terms(seed):
    rng = np.random.default_rng(seed)
    size = np.exp(8 + rng.normal(size=300))
    frame = pd.DataFrame({"valid": (size * rng.uniform(0.9, 1.1, 300)).round(), "void": rng.poisson(40, 300)})
    true_totals = frame.valid + frame.void
    frame["total"] = true_totals
    frame.loc[7, "total"] *= 10
    result = o3plot.detect(frame)
    assert (result.cases.variable[7], result.cases.expected[7]) == (
        "total",
        pytest.approx(true_totals[7], abs=1),
    )
    frame.loc[7, "total"] = result.cases.expected[7]
    assert 7 not in o3plot.detect(frame).cases.index
