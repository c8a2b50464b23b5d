"""A model with and without the excluded cases, compared with direct statsmodels fits."""

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import o3plot
from o3plot import InputError

from ..support import get_data_path
from ..support.regression import make_survey, make_trial, make_trial_decisions, screen_variables


@pytest.fixture
def survey():
    return make_survey()


@pytest.fixture
def trial():
    return make_trial()


@pytest.mark.parametrize(
    "formula",
    [
        "stack.loss ~ Air.Flow + Water.Temp + Acid.Conc.",
        "`stack.loss` ~ Q('Air.Flow') + Water.Temp+Acid.Conc.",
    ],
)
def test_stackloss_matches_the_published_estimates(formula):
    refit = o3plot.detect(get_data_path("stackloss"), o3plot.CooksDistance("stack.loss", "4/n")).refit(
        formula, "together"
    )
    assert refit.coefficients.loc["Air.Flow", ["estimate_all", "estimate_without"]].tolist() == pytest.approx(
        [0.715640, 0.889108], abs=1e-6
    )
    assert refit.residuals.loc[20, ["studentised_all", "cooks_all"]].tolist() == pytest.approx(
        [-3.330493, 0.692000], abs=1e-6
    )
    assert refit.fits.n.tolist() == [21, 20]
    assert refit.coefficients.change["Water.Temp"] == ""
    assert "0.8891" in str(refit)


def test_ols_with_categories_and_missing_values_matches_statsmodels(survey):
    refit = o3plot.detect(survey, "mahalanobis").refit(
        "y ~ x * group + np.exp(hours worked)", ["p0", "p1", "p5"]
    )
    complete_cases = survey.rename(columns={"hours worked": "hours"}).dropna().astype({"group": object})
    for fit, data in [("all", complete_cases), ("without", complete_cases.drop(["p0", "p5"]))]:
        direct_fit = smf.ols("y ~ x * group + np.exp(hours)", data).fit()
        coefficients = refit.coefficients.rename(index=lambda term: term.replace(" worked", ""))
        actual = coefficients.loc[direct_fit.params.index]
        expected = np.column_stack(
            [direct_fit.params, direct_fit.bse, direct_fit.conf_int(), direct_fit.pvalues]
        )
        np.testing.assert_allclose(
            actual[[f"{field}_{fit}" for field in ("estimate", "se", "low", "high", "p")]], expected
        )
        assert refit.fits.loc[fit, ["n", "r_squared"]].tolist() == pytest.approx(
            [len(data), direct_fit.rsquared]
        )
        np.testing.assert_allclose(
            refit.residuals[f"studentised_{fit}"].dropna(),
            direct_fit.get_influence().resid_studentized_external,
        )


def test_the_rules_differ_and_one_must_be_chosen(survey):
    result = o3plot.detect(survey, "mahalanobis")
    assert "p1" in result.excluded("anywhere").index
    assert result.excluded("together").index.tolist() == ["p0"]
    assert "cut-off 16.27" in result.excluded("together").reason["p0"]
    assert "significance lost" in result.refit("y ~ x", "anywhere").coefficients.change["x"]
    for exclude in (None, "all"):
        with pytest.raises(InputError, match=r"together.*anywhere"):
            result.refit("y ~ x", exclude)


def test_a_category_that_loses_all_its_cases_is_not_estimated(survey):
    survey.loc["p0", "group"] = "z"
    refit = o3plot.detect(survey, "mahalanobis").refit("y ~ x + group", ["p0"])
    assert (
        refit.coefficients.estimate_without.isna().tolist()
        == (refit.coefficients.index == "group[T.z]").tolist()
    )
    assert refit.coefficients.change["group[T.z]"] == "no estimate"
    assert len(refit.plot().axes) == 4


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ grup", "Did you mean 'group'"),
        ("y + x", "must be text such as"),
        ("group ~ x", "one numeric column"),
        ("y ~ log(x)", r"log\(x\)|undefined"),
        ("y ~ x +", "cannot be used"),
        ("y ~ x + (1 | group)", r"random effect \(1 \| group\)"),
    ],
)
def test_an_invalid_formula_raises_input_error(survey, formula, message):
    with pytest.raises(InputError, match=message):
        o3plot.detect(survey).refit(formula, [])


def test_methods_may_be_called_in_a_formula(survey):
    refit = o3plot.detect(survey).refit("y ~ I(x - x.mean())", [])
    assert refit.coefficients.index.tolist() == ["Intercept", "I(x - x.mean())"]
    assert refit.coefficients.estimate_all["Intercept"] == pytest.approx(
        survey.dropna(subset=["x", "y"]).y.mean()
    )


