"""Fit a model with statsmodels, and return it in one form for every kind of model."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._utils.formatting import format_count
from ..errors import InputError, import_optional
from ..stats.relations import find_dependent_columns
from .likelihoods import check_fitted_separation, get_constraints, is_instance
from .separation import build_bound_cone, check_separation

SIGNIFICANCE_LEVEL = 0.05
# Family -> the name of exp(estimate), if the model is reported that way
RATIO_NAME_BY_FAMILY = {"linear": "", "logistic": "odds ratio", "poisson": "rate ratio"}
_RATIO_NAME_BY_CLASS = {
    "PHReg": "hazard ratio",
    "Logit": "odds ratio",
    "Poisson": "rate ratio",
    "NegativeBinomial": "rate ratio",
}
_MAX_CONDITION_NUMBER = 1e8  # of a design matrix; beyond it, half the digits are lost


class ModelFit(NamedTuple):
    """One fit of a model."""

    result: Any  # the statsmodels result
    terms: pd.DataFrame  # one row per identifiable coefficient
    statistics: dict[str, float]  # of the whole fit, such as n and R²
    diagnostics: pd.DataFrame  # one row per case
    ratio_name: str  # the name of exp(estimate), if the model is reported that way


def fit_design(y: pd.Series, x: pd.DataFrame, family: str) -> ModelFit:
    """Fit a model of `family` to the response `y` and the design matrix `x`.

    Unidentifiable coefficients, such as that of a category whose cases are all excluded, are omitted. They
    are not reported as 0.
    """
    y = y.sort_index()
    x = x.sort_index()
    dependencies = find_dependent_columns(x.to_numpy()) if len(x) else {}
    independent_x = x.drop(columns=x.columns[list(dependencies)])
    if len(x) < independent_x.shape[1] + 2:
        raise InputError(f"Too few cases: {len(x)} remain for {format_count(x.shape[1], 'coefficient')}.")
    if independent_x.empty:
        raise InputError("The model has no term to estimate.")
    divisors = _choose_column_divisors(independent_x)
    names = [name if divisor == 1 else f"{name} / {divisor:.0e}" for name, divisor in divisors.items()]
    scaled_x = (independent_x / divisors).set_axis(names, axis=1)
    with np.errstate(all="ignore"):  # A case with leverage 1 has no studentized residual.
        if family == "linear":
            result, statistics, diagnostics = _fit_ols(y, scaled_x)
        else:
            result, statistics, diagnostics = _fit_glm(y, scaled_x, family)
        terms = _build_terms_frame(result).set_axis(independent_x.columns)
    for field in ("estimate", "se", "low", "high"):
        terms[field] /= divisors
    # A column on which a dropped column depends is unidentifiable too.
    aliased_terms = x.columns[[index for slopes in dependencies.values() for index in slopes]]
    statistics = {"n": len(y), **statistics}
    return ModelFit(result, terms.drop(aliased_terms), statistics, diagnostics, RATIO_NAME_BY_FAMILY[family])


def fit_function(function: Callable[[pd.DataFrame], Any], frame: pd.DataFrame) -> ModelFit:
    """Fit the user's model, as `function(frame)`. It gets no diagnostics, since residuals differ by model."""
    try:
        result = function(frame.copy())
    except np.linalg.LinAlgError as error:
        raise InputError(
            f"The model could not be fitted ({error}). Look for collinear terms, and for terms that predict "
            "some cases perfectly (separation)."
        ) from error
    if not all(hasattr(result, name) for name in ("params", "bse", "pvalues", "conf_int", "model")):
        raise InputError(
            "The function must return a fitted statsmodels result, with standard errors; got "
            f"{type(result).__name__}. Does it end in .fit()?"
        )
    if np.ndim(result.params) != 1:
        raise InputError("The model has several equations, but refit compares one list of coefficients.")
    model = result.model
    terms = _build_terms_frame(result)
    check_fitted_separation(result, list(terms.index))
    if not _has_converged(result):
        raise InputError("The model did not converge. Try more iterations, another optimiser or fewer terms.")
    is_fixed = _find_fixed_parameters(result)
    is_coefficient, ancillary = _split_parameters(result, terms)
    if not np.isfinite(terms.loc[is_coefficient & ~is_fixed, ["estimate", "se"]]).all(axis=None):
        raise InputError(
            "The model has no finite estimates: it did not converge, or was given missing values. "
            'Try another optimiser, as in .fit(method="bfgs"), or drop the incomplete cases.'
        )
    terms.loc[is_fixed, ["se", "low", "high", "p"]] = np.nan
    # Ordinal and nominal GEE expand `endog` to several rows per case.
    statistics: dict[str, float] = {"n": len(getattr(model, "endog_orig", model.endog))}
    if hasattr(model, "status"):  # Cox's model
        statistics["events"] = int(model.status.sum())
    statistics |= ancillary
    return ModelFit(result, terms[is_coefficient], statistics, pd.DataFrame(), _get_ratio_name(model))


