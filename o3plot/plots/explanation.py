"""The explanation figure: one case's best projections, and its z-score profile within its stratum."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .._utils.formatting import format_list
from ..attribution.cell_attribution import Attribution, CellAttribution
from ..dataset.decoding import format_stratum
from ..report.case_narrative import format_attribution
from ..report.findings import format_finding_statement
from ..results.result import ScreeningResult
from ..results.status import CellStatus, get_case_statuses, get_masking_reason
from .cases import CasePanel, add_panels, get_max_panel_columns
from .clusters import get_cluster_entries
from .display_names import format_case_title
from .figure_utils import scale_fonts
from .options import PAGE_WIDTH
from .projections import choose_case_projections
from .style import LINE_HEIGHT
from .ticks import drop_overlapping_ticks
from .vertical_layout import VerticalLayout

_MAX_PROFILE_VARIABLES = 14
_LINEAR_THRESHOLD = (
    5.0  # The z axis is logarithmic beyond this, so that one large z cannot compress the rest.
)
_ROW_HEIGHT = 1.55  # in font sizes
_GAP = 5.0  # pt
_TITLE_SUFFIXES = {CellStatus.FLAGGED: "", CellStatus.NOT_SELECTED: "", CellStatus.APART: " (apart)"}


class CaseProfile(NamedTuple):
    """The diagnostics of a case's values. The first three are per variable, and NaN where undefined."""

    z: np.ndarray
    expected: np.ndarray
    conditional_z: np.ndarray
    ranked_variables: np.ndarray  # all variables, the most unusual first
    attributed_variables: list[int]  # those that the explanation's text names
    extreme_variables: list[int]  # those of them that are marginal outliers and have no attribution


def draw_explanation(
    screening: ScreeningResult,
    row: int,
    attributions: Sequence[Attribution],
    profile: CaseProfile,
    width: float | None,
) -> Figure:
    """Draw the explanation of one case: its text, its projections and its profile.

    Parameters
    ----------
    screening, row : the result and the case
    attributions : the main one first; empty if the case has no value that can be compared
    profile : the diagnostics of its values
    width : in mm; by default a page
    """
    with scale_fonts(width) as font_size:
        layout = VerticalLayout(width or PAGE_WIDTH, font_size)
        statuses = get_case_statuses(screening)
        suffix = _TITLE_SUFFIXES.get(
            CellStatus(statuses[row]), " (not flagged)" if attributions else " (not tested)"
        )
        layout.add_paragraph(format_case_title(screening.dataset, row) + suffix, "bold")
        if not attributions:
            layout.add_paragraph("It has no value to compare, or no group to compare it with.")
            # A notebook does not display a figure that has no Axes.
            layout.add_axes(0, 0, layout.width, layout.cursor_y).set_axis_off()
            return layout.finalize_figure()
        main_attribution = attributions[0]
        for attribution in attributions:
            layout.add_paragraph(format_attribution(attribution))
        for entry in get_cluster_entries(screening):
            if row in entry.finding.rows:
                statement = format_finding_statement(screening, entry.finding)[0]
                layout.add_paragraph(f"One of a batch: {statement}")
        marginal_attributions = [
            _build_marginal_attribution(main_attribution, profile, j) for j in profile.extreme_variables
        ]
        if marginal_attributions:
            names = [screening.dataset.scored.names[j] for j in profile.extreme_variables]
            prefix = "Also extreme" if main_attribution.is_marginal_outlier else "Extreme"
            layout.add_paragraph(f"{prefix}: {format_list(names, max_items=5)}")
        layout.cursor_y += _GAP / 2
        projections = choose_case_projections(
            [*attributions, *marginal_attributions], get_max_panel_columns(layout)
        )
        add_panels(layout, [CasePanel(projection) for projection in projections], statuses)
        layout.cursor_y += _GAP
        _add_profile(layout, screening, main_attribution, profile)
        return layout.finalize_figure()