def assert_same_terms(refit, fit, direct_fit, terms=slice(None)):
    expected = np.column_stack(
        [direct_fit.params, direct_fit.bse, direct_fit.conf_int(), direct_fit.pvalues]
    )[terms]
    actual = refit.coefficients[[f"{field}_{fit}" for field in ("estimate", "se", "low", "high", "p")]]
    np.testing.assert_allclose(actual, expected, rtol=1e-3)


@pytest.mark.parametrize(
    ("response", "family", "make_model", "keyword"),
    [("died", None, smf.logit, "odds ratio"), ("visits", "poisson", smf.poisson, "rate ratio")],
)
def test_logistic_and_poisson_fits_match_statsmodels(trial, response, family, make_model, keyword):
    formula = f"{response} ~ age + dose"
    trial.loc[9, "age"] = np.nan
    refit = screen_variables(trial).refit(formula, [4], family)
    for fit, data in [("all", trial), ("without", trial.drop(4))]:
        direct_fit = make_model(formula, data).fit(disp=0)
        assert_same_terms(refit, fit, direct_fit)
        np.testing.assert_allclose(refit.coefficients[f"ratio_{fit}"], np.exp(direct_fit.params), rtol=1e-6)
        cooks = refit.models[fit].get_influence().cooks_distance[0]
        np.testing.assert_allclose(refit.residuals[f"cooks_{fit}"].dropna(), cooks, rtol=1e-3)
    assert refit.fits.n.tolist() == [159, 158] and keyword in str(refit)
    assert refit.plot().axes[1].get_ylabel() == "Cook's distance"


@pytest.mark.parametrize(("no", "yes"), [(1, 2), ("no", "yes"), (False, True)])
def test_any_two_values_are_a_logistic_response(trial, no, yes):
    refit = screen_variables(trial.assign(died=np.where(trial.died, yes, no))).refit("died ~ dose", [])
    assert_same_terms(refit, "without", smf.logit("died ~ dose", trial).fit(disp=0))


@pytest.mark.parametrize(("response", "family"), [("score", None), ("died", None), ("visits", "poisson")])
def test_a_fit_does_not_depend_on_units(trial, response, family):
    trial = trial.assign(
        gdp=np.exp(trial.age / 20), pop=np.exp(trial.dose / 4), year=np.arange(160) % 30 - 15.0
    )
    large = trial.assign(gdp=trial.gdp * 1e11, pop=trial["pop"] * 1e7, year=trial.year + 2005)
    for terms, last_term, unit in [
        ("gdp * pop", "gdp:pop", 1e18),
        ("year + I(year**2) + I(year**3)", "I(year ** 3)", 1),
    ]:
        baseline, rescaled = (
            screen_variables(data).refit(f"{response} ~ {terms}", [4], family) for data in (trial, large)
        )
        for fit in ("all", "without"):
            columns = [f"{field}_{fit}" for field in ("estimate", "se", "p")]
            actual = rescaled.coefficients.loc[last_term, columns].astype(float) * [unit, unit, 1]
            np.testing.assert_allclose(
                actual, baseline.coefficients.loc[last_term, columns].astype(float), rtol=1e-4
            )
            assert rescaled.models[fit].df_resid == rescaled.fits.n[fit] - 4


@pytest.mark.parametrize(
    ("model", "terms", "keyword"),
    [
        (
            lambda data: smf.phreg("days ~ age + dose", data, status=data.died).fit(),
            ["age", "dose"],
            "hazard ratio",
        ),
        (
            lambda data: smf.mixedlm("score ~ dose", data, groups=data.site).fit(),
            ["Intercept", "dose"],
            "MixedLM",
        ),
        (
            lambda data: smf.glm("visits ~ dose", data, family=sm.families.Poisson(), exposure=data.age).fit(
                cov_type="HC0"
            ),
            ["Intercept", "dose"],
            "rate ratio",
        ),
        (lambda data: smf.wls("score ~ dose", data, weights=data.age).fit(), ["Intercept", "dose"], "WLS"),
        (lambda data: sm.Logit(data.died, data[["dose"]]).fit(disp=0), ["dose"], "odds ratio"),
        (lambda data: sm.OLS(data.score.to_numpy(), data.dose.to_numpy()).fit(), ["x1"], "estimate"),
    ],
)
def test_a_function_fits_any_model(trial, model, terms, keyword):
    trial.index += 100
    refit = screen_variables(trial).refit(model, [104])
    assert refit.coefficients.index.tolist() == terms
    assert_same_terms(refit, "all", model(trial), slice(len(terms)))
    assert_same_terms(refit, "without", model(trial.drop(104)), slice(len(terms)))
    assert refit.fits.n.tolist() == [160, 159]
    assert keyword in str(refit)
    assert len(refit.plot().axes) == 1