def _has_converged(result: Any) -> bool:
    """Return whether the optimizer converged. A result that does not report it counts as converged."""
    # `fit_constrained` optimizes a reparametrized model, and only that inner result reports convergence.
    result = getattr(result, "results_constrained", result)
    optimizer_output = getattr(result, "mle_retvals", None) or {}
    return bool(np.all(getattr(result, "converged", optimizer_output.get("converged", True))))


def _find_fixed_parameters(result: Any) -> np.ndarray:
    """Return the mask of the parameters that constraints determine. They have no sampling distribution."""
    constraints = get_constraints(result)
    return np.isclose(np.diag(np.linalg.pinv(constraints) @ constraints), 1, rtol=0, atol=1e-13)


def _split_parameters(result: Any, terms: pd.DataFrame) -> tuple[np.ndarray, dict[str, float]]:
    """Return the mask of the regression coefficients, and the ancillary parameters to report by value.

    An ancillary parameter is no effect: it has no ratio, and a Wald test against 0 does not apply to it.
    """
    model = result.model
    estimates = terms["estimate"]
    is_coefficient = np.ones(len(terms), bool)
    ancillary: dict[str, float] = {}
    if hasattr(result, "fe_params"):  # A mixed model's variances follow, on a scale of their own.
        is_coefficient[len(result.fe_params) :] = False
    elif is_instance(model, "OrderedModel"):  # It stores the logarithms of the thresholds' increments.
        is_coefficient[model.k_vars :] = False
        thresholds = model.transform_threshold_params(estimates.to_numpy())[1:-1]
        ancillary = {
            f"threshold {name}": value for name, value in zip(terms.index[model.k_vars :], thresholds)
        }
    elif is_instance(model, "OrdinalGEE"):
        is_coefficient[: len(model.endog_values) - 1] = False
        ancillary = {f"intercept {name}": value for name, value in estimates[~is_coefficient].items()}
    elif is_instance(model, "CountModel"):
        is_coefficient[terms.index == "zm_alpha"] = False  # the dispersion of a hurdle model's zero part
        count_model = getattr(model, "model2", getattr(model, "model_main", model))
        is_coefficient[-1] = not count_model.k_extra
        ancillary = {f"dispersion {name}": value for name, value in estimates[~is_coefficient].items()}
    return is_coefficient, ancillary


def _get_ratio_name(model: Any) -> str:
    """Return the name of exp(estimate) for a statsmodels model, or '' if it has none."""
    family = getattr(model, "family", None)
    class_name = type(model if family is None else family.link).__name__
    if class_name == "Log":
        class_name = type(family).__name__
    return _RATIO_NAME_BY_CLASS.get(class_name, "")


