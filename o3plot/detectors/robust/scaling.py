"""Convert each variable to robust z-scores, excluding its point mass."""

from threading import Lock
from typing import NamedTuple

import numpy as np

from ...stats.scales import Scale, estimate_location_scale, estimate_step, find_point_mass, sort_observed
from ..base import Stratum

MAX_ABS_Z = 1e30  # Z-scores are clipped to this, so that sums of squares stay finite.
_cache_lock = Lock()


class RobustScaler(NamedTuple):
    """The transform, centre and spread that convert one variable's values to z-scores."""

    scale: Scale
    point_mass: float  # NaN if it has none
    center: float  # on the transformed scale; NaN if the variable had no values
    spread: float  # 0 if it had fewer than two distinct values
    ridge: float  # the variance of z that is due to rounding

    @classmethod
    def fit(cls, sorted_values: np.ndarray, scale: Scale, point_mass: float) -> RobustScaler:
        """Fit to `sorted_values`, from `sort_observed`, on `scale` and without the value `point_mass`."""
        if not np.isnan(point_mass):
            sorted_values = sorted_values[sorted_values != point_mass]
        if not len(sorted_values):
            return cls(scale, point_mass, np.nan, 0.0, 1.0)
        center, spread, rounding = estimate_location_scale(sorted_values, scale, estimate_step(sorted_values))
        return cls(scale, point_mass, center, spread, (rounding / spread) ** 2 if spread else 1.0)

    def standardize(self, values: np.ndarray) -> np.ndarray:
        """Return the z-scores of `values`, with NaN for missing values and the point mass.

        A value below the domain of the transform gets `-MAX_ABS_Z`.
        """
        with np.errstate(all="ignore"):
            z = (self.scale.apply(values) - self.center) / self.spread if self.spread else values * 0
        np.fmin(np.fmax(z, -MAX_ABS_Z, out=z), MAX_ABS_Z, out=z)
        z[np.isnan(values) | (values == self.point_mass)] = np.nan
        return z

    def inverse_transform(self, z: np.ndarray) -> np.ndarray:
        """Convert the z-scores `z` back to the raw scale."""
        with np.errstate(over="ignore"):
            return self.scale.invert(self.center + self.spread * z)


class StandardizedVariables(NamedTuple):
    """The z-scores of a stratum's variables.

    View 0 holds them on their transformed scales. If any is transformed, view 1 holds them on the raw scale.
    The last three fields are per variable, with an extra last entry for the -1 that pads a subset.
    """

    training_z: np.ndarray  # views x variables x training cases
    scored_z: np.ndarray  # views x variables x scored cases
    ridges: np.ndarray  # views x variables
    is_transformed: np.ndarray
    is_constant: np.ndarray
    point_masses: np.ndarray  # NaN where there is none


def get_standardized_variables(stratum: Stratum) -> StandardizedVariables:
    """Return the z-scores of `stratum`, which are computed once and shared between threads."""
    with _cache_lock:
        if "robust" not in stratum.memo:
            stratum.memo["robust"] = _standardize_variables(stratum)
    return stratum.memo["robust"]


def _standardize_variables(stratum: Stratum) -> StandardizedVariables:
    """Fit a scaler to each training variable of `stratum`, and apply it to training and scored cases."""
    training = stratum.training
    is_transformed = [scale.name != "none" for scale in stratum.scales]
    scalers = []
    raw_scalers = []
    for values, scale in zip(training.raw_columns, stratum.scales):
        sorted_values = sort_observed(values)
        scaler = RobustScaler.fit(sorted_values, scale, find_point_mass(sorted_values))
        scalers.append(scaler)
        if scale.name == "none":
            raw_scalers.append(scaler)
        else:
            raw_scalers.append(RobustScaler.fit(sorted_values, Scale(), scaler.point_mass))
    views = [scalers, raw_scalers] if any(is_transformed) else [scalers]
    training_z = _compute_z_scores(views, training.raw_columns)
    return StandardizedVariables(
        training_z,
        training_z if training is stratum else _compute_z_scores(views, stratum.raw_columns),
        np.array([[scaler.ridge for scaler in view] for view in views]),
        np.array([*is_transformed, False]),
        np.array([*(scaler.spread == 0 for scaler in scalers), False]),
        np.array([*(scaler.point_mass for scaler in scalers), np.nan]),
    )


def _compute_z_scores(views: list[list[RobustScaler]], columns: np.ndarray) -> np.ndarray:
    """Return `columns` standardized by each list of scalers in `views`, as views x variables x cases."""
    z = np.empty((len(views), *columns.shape))
    for view, j in np.ndindex(z.shape[:2]):
        z[view, j] = views[view][j].standardize(columns[j])
    return z
