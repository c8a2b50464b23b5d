"""The reports that `explain` and `refit` return, with their figures."""

lazy from matplotlib.figure import Figure

from ..errors import validate_keywords
from ..io.provenance import get_inputs, set_provenance
from ..report.explanation import ExplanationReport
from ..report.refit import RefitReport
lazy from ..plots.explanation import CaseProfile, draw_explanation
lazy from ..plots.refit import RefitLabels, draw_refit


class Explanation(ExplanationReport):
    """Why one case stands out, or does not.

    Attributes
    ----------
    case : str
    sentences : list of str
    minimal : list of tuples
        The subsets that flag it while no smaller subset within them does.
    values : DataFrame
        For each variable: its `value`, its `z`, the value `expected` from the other variables, and its
        `z_given_rest`. They come from robust fits, on the analyzed scale and within the case's group.
    """

    @validate_keywords
    def plot(self, *, width: float | None = None) -> Figure:
        """Draw the views in which the case stands out, and its profile.

        Each view has the value to check on its vertical axis, with what was expected. The profile has the
        robust z-scores of `values`.

        Parameters
        ----------
        width : float, default 180
            In millimetres.

        Returns
        -------
        Figure

        Examples
        --------
        >>> import o3plot
        >>> figure = o3plot.detect(o3plot.load_example()).explain("Hawaii").plot(width=85)
        """
        explanation = self._case_explanation
        profile = CaseProfile(
            explanation.z,
            explanation.expected,
            explanation.conditional_z,
            explanation.ranked_variables,
            explanation.attributed_variables,
            explanation.extreme_variables,
        )
        figure = draw_explanation(
            self._screening, explanation.row, explanation.main_attributions, profile, width
        )
        return set_provenance(figure, inputs=self._screening.dataset.source.inputs)


class Refit(RefitReport):
    """The same model on every case (`all`) and without the excluded ones (`without`).

    Attributes
    ----------
    coefficients : DataFrame
        Each term's estimate, standard error, 95% interval and p-value in both fits, and `change`, which
        names a change of sign, or of significance at 0.05. Logistic, Poisson and Cox models also have
        `ratio`, `ratio_low` and `ratio_high`: the odds, rate or hazard ratio with its interval. A
        coefficient that a constraint or penalty fixes has no standard error, interval or p-value.
    fits : DataFrame
        n of each fit; and R², the number of events or the dispersion, as suits the model. A function's
        ancillary parameters, such as a negative binomial's alpha or ordinal thresholds, are here too.
    residuals : DataFrame
        Each case's fitted value, studentised residual and Cook's distance in both fits. For a function,
        only which cases are excluded.
    excluded : DataFrame
        The reason for each excluded case.
    models : dict
        The statsmodels results. Terms of very unequal size are there divided by a power of ten, which their
        names show; `coefficients` is always in the data's own units.
    family : str or None
        "linear", "logistic" or "poisson"; None for a function.
    """

    @validate_keywords
    def plot(self, *, width: float | None = None) -> Figure:
        """Draw both fits' coefficients, and for a formula the checks of the first fit.

        Parameters
        ----------
        width : float, default 180
            In millimetres.

        Returns
        -------
        Figure

        Examples
        --------
        >>> import o3plot
        >>> result = o3plot.detect(o3plot.load_example())
        >>> figure = result.refit("murder ~ poverty", exclude="anywhere").plot()
        """
        if self._has_decisions:
            titles = list(self._titles)
            case_labels = ("Unchanged", "Changed or excluded")
        else:
            titles = ["All cases", "Without the excluded"]
            case_labels = ("Kept", "Excluded")
        estimate_label = f"Log {self._ratio_name}" if self._ratio_name else "Estimate"
        labels = RefitLabels(
            titles if self._changed_case_labels else titles[:1], estimate_label, *case_labels
        )
        figure = draw_refit(
            self.coefficients, self.residuals, self._changed_case_labels, self.family, labels, width
        )
        return set_provenance(figure, inputs=get_inputs(self.coefficients))