def _build_marginal_attribution(attribution: Attribution, profile: CaseProfile, j: int) -> Attribution:
    """Return an attribution to the marginally extreme variable `j`, in the stratum of `attribution`."""
    value = attribution.explainer.table.columns[j, attribution.row]
    cell = CellAttribution(j, value, profile.expected[j], profile.z[j], profile.conditional_z[j])
    return attribution._replace(cell=cell, alternatives=[], top_predictors=[], context=None)


def _add_profile(
    layout: VerticalLayout, screening: ScreeningResult, attribution: Attribution, profile: CaseProfile
) -> None:
    """Add a dot plot of the case's marginal and conditional z-scores, with its heading, legend and notes.

    Parameters
    ----------
    layout, screening : the figure and the result
    attribution : the case's main attribution, which decides the stratum
    profile : the z-scores
    """
    table = attribution.explainer.table
    row = attribution.row
    font_size = layout.font_size
    palette = layout.palette
    ranked_variables = profile.ranked_variables
    variables = np.sort(ranked_variables[~table.is_category[ranked_variables]][:_MAX_PROFILE_VARIABLES])
    numeric_count = len(table.numeric_indices)
    heading = "Its values"
    if len(variables) != numeric_count:
        heading = f"The {len(variables)} most unusual of its {numeric_count:,} values"
    if stratum_label := format_stratum(table, row, attribution.subset):
        heading += f", among the cases with {stratum_label}"
    layout.add_paragraph(heading, "bold")

    labels = [_format_value_label(layout, attribution, j) for j in variables.tolist()]
    left = layout.text_metrics.measure_max_width(labels, font_size, "bold") + _GAP
    width = layout.width - left - _GAP
    height = _ROW_HEIGHT * font_size * len(variables)
    y = np.arange(len(variables))
    ax = layout.add_axes(left, layout.cursor_y + 2, width, height)
    ax.spines[["top", "right", "left"]].set_visible(False)
    ax.set_yticks(y, labels)
    for text, j in zip(ax.get_yticklabels(), variables):
        text.set_fontweight("bold" if j in profile.attributed_variables else "normal")
    ax.tick_params("y", length=0, pad=3)
    ax.set_ylim(len(variables) - 0.5, -0.5)
    ax.grid(False)
    ax.grid(axis="y", color=palette.get_tint(0.1), linewidth=0.5)
    ax.set_axisbelow(True)
    ax.axvline(0, color=palette.get_tint(0.3), linewidth=0.6, zorder=0)

    is_out_of_domain = _find_out_of_domain(attribution, np.array([row]), variables.tolist())[0]
    z = np.where(is_out_of_domain, np.nan, profile.z[variables])
    conditional_z = np.where(is_out_of_domain, np.nan, profile.conditional_z[variables])
    quantiles = _compute_z_quantiles(attribution, variables.tolist())
    handle = ax.scatter(z, y, s=22, marker="D", color=palette.accent, linewidths=0, zorder=3, gid="z")
    entries = [(handle, "On its own")]
    if (numeric_count > 1 or attribution.context) and not np.isnan(conditional_z).all():
        square = {"marker": "s", "facecolors": "none", "edgecolors": palette.foreground, "linewidths": 0.9}
        handle = ax.scatter(conditional_z, y, s=26, zorder=4, gid="given", **square)
        entries.append((handle, "Given the other variables"))
    training_label = "reference" if screening.dataset.has_reference else "cases"
    for interval, linewidth, label in [
        (quantiles[2:], 4, f"Middle half of the {training_label}"),
        (quantiles[:2], 1, "Middle 98%"),
    ]:
        entries.append((ax.hlines(y, *interval, color=palette.get_tint(0.45), linewidth=linewidth), label))
    is_symlog = _configure_z_axis(layout, ax, np.concatenate([z, conditional_z, quantiles.ravel()]), width)
    layout.cursor_y += height + 2 * LINE_HEIGHT * font_size + 3 * _GAP
    layout.add_legend(entries)

    notes = [f"Beyond ±{_LINEAR_THRESHOLD:g} the axis is logarithmic."] if is_symlog else []
    if is_out_of_domain.any():
        names = format_list([table.names[j] for j in variables[is_out_of_domain]])
        notes.append(f"Below all that its scale can take, so not drawn: {names}.")
    reasons = {
        table.names[j]: get_masking_reason(screening, row, j)
        for j in variables[variables < screening.dataset.scored.variable_count]
    }
    if masked := [f"{name} is {reason}" for name, reason in reasons.items() if reason not in ("", "missing")]:
        notes.append(f"Not compared: {format_list(masked)}.")
    if notes:
        layout.add_paragraph(" ".join(notes))


