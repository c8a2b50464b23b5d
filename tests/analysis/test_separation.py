"""Separation, ancillary parameters and constraints in `refit`, against linear programs and statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy.optimize import linprog
from statsmodels.base._penalized import PenalizedMixin
from statsmodels.base._penalties import L2
from statsmodels.discrete.conditional_models import ConditionalLogit, ConditionalPoisson
from statsmodels.discrete.truncated_model import HurdleCountModel, TruncatedLFPoisson
from statsmodels.miscmodels.ordinal_model import OrderedModel

import o3plot
from o3plot import InputError
from o3plot.analysis.likelihoods import _build_cox_cone
from o3plot.analysis.separation import Cone, build_bound_cone, find_separating_direction

# statsmodels warns of overflow and non-convergence as it fits separated data.
pytestmark = pytest.mark.filterwarnings("ignore:::statsmodels", "ignore:::scipy.optimize")
links = sm.families.links


def solve_primal_program(cone):
    """Konis's (2007) linear program, as an oracle."""
    inequalities, equalities = cone
    if not len(inequalities):
        return False
    zeros = [np.zeros(len(rows)) for rows in cone]
    solution = linprog(-inequalities.sum(axis=0), -inequalities, zeros[0], equalities, zeros[1], (-1, 1))
    return -solution.fun > 1e-6


def is_separated(cone):
    return find_separating_direction(cone) is not None


def test_the_dual_agrees_with_the_primal_program_in_any_units():
    outcomes = []
    for seed in range(300):
        rng = np.random.default_rng(seed)
        case_count = rng.integers(4, 40)
        x = np.column_stack([np.ones(case_count), rng.integers(-2, 3, (case_count, rng.integers(1, 6)))])
        y = rng.poisson(np.exp(x[:, 1] - 0.5))
        masks = (y == 0, (y > 0) & bool(seed % 2))
        outcomes.append(solve_primal_program(build_bound_cone(x, *masks)))
        transformed = (x + 2000 * (np.arange(x.shape[1]) > 0)) * 10.0 ** rng.integers(-9, 9, x.shape[1])
        for design in (x, transformed, np.hstack([x, x[:, -1:]])):
            assert is_separated(build_bound_cone(design, *masks)) == outcomes[-1], seed
    assert 50 < sum(outcomes) < 250


def test_the_reduced_cox_cone_agrees_with_all_risk_set_pairs():
    outcomes = []
    for seed in range(200):
        rng = np.random.default_rng(seed)
        x = rng.integers(0, 3, (10, 2)).astype(float)
        times = rng.integers(1, 9, 10).astype(float)
        entry = np.maximum(times - rng.integers(1, 5, 10), 0) * (seed % 2)
        status = np.append([1, 1], rng.random(8) < 0.3)
        strata = np.arange(10) % 2 * (seed % 3 > 0)
        at_risk = (entry <= times[:, None]) & (times >= times[:, None]) & (strata == strata[:, None])
        pairs = (x[:, None] - x)[at_risk & (status[:, None] == 1)]
        outcomes.append(solve_primal_program(Cone(pairs, pairs[:0])))
        assert is_separated(_build_cox_cone(sm.PHReg(times, x, status, entry, strata))) == outcomes[-1], seed
    assert 20 < sum(outcomes) < 180


@pytest.mark.parametrize("gross_error", [1, 1e6, 1e12])
def test_one_overlapping_pair_is_not_separation(gross_error):
    x = np.column_stack([np.ones(20_000), np.linspace(-1, 1, 20_000)])
    y = x[:, 1] > 0
    x[-1, 1] = gross_error
    assert is_separated(build_bound_cone(x, ~y, y))
    y[[9_999, 10_000]] = [True, False]
    assert not is_separated(build_bound_cone(x, ~y, y))


