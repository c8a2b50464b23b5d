"""The cutoff plot: sorted scores against the cutoff, as a Q-Q plot if the scores should be chi-square."""

from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.transforms import offset_copy
lazy from scipy.special import chdtri

from .._utils.formatting import append_details, format_list, format_number
from ..dataset.decoding import format_subset
from ..errors import InputError
from ..results.records import Method
from ..results.result import ScreeningResult
from ..results.status import CellStatus, get_unflagged_status
from ..schema.names import Names
from ..screening.scores import SubsetRun
from .display_names import resolve_swept_subset
from .figure_utils import (
    LegendEntry,
    add_legend,
    check_axes_argument,
    create_figure,
    downsample_points,
    label_points,
    scale_fonts,
    style_axes,
)
from .parallel_data import choose_score_scale, get_score_note, get_scored_runs
from .style import PLAIN_TEXT_KWARGS, POINTS_PER_MM, Palette, TextMetrics, get_axes_size
from .ticks import SCALE_LABELS, compute_axis_limits, compute_ticks, configure_axis

_DEFAULT_WIDTH = 110  # mm
_MAX_LABELED_CASES = 5
_MAX_CUTOFF_LINES = 8  # per level; more cutoffs are drawn as a band that spans them


def draw_cutoff(
    screening: ScreeningResult,
    ax: Axes | None,
    subset: Names | None,
    detector: str | None,
    width: float | None,
) -> Axes:
    """Draw one method's sorted scores on one subset, with the cutoffs of each level.

    Parameters
    ----------
    screening : the result
    ax : the Axes to draw into; None creates a figure
    subset : the variables; by default the main subset
    detector : the method's name; required if there are several
    width : of a new figure, in mm
    """
    check_axes_argument(ax, width)
    method_indices = screening.find_method_indices(detector)
    if len(method_indices) > 1:
        method_names = format_list([screening.methods[m].name for m in method_indices])
        raise InputError(f"Name the detector to draw: one of {method_names}.")
    method = screening.methods[method_indices[0]]
    variable_indices = resolve_swept_subset(screening, subset)
    runs = get_scored_runs(screening, method_indices[0], variable_indices)
    loosest_run = runs[0]
    power = 2 if method.has_root_score else 1
    rows = np.flatnonzero(np.isfinite(loosest_run.score) & loosest_run.is_tested)
    rows = rows[np.argsort(loosest_run.score[rows], kind="stable")]
    scores = loosest_run.score[rows] ** power
    cutoffs = [(method.format_levels(run.run), run.cutoff[rows] ** power) for run in runs]
    title = _format_title(screening, method, variable_indices, loosest_run)
    # The chi-square quantiles are correct only if every case that the detector used has a score.
    is_used = loosest_run.is_tested & (loosest_run.status != CellStatus.APART)
    is_chi_square = np.isfinite(loosest_run.score[is_used]).all() and np.ptp(loosest_run.df[rows]) == 0
    df = loosest_run.df[rows[0]] if is_chi_square else np.nan

    width = width or _DEFAULT_WIDTH
    with scale_fonts(width) as font_size:
        text_width = 0.8 * width * POINTS_PER_MM if ax is None else get_axes_size(ax)[0]
        ax = ax or create_figure(width, min(0.8 * width, 100) + 8).add_subplot()
        x = _configure_axes(ax, scores, np.concatenate([values for _, values in cutoffs]), df, font_size)
        palette = Palette.from_axes(ax)
        unflagged = get_unflagged_status(screening)
        in_cluster = screening.in_cluster & bool(method.clusters)
        entries = _draw_scores(ax, x, scores, loosest_run.status[rows], unflagged, in_cluster[rows])
        entries += _build_omitted_entries(np.delete(loosest_run.status, rows), unflagged)
        entries += _draw_cutoff_lines(ax, cutoffs, palette)
        if not np.isnan(df):
            diagonal = np.linspace(x[0], x[-1], 100)
            (line,) = ax.plot(diagonal, diagonal, color=palette.foreground, linewidth=0.6)
            entries.append((line, "Expected if Gaussian"))
        top_indices = np.flatnonzero(loosest_run.is_flagged[rows])[::-1][:_MAX_LABELED_CASES]
        labels = screening.dataset.labels.format_rows(rows[top_indices])
        label_points(ax, x, scores, top_indices.tolist(), labels, font_size)
        title = TextMetrics(ax.figure.dpi).wrap(title, font_size, text_width)
        ax.set_title(title, size=font_size, **PLAIN_TEXT_KWARGS)
        transform = offset_copy(ax.transAxes, ax.figure.figure, y=-4 * font_size, units="points")
        legend_kwargs = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": transform}
        add_legend(ax, entries, font_size, text_width, handlelength=1.8, **legend_kwargs)
    return ax


def _format_title(
    screening: ScreeningResult, method: Method, variable_indices: list[int], run: SubsetRun
) -> str:
    """Name `method`, `screening`'s subset `variable_indices` and its strata; note `run`'s context flags."""
    table = screening.dataset.scored
    title = f"{method.title} on {format_subset(table, variable_indices)}"
    categories = [table.names[j] for j in table.get_category_indices(variable_indices)]
    if stratifiers := [*(table.groups.columns if table.groups else ()), *categories]:
        title += f", within each {format_list(stratifiers)}"
    if note := get_score_note(screening, variable_indices):
        title += f". {note}"
    elif (run.is_flagged & (run.score < run.cutoff)).any() and method.contexts:
        title += ". Cases flagged below the cut-off stand out against their own history or group."
    return title