def _format_value_label(layout: VerticalLayout, attribution: Attribution, j: int) -> str:
    """Return "name = value" for the case's variable `j`, truncated to under half the figure's width."""
    table = attribution.explainer.table
    row = attribution.row
    metrics = layout.text_metrics
    value = "missing" if table.is_missing[j, row] else table.variables[j].format_value(table.columns[j, row])
    suffix = f" = {metrics.truncate(value, layout.font_size, 0.25 * layout.width, 'bold')}"
    name_width = 0.48 * layout.width - metrics.measure_width(suffix, layout.font_size, "bold")
    return metrics.truncate(str(table.names[j]), layout.font_size, name_width, "bold") + suffix


def _find_out_of_domain(attribution: Attribution, rows: np.ndarray, variables: list[int]) -> np.ndarray:
    """Return the rows x variables mask of values outside their scale's domain, such as -1 on a log scale."""
    scales = attribution.explainer.get_stratum_model(attribution.row, attribution.subset).scales
    columns = attribution.explainer.table.columns
    with np.errstate(all="ignore"):
        scaled = np.column_stack([scales[j].apply(columns[j, rows]) for j in variables])
    return ~np.isfinite(scaled) & np.isfinite(columns[variables, rows[:, None]])


def _compute_z_quantiles(attribution: Attribution, variables: list[int]) -> np.ndarray:
    """Return the 1%, 99%, 25% and 75% quantiles of the stratum's training z-scores, as 4 x variables."""
    model = attribution.explainer.get_stratum_model(attribution.row, attribution.subset)
    is_out_of_domain = _find_out_of_domain(attribution, model.training_rows, variables)
    training_z = np.where(is_out_of_domain, np.nan, model.standardize(model.training_rows, variables))
    quantiles = np.full((4, len(variables)), np.nan)
    for index, z in enumerate(training_z.T):
        if not np.isnan(z).all():
            quantiles[:, index] = np.nanquantile(z, [0.01, 0.99, 0.25, 0.75])
    return quantiles


def _configure_z_axis(layout: VerticalLayout, ax: Axes, z: np.ndarray, width: float) -> bool:
    """Set the x axis of `ax` in `layout` for `z`, across `width` pt. Return whether it is symlog."""
    max_abs_z = np.fmax.reduce(np.abs(z), initial=3)
    is_symlog = bool(max_abs_z > 2 * _LINEAR_THRESHOLD)
    magnitudes = [2.0, 4, 6, 8, 10]
    if is_symlog:
        ax.set_xscale("symlog", linthresh=_LINEAR_THRESHOLD, linscale=1)
        magnitudes = [_LINEAR_THRESHOLD, *10.0 ** np.arange(np.log10(max_abs_z) // 1, 0, -1), 2, 20, 50]
    ax.update_datalim([(-3, 0), (3, 0)])
    ax.margins(x=0.04)
    ax.autoscale_view(scaley=False)
    values = [0, *np.outer(magnitudes, [1, -1]).ravel().tolist()]
    labels = {value: f"{value:g}".replace("-", "−") for value in values}
    positions = (ax.transScale + ax.transLimits).transform([(value, 0) for value in values])[:, 0]
    label_width = layout.text_metrics.measure_max_width(list(labels.values()), layout.font_size)
    ticks = drop_overlapping_ticks(values, positions, (label_width + 3) / width)
    ax.set_xticks(ticks, [labels[tick] for tick in ticks])
    ax.minorticks_off()
    ax.tick_params("x", length=2.5, pad=2)
    ax.set_xlabel("Robust z-score", labelpad=2)
    return is_symlog
