"""The values that the page plots, each as text and as a position on its group's axis."""

import numpy as np

from .._utils.formatting import format_label, format_list
from ..plots.display_names import DisplayNames
from ..results.result import ScreeningResult
from ..results.status import get_masking_reason
from ..stats.grouping import group_equal_rows
from ..stats.scales import Scale
from .case_selection import MAX_CASES_PER_GROUP, MAX_PLOTTED_VALUES, MIN_SAMPLED_CASES
from .value_axis import ValueAxis


class PlottedValues:
    """The values of `variables` in `rows`, with an axis per variable and group.

    The cases whose group is missing form one group.
    """

    def __init__(self, screening: ScreeningResult, variables: list[int], rows: np.ndarray) -> None:
        self.screening = screening
        self.dataset = screening.dataset
        self.table = screening.dataset.scored
        self.rows = rows
        strata = self.table.get_strata()
        self.group_codes, self.group_indices = np.unique(strata[rows], return_inverse=True)
        page_codes = set(self.group_codes.tolist())
        self.group_rows = [
            group for group in group_equal_rows(strata[:, None]) if strata[group[0]] in page_codes
        ]
        self.reference_rows = [self._sample_reference(group[0], len(variables)) for group in self.group_rows]
        axis_rows = [np.append(*pair) for pair in zip(self.group_rows, self.reference_rows)]
        self.axes: dict[int, list[ValueAxis]] = {}  # per variable and group
        for j in variables:
            variable = self.table.variables[j]
            values = self.dataset.combined.columns[j]
            # Use the scale of the first method that transforms the variable.
            scales = (
                method.scales[variable.name] for method in screening.methods if variable.name in method.scales
            )
            scale = next(scales, Scale()).restrict_to(values)
            self.axes[j] = [ValueAxis(variable, scale, values[group]) for group in axis_rows]

    def _sample_reference(self, row: int, variable_count: int) -> np.ndarray:
        """Return a sample of the reference's inliers in the group of `row`, as rows of `Dataset.combined`."""
        if not self.dataset.has_reference or self.table.get_strata()[row] < 0:
            return np.empty(0, np.intp)
        training_rows = self.dataset.get_training_rows(row)
        inlier_rows = training_rows[self.dataset.training_inlier_mask[training_rows]]
        group_budget = MAX_PLOTTED_VALUES // max(variable_count, 1) // len(self.group_codes)
        max_count = min(MAX_CASES_PER_GROUP, max(group_budget, MIN_SAMPLED_CASES))
        return self.table.case_count + np.random.default_rng(0).permutation(inlier_rows)[:max_count]

    def serialize_reference(self) -> list[dict[int, np.ndarray]] | None:
        """Return the positions of the sampled reference cases per group and variable, if there are any."""
        if not self.dataset.has_reference:
            return None
        columns = self.dataset.combined.columns
        return [
            {j: axes[group_index].normalize(columns[j, rows]) for j, axes in self.axes.items()}
            for group_index, rows in enumerate(self.reference_rows)
        ]

    def serialize_groups(self, names: DisplayNames) -> list[dict]:
        """Return each group's short `name` ("north"), full `text` ("site = north") and `size`."""
        groups = self.table.groups
        serialized = []
        for code, rows in zip(self.group_codes.tolist(), self.group_rows):
            if groups is None:
                name = text = ""
            elif code < 0:
                name = text = f"no {format_list(groups.columns, conjunction='or')}"
            else:
                name = names.groups[code]
                text = groups.format_level(code)
                if name != format_label(groups.levels[code]):
                    text = f"{', '.join(map(str, groups.columns))} = {name}"
            serialized.append({"name": name, "text": text, "size": len(rows)})
        return serialized

    def serialize_column(self, j: int) -> dict:
        """Return the axes of variable `j`, and each case's text, position and masking reason."""
        variable = self.table.variables[j]
        axes = self.axes[j]
        values = self.table.columns[j, self.rows]
        distinct_values, text_indices = np.unique(values, return_inverse=True)
        positions = np.empty(len(values), np.float32)
        for group_index, axis in enumerate(axes):
            in_group = self.group_indices == group_index
            positions[in_group] = axis.normalize(values[in_group])
        point_masses = [
            point_mass.value
            for method in self.screening.methods
            for _, point_mass in method.point_masses
            if point_mass.variable == j
        ]
        is_masked = np.isnan(values) | np.isin(values, point_masses)
        reasons = {"": 0}
        reason_indices = np.zeros(len(values), np.intp)
        for case in np.flatnonzero(is_masked).tolist():
            reason = get_masking_reason(self.screening, self.rows[case], j)
            reason_indices[case] = reasons.setdefault(reason, len(reasons))
        return {
            "reasons": list(reasons),  # why a value was excluded from the sweep
            "reasonIndex": reason_indices if is_masked.any() else None,
            "levelCount": axes[0].level_count,
            "scale": axes[0].scale.name,
            "texts": [variable.format_value(value) for value in distinct_values.tolist()],
            "textIndex": text_indices,
            "positions": positions,
            "marks": [axis.build_marks() for axis in axes],
        }

    def normalize_value(self, j: int, case: int, value: float) -> float | None:
        """Return the position of `value` on the axis of variable `j` in the group of page index `case`.

        Return None if `value` is NaN or the variable is not plotted.
        """
        if j not in self.axes or np.isnan(value):
            return None
        axis = self.axes[j][self.group_indices[case]]
        return round(float(axis.normalize(np.array([value]))[0]), 4)