def _configure_axes(
    ax: Axes, scores: np.ndarray, cutoffs: np.ndarray, df: float, font_size: float
) -> np.ndarray:
    """Set the scales, ticks and labels of both axes, and return the x coordinate of each score.

    Parameters
    ----------
    ax, font_size : the Axes, and the size of its labels
    scores, cutoffs : the ascending scores, and the cutoffs; the y axis includes both
    df : the chi-square degrees of freedom; NaN to put ranks on the x axis
    """
    n = len(scores)
    scale = choose_score_scale(scores, cutoffs)
    scale_label = f"{SCALE_LABELS[scale.name]} scale" if scale.name != "none" else ""
    if np.isnan(df):  # The highest scores matter most, so ranks are on a log scale.
        x = -np.log10(np.arange(n, 0, -1))
        style_axes(ax, font_size, "Rank, from the highest score", append_details("Score", scale_label))
        ax.set_xticks(-np.arange(len(str(n))), [f"{10**power:,}" for power in range(len(str(n)))])
    else:
        x = chdtri(df, (np.arange(n, 0, -1) - 0.5) / n)
        style_axes(
            ax, font_size, f"Chi-square quantile, {df:g} df", append_details("Squared distance", scale_label)
        )
    limits = compute_axis_limits(scale, np.concatenate([scores, cutoffs]))
    configure_axis(ax, "y", scale, limits, compute_ticks(None, scale, *limits, 6))
    return x


def _draw_scores(
    ax: Axes,
    x: np.ndarray,
    scores: np.ndarray,
    statuses: np.ndarray,
    unflagged: CellStatus,
    in_cluster: np.ndarray,
) -> list[LegendEntry]:
    """Draw the scores with a marker per status, and return the legend entries.

    Parameters
    ----------
    ax, x, scores : the Axes, and the coordinates of each case
    statuses : per case, on this subset
    unflagged : the status of an unflagged case in this result
    in_cluster : per case, whether it is in a cluster on any subset
    """
    palette = Palette.from_axes(ax)
    scaled_scores = ax.yaxis.get_transform().transform(scores)
    dot = {"color": palette.get_tint(0.5), "s": 7, "lw": 0}
    diamond = {"color": palette.accent, "s": 16, "marker": "D", "lw": 0}
    triangle = {"marker": "^", "s": 16, "lw": 0.7, "color": palette.blue}
    open_triangle = triangle | {"facecolor": palette.background}
    cross = {"marker": "x", "s": 12, "lw": 0.6, "color": palette.foreground}
    entries = []
    for mask, label, marker_kwargs in [
        ((statuses == unflagged) & ~in_cluster, unflagged.label, dot),
        (statuses == CellStatus.FLAGGED, "flagged", diamond),
        (statuses == CellStatus.APART, "apart", triangle),
        ((statuses == unflagged) & in_cluster, "apart on other subsets", open_triangle),
        (statuses == CellStatus.NOT_SELECTED, "flagged, but not selected", cross),
    ]:
        if mask.any():
            indices = downsample_points(x, np.where(mask, scaled_scores, np.nan))
            handle = ax.scatter(x[indices], scores[indices], zorder=3, **marker_kwargs)
            entries.append((handle, f"{mask.sum():,} {label}"))
    return entries


def _build_omitted_entries(statuses: np.ndarray, unflagged: CellStatus) -> list[LegendEntry]:
    """Return text-only legend entries that count the cases with no score to draw, from their `statuses`."""
    in_cluster_count = np.sum(statuses == CellStatus.APART)
    untested_count = np.sum(statuses == CellStatus.NOT_TESTED)
    counts = {
        "apart, without a score": in_cluster_count,
        "without a finite score": len(statuses) - in_cluster_count - untested_count,
        "not tested" if unflagged == CellStatus.CLEAR else "with a missing value": untested_count,
    }
    return [(Line2D([], [], linestyle=""), f"{count:,} {label}") for label, count in counts.items() if count]


def _draw_cutoff_lines(
    ax: Axes, cutoffs: list[tuple[str, np.ndarray]], palette: Palette
) -> list[LegendEntry]:
    """Draw `cutoffs`, a (label, cutoff per case) pair per level, and return the legend entries.

    A level has several cutoffs if its cases are in different strata.
    """
    entries: list[LegendEntry] = []
    for (level_label, case_cutoffs), linestyle in zip(cutoffs, cycle(["--", ":", "-."])):
        values = np.unique(case_cutoffs[np.isfinite(case_cutoffs)]).tolist()
        if not values:
            continue
        low = format_number(values[0], 3)
        high = format_number(values[-1], 3)
        label = append_details(f"Cut-off {low}" if low == high else f"Cut-offs {low} to {high}", level_label)
        if len(values) > _MAX_CUTOFF_LINES:
            ax.axhspan(values[0], values[-1], color=palette.blue, alpha=0.12, linewidth=0)
            values = [values[0], values[-1]]
        for y in values:
            line = ax.axhline(y, color=palette.blue, linestyle=linestyle, linewidth=0.9, gid="cutoff")
        entries.append((line, label))
    return entries
