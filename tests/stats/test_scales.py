"""A variable's transform, point mass, rounding step, location and spread."""

import numpy as np
import pandas as pd
import pytest

import o3plot
from o3plot.stats.scales import (
    Scale,
    choose_scale,
    estimate_location_scale,
    estimate_step,
    find_point_mass,
    sort_observed,
)

from ..support import make_gaussian

Z = make_gaussian(3000, 1)[:, 0]


@pytest.mark.parametrize(
    ("values", "name"),
    [
        (np.exp(Z), "log"),
        (np.exp(Z[:80]), "log"),
        ((4 + Z) ** 2, "sqrt"),
        (5 + Z, "none"),
        (np.exp(Z) - 0.5, "none"),
        (19000 + np.exp(4 + Z).round(), "none"),
        (np.exp(Z).round().clip(1, 7), "none"),
        (np.full(30, 2.0), "none"),
        (np.full(30, np.nan), "none"),
    ],
)
@pytest.mark.parametrize("unit", [1, 1e-9, 1e12])
def test_scale_choice_is_independent_of_the_unit(values, name, unit):
    assert choose_scale([values * unit]).name == name


def test_gross_errors_seldom_choose_the_scale():
    """They pass the test of skewness, so about one Gaussian sample in ten then looks better rescaled."""
    samples = make_gaussian(300, 300)
    is_untransformed = [choose_scale([np.r_[5 + z, 1e3, 1e6, 1e100]]).name == "none" for z in samples]
    is_logged = [choose_scale([np.r_[np.exp(z), 1e-9, 1e100]]).name == "log" for z in samples]
    assert np.mean(is_untransformed) > 0.8 and np.mean(is_logged) > 0.97


def test_a_gaussian_variable_near_zero_is_seldom_rescaled_by_chance():
    """A logarithm would make outliers of its lowest values."""
    variables = 3.5 + np.random.default_rng(5).normal(size=(2000, 60))
    rescaled = [values for values in variables if choose_scale([values]).name != "none"]
    assert 0 < len(rescaled) < 0.03 * len(variables)


def test_point_mass_is_excluded_from_the_shape_but_is_transformable():
    values = np.r_[np.exp(5 + Z[:200]), np.zeros(1800), np.nan]
    scale = choose_scale([values], exclude_point_masses=True)
    assert scale.name == "log"
    assert np.isfinite(scale.apply(values[:-1])).all()
    assert scale.invert(scale.apply(values[:-1])) == pytest.approx(values[:-1], abs=1e-9)
    assert choose_scale([values]).name == "none"


def test_shape_is_assessed_within_groups():
    groups = [mean * (1 + 0.2 * z) for mean, z in zip(np.geomspace(1, 100, 10), Z.reshape(10, -1))]
    assert choose_scale([np.concatenate(groups)]).name == "log"
    assert choose_scale([*groups, np.empty(0), np.array([3.0])]).name == "none"
    assert choose_scale(list(np.exp(Z).reshape(-1, 3))).name == "log"


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (np.r_[np.exp(Z[:400]), np.zeros(8)], 0),
        (np.r_[np.exp(Z[:400]), np.zeros(4)], np.nan),
        (np.r_[Z[:400], np.full(90, 99.0)], 99),
        (np.r_[Z[:400], np.full(20, 99.0)], np.nan),
        (np.r_[np.zeros(400), 480, 510, 520, 580], 0),
        (np.r_[np.zeros(400), np.ones(10)], np.nan),
        (np.random.default_rng(0).geometric(0.4, 500) - 1.0, np.nan),
        (np.empty(0), np.nan),
    ],
)
def test_point_mass_is_found_only_if_frequent_and_isolated(values, expected):
    np.testing.assert_equal(find_point_mass(sort_observed(values)), expected)


def test_spread_includes_rounding_error():
    values = sort_observed((50 + 10 * Z).round(1))
    assert estimate_step(values) == pytest.approx(0.1)
    assert estimate_location_scale(values, Scale(), 0.1) == pytest.approx((50, 10, 0.1 / 6**0.5), rel=0.04)


def test_largest_dose_of_a_geometric_series_is_not_flagged():
    dose = np.repeat(6.25 * 2.0 ** np.arange(6), 10)
    frame = pd.DataFrame(
        {"dose": dose, "response": np.log(dose) + np.random.default_rng(0).normal(size=60) / 3}
    )
    result = o3plot.detect(frame)
    assert result.queries.empty and "dose on a log scale" in " ".join(result.notes)
    frame.loc[0, "dose"] = 62_500
    assert list(o3plot.detect(frame).cases.index) == [0]