@pytest.fixture(scope="module")
def result():
    """Where `rare` is 1, every response is at its lower bound. `common` is unrelated to them."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=300), "group": np.arange(300) // 10})
    table["rare"] = (table.index % 25 == 0).astype(float)
    table["common"] = rng.integers(0, 2, 300).astype(float)
    table["time"] = rng.exponential(size=300)
    table["event"] = (rng.logistic(size=300) < table.x) * (1 - table.rare)
    table["visits"] = rng.negative_binomial(2, 0.35, 300) * (rng.random(300) < 0.8) * (1 - table.rare)
    table["grade"] = np.digitize(table.x + rng.logistic(size=300), [-1, 0, 1]) * (1 - table.rare)
    return o3plot.detect(table, "mahalanobis", variables=["x"])


def get_design(table, term):
    return sm.add_constant(table[["x", term]])


def make_glm(table, term, link=None):
    return sm.GLM(table.event, get_design(table, term), sm.families.Binomial(link))


FITTERS = {
    "sandwich": lambda data, term: make_glm(data, term).fit(cov_type="HC0"),
    "cluster": lambda data, term: make_glm(data, term).fit(
        cov_type="cluster", cov_kwds={"groups": data.group}
    ),
    "glm_bfgs": lambda data, term: make_glm(data, term).fit(method="bfgs"),
    "cloglog": lambda data, term: make_glm(data, term, links.CLogLog()).fit(),
    "glm_probit": lambda data, term: make_glm(data, term, links.Probit()).fit(),
    "constrained": lambda data, term: make_glm(data, term).fit_constrained("x = 1"),
    "probit": lambda data, term: sm.Probit(data.event, get_design(data, term)).fit(method="bfgs", disp=0),
    "logit_bfgs": lambda data, term: sm.Logit(data.event, get_design(data, term)).fit(method="bfgs", disp=0),
    "partial_l1": lambda data, term: sm.Logit(data.event, get_design(data, term)).fit_regularized(
        alpha=[0, 1, 0], disp=0
    ),
    "gee": lambda data, term: smf.gee(
        f"event ~ x + {term}", "group", data, family=sm.families.Binomial()
    ).fit(),
    "poisson": lambda data, term: sm.Poisson(data.visits, get_design(data, term)).fit(method="bfgs", disp=0),
    "glm_negbin": lambda data, term: sm.GLM(
        data.visits, get_design(data, term), sm.families.NegativeBinomial(alpha=1)
    ).fit(),
    "negbin": lambda data, term: sm.NegativeBinomial(data.visits, get_design(data, term)).fit(disp=0),
    "inflated": lambda data, term: sm.ZeroInflatedPoisson(data.visits, get_design(data, term)).fit(disp=0),
    "hurdle": lambda data, term: HurdleCountModel(
        data.visits + data.rare * (1 + data.group % 3), get_design(data, term)
    ).fit(disp=0),
    "truncated": lambda data, term: TruncatedLFPoisson(data.visits + 1, get_design(data, term)).fit(disp=0),
    "ordinal": lambda data, term: OrderedModel(data.grade, data[["x", term]]).fit(method="bfgs", disp=0),
    "ordinal_gee": lambda data, term: smf.ordinal_gee(f"grade ~ 0 + x + {term}", "group", data).fit(),
    "nominal_gee": lambda data, term: smf.nominal_gee(f"event ~ x + {term}", "group", data).fit(),
    "conditional": lambda data, term: ConditionalLogit(
        data.event, data[["x", term]], groups=data.group // 2
    ).fit(),
    "conditional_poisson": lambda data, term: ConditionalPoisson(
        data.visits, data[["x", term]], groups=data.group
    ).fit(),
    "cox": lambda data, term: smf.phreg(f"time ~ x + {term}", data, status=data.event).fit(method="bfgs"),
    "gam": lambda data, term: sm.gam.GLMGam(
        data.event,
        get_design(data, term),
        sm.gam.BSplines(data[["time"]], [5], [3]),
        1.0,
        sm.families.Binomial(),
    ).fit(),
}


@pytest.mark.parametrize("name", FITTERS)
def test_separated_data_raise_and_overlapping_data_are_fitted(result, name):
    with pytest.raises(InputError, match=r"perfectly from (rare\S*|zm_x2) \(separation"):
        result.refit(lambda table: FITTERS[name](table, "rare"), [1])
    refit = result.refit(lambda table: FITTERS[name](table, "common"), [1])
    expected = refit.models["without"]
    estimates = refit.coefficients.estimate_without
    names = getattr(expected.params, "index", expected.model.exog_names)
    np.testing.assert_allclose(estimates, pd.Series(np.asarray(expected.params), names)[estimates.index])
    assert refit.fits.n.tolist() == [300, 299]


def test_a_singular_hessian_is_an_input_error(result):
    with pytest.raises(InputError, match=r"Singular matrix.*separation.*All cases"):
        result.refit(lambda data: HurdleCountModel(data.visits, get_design(data, "rare")).fit(disp=0), [1])


class RidgeLogit(PenalizedMixin, sm.Logit):
    pass


class FirthLogit(sm.Logit):
    def loglike(self, params):
        return super().loglike(params) + np.linalg.slogdet(-self.hessian(params))[1] / 2


@pytest.mark.parametrize(
    "fit_model",
    [
        lambda data: sm.Logit(data.event, get_design(data, "rare")).fit_regularized(alpha=1, disp=0),
        lambda data: RidgeLogit(data.event, get_design(data, "rare"), penal=L2(), pen_weight=1).fit(disp=0),
        lambda data: FirthLogit(data.event, get_design(data, "rare")).fit(method="nm", maxiter=2000, disp=0),
        lambda data: make_glm(data, "rare").fit_constrained("rare = -2"),
        lambda data: make_glm(data, "rare").fit_constrained("rare + x = 0"),
        lambda data: sm.Poisson(data.visits, get_design(data, "rare")).fit_constrained("rare = -2", disp=0),
        lambda data: sm.GEE(
            data.event,
            get_design(data, "rare"),
            data.group,
            family=sm.families.Binomial(),
            constraint=(np.array([[0.0, 0, 1]]), np.array([-2.0])),
        ).fit(),
    ],
)
def test_a_penalty_or_constraint_keeps_separated_estimates_finite(result, fit_model):
    refit = result.refit(fit_model, [1])
    np.testing.assert_allclose(refit.coefficients.estimate_all, fit_model(result.cleaned()).params)
    assert -6 < refit.coefficients.estimate_all.iloc[-1] < 0


def test_a_fixed_coefficient_has_no_test(result):
    refit = result.refit(lambda table: make_glm(table, "common").fit_constrained("x = 1"), [1])
    assert refit.coefficients.p_all.isna().tolist() == [False, True, False]
    assert "fixed" in str(refit) and "<.001" not in str(refit)
    assert refit.plot().axes[0].get_yticklabels()[1].get_text() == "x\n(fixed)"
    with pytest.raises(InputError, match="did not converge"):
        result.refit(lambda table: make_glm(table, "common").fit_constrained("x = 1", maxiter=1), [1])


def test_ancillary_parameters_are_values_without_ratio_or_test(result):
    refit = result.refit(lambda table: FITTERS["negbin"](table, "common"), [1])
    alpha = refit.models["all"].params["alpha"]
    assert refit.coefficients.index.tolist() == ["const", "x", "common"]
    assert refit.fits.loc["all", "dispersion alpha"] == alpha
    assert f"dispersion alpha {alpha:.4g} " in " ".join(str(refit).split())

    refit = result.refit(lambda table: FITTERS["ordinal"](table, "common"), [1])
    first, *log_increments = refit.models["all"].params.iloc[2:]
    assert refit.coefficients.index.tolist() == ["x", "common"]
    np.testing.assert_allclose(refit.fits.iloc[0, 1:], np.cumsum([first, *np.exp(log_increments)]))

    refit = result.refit(lambda table: FITTERS["ordinal_gee"](table, "common"), [1])
    assert refit.coefficients.index.tolist() == ["x", "common"]
    assert "ratio" not in str(result.refit(lambda table: FITTERS["inflated"](table, "common"), [1]))
