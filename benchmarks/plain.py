"""Each detector in plain NumPy and SciPy, one subset at a time.

These are the benchmarks' baseline and the tests' oracles, so they share no code with the package.
Each detector takes an n x k array of complete cases and returns scores and flags.
"""

from itertools import combinations

import numpy as np
from scipy import special
from scipy.spatial import cKDTree
lazy import statsmodels.api as sm

_MAD_FACTOR = 1.482602218505602  # makes the MAD consistent for a Gaussian standard deviation


def list_subsets(p, max_size=None):
    """Return all subsets of `p` variables up to `max_size`, by size and then lexicographically."""
    return [s for k in range(1, (max_size or p) + 1) for s in combinations(range(p), k)]


def sweep_subsets(x, detector, requested_subsets=None):
    """Return {(subset, row): score} for every flagged cell, on `requested_subsets` or else on all."""
    flag_scores = {}
    for subset in list_subsets(x.shape[1]) if requested_subsets is None else requested_subsets:
        values = x[:, subset]
        rows = np.flatnonzero(~np.isnan(values).any(axis=1))
        score, flagged = (
            detector(values[rows], rows) if detector.__name__ == "score_cooks" else detector(values[rows])
        )
        flag_scores.update({(subset, int(rows[i])): score[i] for i in np.flatnonzero(flagged)})
    return flag_scores


def _compute_squared_distances(x, support_rows):
    """Return the squared Mahalanobis distances from the fit to `support_rows`, and its log determinant."""
    centered = x - x[support_rows].mean(axis=0)
    covariance = np.atleast_2d(np.cov(x[support_rows].T))
    return (centered @ np.linalg.inv(covariance) * centered).sum(axis=1), np.linalg.slogdet(covariance)[1]


def score_mahalanobis(x, alpha=0.001):
    """Score by the classical squared Mahalanobis distance, with a chi-squared cutoff."""
    score, _ = _compute_squared_distances(x, slice(None))
    return score, score > special.chdtri(x.shape[1], alpha)


def make_cooks_detector(y, cutoff=lambda d: 1):
    """Return a Cook's distance detector for the response `y`. It also takes the rows of its cases."""
    ols = sm.OLS  # Resolve the lazy import here, outside the timed loop.

    def score_cooks(x, rows):
        is_observed = ~np.isnan(y[rows])
        score = np.full(len(x), np.nan)
        fit = ols(y[rows][is_observed], sm.add_constant(x[is_observed])).fit()
        score[is_observed] = fit.get_influence().cooks_distance[0]
        return score, score > cutoff(score[is_observed])

    return score_cooks