def _choose_column_divisors(x: pd.DataFrame) -> pd.Series:
    """Return a power of ten per column. statsmodels treats columns of very unequal scale as collinear."""
    if np.linalg.cond(x.to_numpy()) < _MAX_CONDITION_NUMBER:
        return pd.Series(1.0, x.columns)
    return 10 ** np.floor(np.log10(x.abs().max()))


def _build_terms_frame(result: Any) -> pd.DataFrame:
    """Return the estimate, standard error, confidence interval and p-value of each parameter."""
    low, high = np.asarray(result.conf_int(SIGNIFICANCE_LEVEL)).T
    columns = {"estimate": result.params, "se": result.bse, "low": low, "high": high, "p": result.pvalues}
    terms = pd.DataFrame({name: np.asarray(values) for name, values in columns.items()})
    has_names = isinstance(result.params, pd.Series)
    names = list(result.params.index if has_names else result.model.exog_names or [])
    return terms.set_axis([*names, *terms.index[len(names) :]][: len(terms)])


def _compute_leverage(x: np.ndarray) -> np.ndarray:
    """Return each case's leverage, or NaN where it is 1 because the case alone determines a coefficient."""
    leverage = (np.linalg.qr(x)[0] ** 2).sum(axis=1)
    return np.where(leverage < 1 - 1e-10, leverage, np.nan)


def _fit_ols(y: pd.Series, x: pd.DataFrame) -> tuple[Any, dict[str, float], pd.DataFrame]:
    """Return the result, the fit statistics and the case diagnostics of a linear model."""
    result = import_optional("statsmodels.regression.linear_model", "regression", "refit").OLS(y, x).fit()
    leverage = _compute_leverage(x.to_numpy())
    standardized = result.resid / np.sqrt(result.scale * (1 - leverage))
    diagnostics = {
        "fitted": result.fittedvalues,
        "studentised": standardized * np.sqrt((result.df_resid - 1) / (result.df_resid - standardized**2)),
        "cooks": standardized**2 * leverage / (1 - leverage) / x.shape[1],
    }
    statistics = {"r_squared": result.rsquared, "adjusted_r_squared": result.rsquared_adj}
    return result, statistics, pd.DataFrame(diagnostics)


def _fit_glm(y: pd.Series, x: pd.DataFrame, family: str) -> tuple[Any, dict[str, float], pd.DataFrame]:
    """Return the result, the fit statistics and the case diagnostics of a logistic or Poisson model."""
    glm = import_optional("statsmodels.genmod.api", "regression", "refit")
    is_logistic = family == "logistic"
    if y.nunique() == 1:
        raise InputError("Every case has the same response, so there is nothing to model.")
    response = y.to_numpy()
    check_separation(build_bound_cone(x.to_numpy(), response == 0, (response == 1) & is_logistic), list(x))
    distribution = glm.families.Binomial() if is_logistic else glm.families.Poisson()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Convergence is checked below.
        try:
            result = glm.GLM(y, x, distribution).fit(rtol=1e-10)
        except ValueError as error:
            raise InputError("The model did not converge. Look for extreme values in its terms.") from error
    if not result.converged:
        raise InputError("The model did not converge. Try fewer terms, or centre them.")
    root_weights = np.sqrt(distribution.variance(result.mu))
    pearson_residuals = (y - result.mu) / root_weights
    leverage = _compute_leverage(x.to_numpy() * root_weights[:, None])
    influence = pearson_residuals**2 * leverage / (1 - leverage)
    diagnostics = {
        "fitted": result.fittedvalues,
        # Williams (1987)
        "studentised": np.sign(pearson_residuals) * np.sqrt(result.resid_deviance**2 + influence),
        "cooks": influence / (1 - leverage) / x.shape[1],
    }
    if is_logistic:
        statistics = {"events": y.astype(int).sum()}
    else:
        statistics = {"dispersion": result.pearson_chi2 / result.df_resid}
    return result, statistics, pd.DataFrame(diagnostics)
