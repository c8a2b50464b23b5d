"""The refit figure: the coefficients of two fits, and regression diagnostics of the first."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
lazy from scipy.special import ndtri

from .figure_utils import (
    MIN_WIDE_FIGURE_MM,
    create_figure,
    downsample_points,
    label_points,
    scale_fonts,
    style_axes,
)
from .options import PAGE_WIDTH
from .style import Palette, truncate_label

_MAX_TERM_COUNT = 25
_RESIDUAL_LABEL = "Studentised residual"
_FITTED_LABELS = {"linear": "Fitted value", "logistic": "Fitted probability", "poisson": "Fitted count"}


class RefitLabels(NamedTuple):
    """The text of the figure that depends on the model and on how the data were changed."""

    fit_titles: list[str]  # only one if both fits have the same data
    estimate: str  # such as "Log odds ratio"
    unchanged_cases: str  # the legend label of the cases that are the same in both fits
    changed_cases: str


def draw_refit(
    coefficients: pd.DataFrame,
    residuals: pd.DataFrame,
    case_labels: list[str],
    family: str | None,
    labels: RefitLabels,
    width: float | None,
) -> Figure:
    """Draw the coefficients and, below them, the diagnostics.

    Parameters
    ----------
    coefficients, residuals : the frames of a `Refit`
    case_labels : of the changed or excluded cases, in row order
    family : "linear", "logistic" or "poisson"; None for a user's model function, which has no diagnostics
    labels : the titles and legend labels
    width : in mm; by default a page
    """
    with scale_fonts(width) as font_size:
        width = width or PAGE_WIDTH
        terms = coefficients.drop("Intercept", errors="ignore") if len(coefficients) > 1 else coefficients
        heights = [6.5 * min(len(terms), _MAX_TERM_COUNT) + 24]
        panel_count = 3 if family == "linear" else 2
        is_wide = width >= MIN_WIDE_FIGURE_MM
        if family is not None:
            heights.append(58 if is_wide else 38 * panel_count + 11)
        figure = create_figure(width, sum(heights))
        subfigures = figure.subfigures(len(heights), 1, height_ratios=heights, squeeze=False)[:, 0]
        _draw_coefficients(subfigures[0].add_subplot(), terms, labels, font_size, width)
        if family is not None:
            subfigures[1].subplots(*((1, panel_count) if is_wide else (panel_count, 1)))
            _draw_diagnostics(subfigures[1], residuals, case_labels, family, labels, font_size)
    return figure


def _draw_diagnostics(
    subfigure: SubFigure,
    residuals: pd.DataFrame,
    case_labels: list[str],
    family: str,
    labels: RefitLabels,
    font_size: float,
) -> None:
    """Draw residuals against fitted values, with a Q-Q plot and histogram, or else Cook's distances.

    Parameters
    ----------
    subfigure : has three Axes for the linear family, and else two
    residuals, case_labels, family, labels : as in `draw_refit`
    font_size : in points
    """
    row_labels = np.full(len(residuals), "", object)
    row_labels[residuals["excluded"].to_numpy()] = case_labels
    cases = residuals.assign(label=row_labels)[np.isfinite(residuals["studentised_all"]).to_numpy()]
    cases = cases.sort_values("studentised_all")
    studentized = cases["studentised_all"].to_numpy()
    is_excluded = cases["excluded"].to_numpy()
    fitted_ax = subfigure.axes[-1]
    palette = style_axes(fitted_ax, font_size, _FITTED_LABELS[family], _RESIDUAL_LABEL)
    fitted_ax.axhline(0, color=palette.foreground, linewidth=0.6)
    scatter_plots = [(fitted_ax, cases["fitted_all"].to_numpy(), studentized)]
    if family == "linear":
        qq_ax, histogram_ax = subfigure.axes[:2]
        style_axes(qq_ax, font_size, "Normal quantile", _RESIDUAL_LABEL)
        qq_ax.axline((0, 0), slope=1, color=palette.foreground, linewidth=0.6)
        scatter_plots.append((qq_ax, ndtri((np.arange(len(cases)) + 0.5) / len(cases)), studentized))
        _draw_histogram(histogram_ax, studentized, is_excluded, font_size)
    else:  # GLM residuals need not be Gaussian, so influence is more informative than their distribution.
        influence_ax = subfigure.axes[0]
        style_axes(influence_ax, font_size, "Row", "Cook's distance")
        scatter_plots.append((influence_ax, cases["row"].to_numpy(float), cases["cooks_all"].to_numpy()))
    for ax, x, y in scatter_plots:
        handles = _draw_points(ax, x, y, is_excluded, palette)
        top_indices = np.flatnonzero(is_excluded)[np.argsort(-np.abs(y[is_excluded]))[:3]]
        label_points(
            ax, x, y, top_indices.tolist(), cases["label"].to_numpy()[top_indices].tolist(), font_size
        )
    if case_labels:
        legend_labels = [
            f"{labels.unchanged_cases} ({len(residuals) - len(case_labels):,})",
            f"{labels.changed_cases} ({len(case_labels):,})",
        ]
        subfigure.legend(
            handles, legend_labels, loc="outside lower center", ncols=2, frameon=False, fontsize=font_size
        )
    subfigure.suptitle(f"Checks of the fit: {labels.fit_titles[0].lower()}", size=font_size)


def _draw_histogram(ax: Axes, residuals: np.ndarray, is_excluded: np.ndarray, font_size: float) -> None:
    """Draw a histogram of `residuals` in `ax`, labeled at `font_size`, with a rug where `is_excluded`."""
    palette = style_axes(ax, font_size, _RESIDUAL_LABEL, "Cases")
    ax.hist(residuals, bins=int(np.clip(np.sqrt(len(residuals)) + 3, 5, 40)), color=palette.get_tint(0.35))
    x = residuals[downsample_points(np.where(is_excluded, residuals, np.nan))]
    ax.scatter(x, 0 * x, s=16, marker="D", color=palette.accent, clip_on=False, zorder=3, lw=0)


def _draw_coefficients(
    ax: Axes, terms: pd.DataFrame, labels: RefitLabels, font_size: float, width: float
) -> None:
    """Draw each term's estimate and confidence interval in both fits.

    Terms have different units, so each is divided by its standard error in the first fit that has one.

    Parameters
    ----------
    ax, font_size : the Axes, and the size of its labels
    terms : rows of `Refit.coefficients`
    labels : the titles of the fits, and the name of the estimate
    width : of the figure, in mm; limits the length of the terms' names
    """
    titles = labels.fit_titles
    palette = style_axes(ax, font_size, f"{labels.estimate} and 95% CI, in standard errors")
    terms = terms.assign(unit=terms["se_all"].fillna(terms["se_without"]))
    if len(terms) > _MAX_TERM_COUNT:
        shift = ((terms["estimate_without"] - terms["estimate_all"]) / terms["unit"]).abs()
        ax.set_title(f"The {_MAX_TERM_COUNT} of {len(terms)} terms that move most")
        terms = terms[shift.rank(ascending=False, method="first", na_option="bottom") <= _MAX_TERM_COUNT]
    y = np.arange(len(terms))
    handles = []
    for fit, offset, color, marker in [
        ("all", -0.16 * (len(titles) - 1), palette.get_tint(0.6), "o"),
        ("without", 0.16, palette.blue, "s"),
    ][: len(titles)]:
        estimate, low, high = (
            terms[f"{field}_{fit}"] / terms["unit"] for field in ("estimate", "low", "high")
        )
        ax.hlines(y + offset, low, high, color=color, linewidth=1.2)
        face_color = palette.background if fit == "all" else color
        handles += ax.plot(
            estimate, y + offset, marker, color=color, markerfacecolor=face_color, markersize=4
        )
    ax.axvline(0, color=palette.foreground, linewidth=0.6)
    is_fixed = terms["unit"].isna() & terms["estimate_all"].notna() & (terms["change"] == "")
    term_labels = [
        truncate_label(str(term), int(width / 4)) + (f"\n({note})" if note else "")
        for term, note in terms["change"].mask(is_fixed, "fixed").items()
    ]
    ax.set_yticks(y, term_labels)
    ax.set_ylim(len(terms) - 0.5, -0.5)
    ax.locator_params("x", nbins=7)
    ax.figure.legend(handles, titles, loc="outside upper center", ncols=2, frameon=False, fontsize=font_size)


def _draw_points(
    ax: Axes, x: np.ndarray, y: np.ndarray, is_excluded: np.ndarray, palette: Palette
) -> list[object]:
    """Scatter (`x`, `y`) in `ax`, in the accent of `palette` where `is_excluded`. Return both handles."""
    included = downsample_points(x, np.where(is_excluded, np.nan, y))
    excluded = downsample_points(x, np.where(is_excluded, y, np.nan))
    return [
        ax.scatter(x[included], y[included], s=7, color=palette.get_tint(0.5), linewidths=0),
        ax.scatter(x[excluded], y[excluded], s=16, marker="D", color=palette.accent, linewidths=0, zorder=3),
    ]