@pytest.mark.parametrize(
    ("model", "family", "message"),
    [
        ("I(dose > 0) ~ dose", None, r"from dose \(separation.*All cases"),
        ("died ~ age + rare", None, r"from rare \(separation.*Without"),
        ("visits ~ age + idle", "poisson", "perfectly from idle"),
        (
            lambda data: smf.glm("died ~ rare", data, family=sm.families.Binomial()).fit(),
            None,
            "from rare.*Without",
        ),
        (
            lambda data: smf.phreg("days ~ dose + I(1 - died)", data, status=data.died).fit(),
            None,
            "no finite estimates",
        ),
        (lambda data: sm.OLS(data.score.shift(), data.dose).fit(), None, "missing values"),
        ("visits ~ dose", "logistic", "two values, but visits has"),
        ("score ~ dose", "poisson", "needs counts"),
        ("died ~ dose", "logit", "Did you mean 'logistic'"),
        (lambda data: smf.ols("score ~ dose", data), None, r"end in \.fit"),
        (lambda data: smf.ols("score ~ dose", data).fit(), "linear", "goes with a formula"),
        (
            lambda data: smf.logit("died ~ dose", data).fit(disp=0, maxiter=1, warn_convergence=False),
            None,
            "not converge",
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:Maximum Likelihood optimization failed")
def test_a_failed_fit_raises_input_error_with_its_cause(trial, model, family, message):
    trial["rare"] = trial.index.isin([4, *trial.index[trial.died == 1][:3]]).astype(int)
    trial["idle"] = trial.index.isin(trial.index[trial.visits == 0][:3]).astype(int)
    with pytest.raises(InputError, match=message):
        screen_variables(trial).refit(model, [4], family)


@pytest.mark.parametrize(
    "model", ["score ~ dose + age", lambda data: smf.ols("score ~ dose + age", data).fit()]
)
def test_after_decisions_the_fits_use_the_recorded_and_the_cleaned_data(trial, model):
    trial.loc[7, "age"] = np.nan
    cleaned = trial.drop(20)
    cleaned.loc[4, "dose"] = 0.9
    cleaned.loc[7, "age"] = 50
    cleaned.loc[8, "age"] = np.nan
    decisions = make_trial_decisions(trial)
    refit = o3plot.detect(trial, "mahalanobis", max_size=1, decisions=decisions).refit(model, [30])
    assert_same_terms(refit, "all", smf.ols("score ~ dose + age", trial).fit())
    assert_same_terms(refit, "without", smf.ols("score ~ dose + age", cleaned.drop(30)).fit())
    assert refit.residuals.row[refit.residuals.excluded].tolist() == [4, 7, 8, 20, 30]


@pytest.mark.parametrize("has_decisions", [False, True])
def test_new_cases_may_lack_a_column_of_their_reference(trial, has_decisions):
    reference = trial[60:]
    new = trial[:60].drop(columns="days")
    result = o3plot.detect(new, reference=reference)
    if has_decisions:
        decisions = result.queries
        decisions.loc[decisions.variable == "days", "decision"] = "keep"
        decisions.loc[(decisions.case == 4) & (decisions.variable == "dose"), "decision"] = "exclude"
        result = o3plot.detect(new, reference=reference, decisions=decisions)
    for model in ("score ~ dose", lambda data: smf.ols("score ~ dose", data).fit()):
        refit = result.refit(model, None if has_decisions else [4])
        assert_same_terms(refit, "all", smf.ols("score ~ dose", new).fit())
        assert_same_terms(refit, "without", smf.ols("score ~ dose", new.drop(4)).fit())
    with pytest.raises(InputError, match="Unknown column 'days'"):
        result.refit("score ~ days", [])


def test_text_in_a_numeric_predictor_is_missing(trial):
    with_text = trial.assign(age=trial.age.round(1).astype(str).mask(trial.index == 6, "unknown"))
    refit = o3plot.detect(with_text, "mahalanobis", variables=["dose"]).refit("score ~ age", [])
    assert_same_terms(refit, "all", smf.ols("score ~ age", trial.round({"age": 1}).drop(6)).fit())