def score_hdoutliers(x, alpha=0.05, cran=False):
    """Score by nearest-neighbor distance, with a gap test. `cran` selects the CRAN package's variant."""
    x = x[:, np.ptp(x, axis=0) > 0]
    n, k = x.shape
    x = (x - x.min(axis=0)) / np.ptp(x, axis=0)
    points, point_indices, duplicate_counts = np.unique(x, axis=0, return_inverse=True, return_counts=True)
    m = len(points)
    point_indices = point_indices.ravel()
    distances, neighbors = cKDTree(points).query(points, min(m, 2 if cran else 12))
    nearest = distances[:, 1]
    if not cran:
        radius = 0.1 / np.log(n) ** (1 / k)
        is_near = distances[:, 1:] <= radius
        is_dense = (duplicate_counts[neighbors[:, 1:]] * is_near).sum(axis=1) >= min(10, max(2, n // 4))
        nearest = np.where(
            is_dense | is_near.all(axis=1), radius, np.where(is_near, np.inf, distances[:, 1:]).min(axis=1)
        )
    sorted_nearest = np.sort(nearest)
    gaps = np.diff(sorted_nearest, prepend=sorted_nearest[0])
    window = max(min(50, m // 4), 2)
    weights = np.r_[1 / window if cran else 1 / 50, np.arange(2, window + 1) / window]
    expected = np.maximum(np.convolve(gaps, weights)[:m], 0 if cran else np.median(nearest) / k)
    wide_gaps = np.flatnonzero((gaps > np.log(1 / alpha) * expected) & (np.arange(m) >= max(m // 2, 1)))
    flagged = nearest > (sorted_nearest[wide_gaps[0] - 1] if len(wide_gaps) else np.inf)
    if not cran:
        flagged &= nearest > 5 * (duplicate_counts - 1) / n + 1e-9
    return nearest[point_indices], flagged[point_indices]


def score_bacon(x, alpha=0.001):
    """Score by the distance from BACON's iteratively grown basic subset."""
    n, k = x.shape
    order = np.argsort(score_mahalanobis(x)[0], kind="stable")
    h = (n + k + 1) / 2
    for m in (min(4 * k, n // 2), int(h)):
        while np.linalg.matrix_rank(x[order[:m]] - x[order[0]]) < k:
            m += 1
        in_subset = np.isin(np.arange(n), order[:m])
        for _ in range(100):
            score = np.sqrt(_compute_squared_distances(x, in_subset)[0])
            subset_size = in_subset.sum()
            factor = (
                1 + (k + 1) / (n - k) + 2 / (n - 1 - 3 * k) + max(0, (h - subset_size) / (h + subset_size))
            )
            previous = in_subset
            in_subset = score < factor * np.sqrt(special.chdtri(k, alpha / n))
            if (previous == in_subset).all():
                break
        if in_subset.sum() >= n / 2:
            break
    return score, ~in_subset


def _run_concentration_steps(x, support_rows, h, max_steps):
    """Return the log determinant, support and squared distances after the MCD concentration steps.

    Parameters
    ----------
    x : the cases.
    support_rows : the initial support.
    h : the support size.
    max_steps : the iteration limit.
    """
    squared_distances, log_det = _compute_squared_distances(x, support_rows)
    for step in range(max_steps):
        support_rows = np.argpartition(squared_distances, h - 1)[:h]
        previous_log_det = log_det
        squared_distances, log_det = _compute_squared_distances(x, support_rows)
        if step and previous_log_det - log_det < 1e-10:
            break
    return log_det, support_rows, squared_distances


def _compute_prediction_cutoff(n, k, alpha):
    """Return the 1 - `alpha` quantile of a new case's squared distance, given `n` cases of `k` variables."""
    return k * (n * n - 1) / (n * (n - k)) * special.fdtri(k, n - k, 1 - alpha)


def score_mcd(x, alpha=1e-6, start_count=50, support=0.75):
    """Score by the reweighted MCD, without the small-sample factors, whose cost is negligible.

    Parameters
    ----------
    x : the cases.
    alpha : the significance level.
    start_count : the number of random starts.
    support : the fraction of the cases in the raw fit.
    """
    n, k = x.shape
    rng = np.random.default_rng(0)
    h = int(support * n)
    fits = [
        _run_concentration_steps(x, rng.choice(n, min(n, 4 * k + 4), replace=False), h, 2)
        for _ in range(start_count)
    ]
    best = sorted(fits, key=lambda fit: fit[0])[:10]
    converged = [_run_concentration_steps(x, fit[1], h, 100) for fit in best]
    _, _, raw_distances = min(converged, key=lambda fit: fit[0])

    def compute_consistency(fraction):
        return fraction / special.chdtr(k + 2, special.chdtri(k, 1 - fraction))

    is_inlier = raw_distances / compute_consistency(h / n) < special.chdtri(k, 0.025)
    score = _compute_squared_distances(x, is_inlier)[0] / compute_consistency(0.975)
    return score, score > _compute_prediction_cutoff(h, k, alpha)


def _compute_plane_distances(x, pool, plane_count, rng):
    """Return each case's signed distance to hyperplanes through random cases.

    Parameters
    ----------
    x : the cases.
    pool : the rows to sample from, or their number.
    plane_count : the number of hyperplanes.
    rng : the random generator.
    """
    points = x[np.array([rng.choice(pool, x.shape[1], replace=False) for _ in range(plane_count)])]
    normals = np.linalg.svd(points - points[:, :1])[2][:, -1]
    return normals @ x.T - (normals * points[:, 0]).sum(axis=1, keepdims=True)


def score_pcs(x, alpha=1e-6, support=0.75):
    """Score by the distance from the projection congruent subset, after reweighting."""
    n, k = x.shape
    rng = np.random.default_rng(0)
    candidates = []
    h = (n + k + 1) // 2
    for _ in range(100):
        support_rows = rng.choice(n, k + 1, replace=False)
        for size in (k + 1 + (h - k - 1) // 3, k + 1 + 2 * ((h - k - 1) // 3), h):
            d = _compute_plane_distances(x, support_rows, 25, rng) ** 2 + 1e-12
            outlyingness = (d.T / d[:, support_rows].mean(axis=1)).sum(axis=1)
            support_rows = np.argpartition(outlyingness, size - 1)[:size]
        d = _compute_plane_distances(x, support_rows, 25, rng) ** 2 + 1e-12
        incongruence = np.log(d[:, support_rows].mean(axis=1) / np.sort(d)[:, :h].mean(axis=1)).mean()
        candidates.append((incongruence, support_rows))
    support_size = min(n - 1, int(2 * h - n + 2 * support * (n - h)))
    _, best_rows = min(candidates, key=lambda candidate: candidate[0])
    _, _, squared_distances = _run_concentration_steps(x, best_rows, support_size, 100)
    limit = (
        np.quantile(squared_distances, support_size / n)
        * special.chdtri(k, 0.025)
        / special.chdtri(k, 1 - support_size / n)
    )
    score = np.sqrt(_compute_squared_distances(x, squared_distances <= limit)[0])
    return score, score**2 > _compute_prediction_cutoff(support_size, k, alpha)


def compute_medcouple(y):
    """Return the medcouple from all pairs. Long samples are thinned to 1,000 order statistics."""
    z = np.sort(y - np.median(y))[:: -(-len(y) // 1000)]
    above = z[z > 0, None]
    below = z[z < 0]
    tie_count = int(np.sum(z == 0))
    if not len(above) or not len(below):
        return float(np.sign(len(above) - len(below)))
    tied_pairs = tie_count * (tie_count - 1) // 2
    tie_entries = [1] * (tie_count * len(above) + tied_pairs) + [-1] * (tie_count * len(below) + tied_pairs)
    entries = np.concatenate([((above + below) / (above - below)).ravel(), tie_entries, np.zeros(tie_count)])
    return np.quantile(entries, 0.5, method="linear" if len(y) <= 100 else "lower")


def score_adjout(x, alpha=0.05):
    """Score by skew-adjusted outlyingness, maximized over 250 random directions."""
    n, k = x.shape
    score = np.zeros(n)
    for y in x.T if k == 1 else _compute_plane_distances(x, n, 250, np.random.default_rng(0)):
        z = y - np.median(y)
        mc = compute_medcouple(z)
        q1, q3 = np.quantile(z, [0.25, 0.75])
        upper_whisker = z[z < q3 + 1.5 * (q3 - q1) * np.exp((3 if mc >= 0 else 4) * mc)].max(initial=0)
        lower_whisker = z[z > q1 - 1.5 * (q3 - q1) * np.exp(-(4 if mc >= 0 else 3) * mc)].min(initial=0)
        if min(upper_whisker, -lower_whisker) > 1e-9:
            score = np.maximum(score, z / np.where(z > 0, upper_whisker, lower_whisker))
    low, high = np.quantile(score, [alpha, 1 - alpha])
    return score, score > high + 1.5 * (high - low) * np.exp(3 * max(compute_medcouple(score), 0))


def _estimate_scale(y):
    """Return the one-step M-estimate of the scale of the centered values `y`."""
    y = y[~np.isnan(y)]
    s = _MAD_FACTOR * np.median(np.abs(y))
    return s and s * np.sqrt(np.minimum((y / s) ** 2, 2.8433526444973292).mean() / 0.8444712050826245)


def _estimate_slope(y, x, cutoff):
    """Return the robust slope of `y` on `x` through the origin."""
    is_complete = ~np.isnan(x + y)
    x = x[is_complete]
    y = y[is_complete]
    residuals = y - np.clip(np.median(y[x != 0] / x[x != 0]), -2, 2) * x
    is_inlier = np.abs(residuals) <= cutoff * _estimate_scale(residuals)
    return x[is_inlier] @ y[is_inlier] / (x[is_inlier] @ x[is_inlier])


def score_ddc(x, alpha=0.01):
    """Score by DetectDeviatingCells' row statistic. `u` is `z` with NaN in its univariate outliers."""
    cutoff = special.ndtri(1 - alpha / 2)
    k = x.shape[1]
    deviation = x - np.median(x, axis=0)
    biweights = np.maximum(0, 1 - (deviation / (3 * np.median(np.abs(deviation), axis=0))) ** 2) ** 2
    location = (biweights * x).sum(axis=0) / biweights.sum(axis=0)
    z = np.array([y / _estimate_scale(y) for y in (x - location).T])
    u = np.where(np.abs(z) <= cutoff, z, np.nan)
    weights = np.eye(k)
    slopes = np.eye(k)
    for j, h in combinations(range(k), 2):
        rho = np.clip(
            (_estimate_scale(u[j] + u[h]) ** 2 - _estimate_scale(u[j] - u[h]) ** 2) / 4, -0.99, 0.99
        )
        squared_distances = (u[j] ** 2 - 2 * rho * u[j] * u[h] + u[h] ** 2) / (1 - rho**2)
        a, b = u[[j, h]][:, squared_distances < -2 * np.log(alpha)]
        if (r := abs(a @ b) / np.sqrt((a @ a) * (b @ b))) >= 0.5:
            weights[j, h] = weights[h, j] = r
            slopes[j, h] = _estimate_slope(u[j], u[h], cutoff)
            slopes[h, j] = _estimate_slope(u[h], u[j], cutoff)
    residuals = z.copy()
    for j in np.flatnonzero(weights.sum(axis=1) > 1):
        total = weights[j] @ ~np.isnan(u)
        predicted = (weights[j] * slopes[j]) @ np.nan_to_num(u) / np.where(total > 0, total, np.nan)
        errors = z[j] - np.nan_to_num(predicted * _estimate_slope(z[j], predicted, cutoff))
        residuals[j] = errors / _estimate_scale(errors) if _estimate_scale(errors) else z[j]
    row_statistic = special.erf(np.abs(residuals) / np.sqrt(2)).mean(axis=0)
    centered = row_statistic - np.median(row_statistic)
    score = centered / (_MAD_FACTOR * np.median(np.abs(centered)))
    return score, score > cutoff


def score_boxplot(x, coef=6):
    """Flag the values more than `coef` hinge spreads beyond Tukey's hinges."""
    y = x[:, 0]
    half = (len(x) + 1) // 2
    low = np.median(np.sort(y)[:half])
    high = np.median(np.sort(y)[-half:])
    score = np.abs(y - np.median(y)) / np.subtract(*np.quantile(y, [0.75, 0.25]))
    return score, (y < low - coef * (high - low)) | (y > high + coef * (high - low))


def make_pyod_detector(model_class):
    """Return a detector that fits the PyOD `model_class` to standardized data, as a PyOD user would."""

    def score_pyod(x):
        fit = model_class().fit((x - x.mean(axis=0)) / x.std(axis=0))
        return fit.decision_scores_, fit.labels_ == 1

    return score_pyod


DETECTORS = {
    "mahalanobis": score_mahalanobis,
    "hdoutliers": score_hdoutliers,
    "bacon": score_bacon,
    "mcd": score_mcd,
    "pcs": score_pcs,
    "adjout": score_adjout,
    "ddc": score_ddc,
    "boxplot": score_boxplot,
}
