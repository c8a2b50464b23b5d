"""O3Result: the public interface to a result's tables, text, analyses and figures."""

import os
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol, Unpack

import pandas as pd
from numpy.typing import ArrayLike

from ..analysis import selection
from ..analysis.chance import simulate_null_counts
from ..analysis.exclusion import Exclude, build_excluded_frame, resolve_exclusion
from ..analysis.refit import ModelSpec
from ..attribution.ranking import rank_cases
from ..dataset.schema_resolution import get_schema
from ..errors import InputError, validate_keywords
from ..io.provenance import get_inputs, set_inherited_provenance
from ..io.read import to_source
from ..io.write import O3_FORMATS, validate_output_path, write_files
from ..plots.options import FigureOptions
from ..report import frames
from ..report.chance import Chance
from ..report.methods_paragraph import format_methods_paragraph
from ..report.queries import build_queries_frame
from ..report.summary import build_summary_sections, collect_notes, render_text
from ..results import agreement
from ..results.result import ScreeningResult
from ..schema.names import Names
from ..schema.schema_table import build_schema_frame
from ..screening.imported_flags import import_flags
from ..serialization.result_file import encode_screening
from .figures import FigureMixin
from .reports import Explanation, Refit

SAVE_FORMATS = (*O3_FORMATS, ".o3")


class Frame(Protocol):
    """A pandas or Polars DataFrame, or an Arrow table."""

    @property
    def columns(self) -> Any: ...


type Data = Frame | ArrayLike | Mapping[Any, ArrayLike] | Sequence[Sequence[float]] | str | os.PathLike[str]


class O3Result(FigureMixin):
    """Which cases are flagged on which subsets of variables. `o3plot.detect` and `o3plot.load` make one.

    Examples
    --------
    >>> import o3plot
    >>> result = o3plot.detect(o3plot.load_example(), "mahalanobis")
    >>> result.cases.index[0]
    'District of Columbia'
    """

    def __init__(self, screening: ScreeningResult) -> None:
        self._screening = screening

    @classmethod
    @validate_keywords
    def from_frame(
        cls, flags: pd.DataFrame, data: Data, *, variables: Names | None = None, labels: Names | None = None
    ) -> O3Result:
        """Make a result from flags that were computed elsewhere. It claims nothing about what was tested.

        Parameters
        ----------
        flags : DataFrame
            In the columns of `to_frame`. `variables` (a tuple, or names joined by "+") and one of `case`
            and `row` are required. Cases are matched by `case` where there is one.
        data, variables, labels
            As in `detect`. Categories and dates that the flags name are brought in. A subject and a time
            are recognised as there, if the flags only set values against them.

        Returns
        -------
        O3Result

        Examples
        --------
        >>> import pandas as pd, o3plot
        >>> flags = pd.DataFrame({"case": ["Hawaii"], "variables": ["poverty+white"]})
        >>> o3plot.O3Result.from_frame(flags, o3plot.load_example()).explain("Hawaii").minimal
        [('poverty', 'white')]
        """
        source = to_source(data)
        flag_origins = get_inputs(flags, with_decisions=False).origins
        source = replace(source, other_origins=(*source.other_origins, *flag_origins))
        return cls(import_flags(flags, source, variables, labels))

    def summary(self) -> str:
        """Describe what was run, on which data, and which values to check. `print(result)` gives the same.

        Returns
        -------
        str

        Examples
        --------
        >>> import o3plot
        >>> print(o3plot.detect(o3plot.load_example()).summary())  # doctest: +ELLIPSIS
        Robust (alpha = 0.05) flagged ...
        """
        return render_text(build_summary_sections(self._screening))

    __repr__ = summary

    @property
    def notes(self) -> list[str]:
        """Notes on what was omitted, transformed, masked or not tested, with the reasons.

        Returns
        -------
        list of str

        Examples
        --------
        >>> import o3plot
        >>> o3plot.detect(o3plot.load_example(), "boxplot", ignore="urban").notes[-1]
        'Left out (ignored): urban.'
        """
        return collect_notes(self._screening)

    def to_frame(self) -> pd.DataFrame:
        """List the flags: one row per flagged cell and level.

        Returns
        -------
        DataFrame
            `case`, `row`, `variables`, `size`, `detector`, `alpha` and `score`; and `group` under `by`.

        Examples
        --------
        >>> import o3plot
        >>> flags = o3plot.detect(o3plot.load_example(), "mahalanobis").to_frame()
        >>> flags[flags["case"] == "Hawaii"]["variables"].iloc[0]
        ('white',)
        """
        return self._attach_provenance(frames.build_flags_frame(self._screening))

    @property
    def cases(self) -> pd.DataFrame:
        """The flagged cases, worst first, each with the value to check.

        Returns
        -------
        DataFrame
            `row`; how many `subsets` flag it, and the `smallest`; its `severity`, which is 1 at the
            cut-off; the clearest `subset`; the most likely erroneous `variable`, with its `value`
            and the one `expected`.

        Examples
        --------
        >>> import o3plot
        >>> o3plot.detect(o3plot.load_example()).cases.loc["Hawaii", "variable"]
        'white'
        """
        return self._attach_provenance(frames.build_cases_frame(self._screening, rank_cases(self._screening)))

    @property
    def schema(self) -> pd.DataFrame:
        """The data dictionary: what each input column was taken for, and why.

        Edit it, and pass it back to `detect` as `schema`.

        Returns
        -------
        DataFrame
            A row per `column`: its `role`; the role's `source` and `evidence`; a derived column's `formula`;
            the declared `min`, `max`, `levels` and `missing_codes`; and the file's variable `label`.
            `required`, `unique` and `rules` are reserved, and empty.

        Examples
        --------
        >>> import o3plot
        >>> o3plot.detect(o3plot.load_example()).schema["role"].unique().tolist()
        ['measurement']
        """
        return self._attach_provenance(build_schema_frame(get_schema(self._screening.dataset)))

    @property
    def queries(self) -> pd.DataFrame:
        """Every value to check, worst finding first.

        Returns
        -------
        DataFrame
            A row per value: its `finding`, counted from 1; the `kind`; its `case`, `row` and `variable`;
            the `value`, and the one `expected`; the `problem`, in a sentence; and your `decision`,
            `new_value` and `reason`. Earlier decisions follow the undecided values. A file's table also has
            `file_row`, and cases whose labels are not unique have a `fingerprint`.

        Examples
        --------
        >>> import o3plot
        >>> o3plot.detect(o3plot.load_example()).queries["kind"].unique().tolist()
        ['outlier']
        """
        return self._attach_provenance(build_queries_frame(self._screening))

    def cleaned(self) -> pd.DataFrame:
        """Return your whole table after the decisions.

        Returns
        -------
        DataFrame
            Without the excluded cases, and with only the decided cells changed. From a file, every other
            cell is as in the file, so a column with 1.10 or 007 in it is text, and missing codes stay.
            `write_table` writes it, and frames derived from it, in the input's own format.

        Examples
        --------
        >>> import o3plot
        >>> table = o3plot.load_example()
        >>> queries = o3plot.detect(table).queries
        >>> queries.loc[queries["case"] == "Hawaii", "decision"] = "exclude"
        >>> len(o3plot.detect(table, decisions=queries).cleaned())
        50
        """
        cleaned_table = frames.make_cleaned_table(self._screening)
        frame = cleaned_table.to_frame()
        if cleaned_table.source.origin is not None:
            # Without the input's metadata, a derived frame's missing codes would be written as values.
            set_inherited_provenance(frame, inputs=self._get_inputs(), cleaned=cleaned_table.without_file())
        return self._attach_provenance(frame, cleaned=cleaned_table)

    @validate_keywords
    def nearest(self, n: int = 5) -> pd.DataFrame:
        """List the most extreme cases that the sweep did not flag.

        Parameters
        ----------
        n : int, default 5
            How many, at most.

        Returns
        -------
        DataFrame
            With the columns of `cases`.

        Examples
        --------
        >>> import o3plot
        >>> nearest = o3plot.detect(o3plot.load_example()).nearest(3)
        >>> len(nearest), bool((nearest["severity"] < 1).all())
        (3, True)
        """
        ranking = frames.rank_nearest_cases(self._screening, n)
        return self._attach_provenance(frames.build_cases_frame(self._screening, ranking))

    @property
    def subsets(self) -> pd.DataFrame:
        """Every subset, in the plot's order.

        Returns
        -------
        DataFrame
            `variables`, `size`, the cases `tested`, its `outliers` and its `status`.

        Examples
        --------
        >>> import o3plot
        >>> len(o3plot.detect(o3plot.load_example(), max_size=2).subsets)
        28
        """
        return self._attach_provenance(frames.build_subsets_frame(self._screening))

    @property
    def variables(self) -> pd.DataFrame:
        """Every variable that was analysed.

        Returns
        -------
        DataFrame
            `count`, `missing`, `minimum`, `maximum`, `strongest_correlation`, `correlated_with`, the
            `subsets` with outliers that contain it and, if any was rescaled, its `scale`.

        Examples
        --------
        >>> import o3plot
        >>> o3plot.detect(o3plot.load_example()).variables.loc["murder", "correlated_with"]
        'single'
        """
        return self._attach_provenance(frames.build_variables_frame(self._screening))

    @property
    def methods(self) -> pd.DataFrame:
        """What each method found, at each level.

        Returns
        -------
        DataFrame
            `alpha`, and the numbers of `cases`, `flags`, `subsets` with outliers and `subsets_tested`.

        Examples
        --------
        >>> import o3plot
        >>> o3plot.detect(o3plot.load_example(), ["robust", "pcs"]).methods["subsets_tested"].tolist()
        [127, 120]
        """
        return self._attach_provenance(agreement.build_methods_frame(self._screening))

    def agreement(self) -> pd.DataFrame:
        """Measure the agreement of each pair of methods.

        Returns
        -------
        DataFrame
            Methods x methods: of the cells that both tested and either flags, the fraction that both flag.

        Examples
        --------
        >>> import o3plot
        >>> o3plot.detect(o3plot.load_example(), ["mcd", "bacon"]).agreement().shape
        (2, 2)
        """
        return self._attach_provenance(agreement.build_agreement_frame(self._screening))

    @validate_keywords
    def scores(self, variables: Names | None = None, *, detector: str | None = None) -> pd.DataFrame:
        """List every case on one subset, highest score first.

        Parameters
        ----------
        variables : variable or list, optional
            The subset; by default all the variables. If it was not swept, every case is "not tested".
        detector : str, optional
            By default every method.

        Returns
        -------
        DataFrame
            `score`, `status`, `cutoff` and `p_value` where the method has them, and `row`. Several methods
            or levels are stacked, with `detector` and `alpha`. `attrs["counts"]` counts each status.

        Examples
        --------
        >>> import o3plot
        >>> o3plot.detect(o3plot.load_example(), "mahalanobis").scores("white").index[0]
        'Hawaii'
        """
        table = self._screening.dataset.scored
        if variables is None:
            subset = list(range(table.without_keys.variable_count))
        else:
            subset = table.get_indices(variables)
        if table.is_category[subset].all():
            raise InputError("Scores need a subset with at least one numeric variable.")
        method_indices = self._screening.find_method_indices(detector)
        return self._attach_provenance(frames.build_scores_frame(self._screening, subset, method_indices))

    def annotated(self) -> pd.DataFrame:
        """Return the original table, with what was found for each case.

        Returns
        -------
        DataFrame
            Every column as it was, then `o3_status` and `o3_subsets` (over all subsets), and
            `o3_status_together` and `o3_score_together` (on all the variables).

        Examples
        --------
        >>> import o3plot
        >>> o3plot.detect(o3plot.load_example()).annotated().loc["Ohio", "o3_status"]
        'clear'
        """
        return self._attach_provenance(frames.build_annotated_frame(self._screening))

    @validate_keywords
    def select(
        self,
        *,
        cases: Names | None = None,
        variables: Names | None = None,
        containing: Names | None = None,
        size: int | Iterable[int] | None = None,
        detector: str | Iterable[str] | None = None,
        alpha: float | Iterable[float] | None = None,
        top: int | None = None,
    ) -> O3Result:
        """Select some of the flags. Nothing is recomputed, and the others count as "not selected".

        Parameters
        ----------
        cases : case or list, optional
            Keep the flags of these cases.
        variables : variable or list, optional
            Keep the subsets made only of these.
        containing : variable or list, optional
            Keep the subsets that contain all of these.
        size : int or list, optional
            Keep the subsets with this many variables.
        detector : name or list, optional
            Keep these methods.
        alpha : float or list, optional
            Keep these levels.
        top : int, optional
            Then keep this many of the worst cases.

        Returns
        -------
        O3Result

        Examples
        --------
        >>> import o3plot
        >>> list(o3plot.detect(o3plot.load_example(), "mahalanobis").select(top=1).cases.index)
        ['District of Columbia']
        """
        screening = self._screening
        if detector is not None or alpha is not None:
            screening = selection.select_levels(screening, detector, alpha)
        return O3Result(selection.select_flags(screening, cases, variables, containing, size, top))

    def save(self, path: str | os.PathLike[str], **options: Unpack[FigureOptions]) -> None:
        """Save the O3 plot, the explorer or the result itself.

        Parameters
        ----------
        path : path
            `.png` (300 dpi), `.svg` or `.pdf` for the plot; `.html` for the explorer; `.o3` for the result,
            which `o3plot.load` opens. A `.o3` file holds your whole table, unanalysed columns included.
        **options
            For a figure, those of `plot`.

        Examples
        --------
        >>> import o3plot
        >>> o3plot.detect(o3plot.load_example()).save("o3.svg", width=85)
        """
        target = validate_output_path(path, SAVE_FORMATS, self._get_inputs())
        if target.suffix.lower() == ".o3" and options:
            raise InputError(f"A saved result takes no figure options; got {min(options)}.")
        write_files({target: self._encode_file(target.suffix.lower(), options)})

    def explain(self, case: Hashable) -> Explanation:
        """Explain why a case is flagged, or how extreme it is if it is not.

        Parameters
        ----------
        case : label

        Returns
        -------
        Explanation
            Print it, or use its `sentences`, `values`, `minimal` and `plot()`.

        Examples
        --------
        >>> import o3plot
        >>> o3plot.detect(o3plot.load_example(), "mahalanobis").explain("Hawaii").minimal
        [('white',)]
        """
        return Explanation._from_rows(self._screening, self._screening.dataset.labels.find_rows([case]))[0]

    @validate_keywords
    def by_chance(
        self,
        tables: int = 40,
        *,
        random_state: int = 0,
        n_jobs: int | None = None,
        progress: bool | None = None,
    ) -> Chance:
        """Count the cases that the same sweep flags in clean tables shaped like this one.

        Parameters
        ----------
        tables : int, default 40
            How many to simulate. Each takes as long as the sweep did.
        random_state : int, default 0
            The seed for the tables.
        n_jobs, progress
            As in `detect`.

        Returns
        -------
        Chance
            Print it, or use its `found`, `expected`, `interval`, `counts` and `table`.

        Examples
        --------
        >>> import o3plot
        >>> chance = o3plot.detect(o3plot.load_example()).by_chance(10)
        >>> chance.found > chance.expected
        True
        """
        counts, table = simulate_null_counts(self._screening, tables, random_state, n_jobs, progress)
        return Chance(int((self._screening.case_counts > 0).sum()), counts, self._attach_provenance(table))

    @validate_keywords
    def refit(self, model: ModelSpec, exclude: Exclude | None = None, family: str | None = None) -> Refit:
        """Fit a model with and without the outliers; or, after decisions, as recorded and as cleaned.

        Parameters
        ----------
        model : str or function
            A formula in patsy's language, which may use any column of the original table. Or a function
            from that table, as a DataFrame, to a fitted statsmodels result, for any other model.
        exclude : "together", "anywhere", "raised" or list of cases
            The cases flagged on all the variables together; those flagged on any subset; those and the
            cases that lie apart; or those named. It must be given: the choice can change the conclusion.
            After decisions it is optional, and takes further cases out of the second fit.
        family : "linear", "logistic" or "poisson", optional
            For a formula. By default logistic if the response has two values, and otherwise linear.

        Returns
        -------
        Refit
            Print it, or use its `coefficients`, `fits`, `residuals`, `excluded`, `models` and `plot()`.

        Examples
        --------
        >>> import o3plot
        >>> result = o3plot.detect(o3plot.load_example())
        >>> result.refit("murder ~ poverty", exclude=["District of Columbia"]).fits["n"].tolist()
        [51, 50]
        """
        refit = Refit(self._screening, model, exclude, family)
        for frame in (refit.coefficients, refit.fits, refit.residuals, refit.excluded):
            self._attach_provenance(frame)
        return refit

    def excluded(self, exclude: Exclude | None = None) -> pd.DataFrame:
        """List the cases that `exclude` and your decisions remove.

        Parameters
        ----------
        exclude : "together", "anywhere", "raised" or list of cases
            As in `refit`.

        Returns
        -------
        DataFrame
            `row` and `reason`.

        Examples
        --------
        >>> import o3plot
        >>> o3plot.detect(o3plot.load_example()).excluded(["Ohio"])["reason"].tolist()
        ['Excluded by name. Not flagged.']
        """
        exclusion = resolve_exclusion(self._screening, exclude)
        return self._attach_provenance(build_excluded_frame(self._screening, exclusion))

    def methods_paragraph(self, exclude: Exclude | None = None) -> str:
        """Write a paragraph for a paper's methods section, followed by its references.

        Parameters
        ----------
        exclude : "together", "anywhere", "raised" or list of cases, optional
            As in `refit`. By default the paragraph excludes nothing.

        Returns
        -------
        str

        Examples
        --------
        >>> import o3plot
        >>> print(o3plot.detect(o3plot.load_example()).methods_paragraph())  # doctest: +ELLIPSIS
        We screened 51 cases on 7 variables ...
        """
        return format_methods_paragraph(self._screening, exclude)

    def _encode_file(self, suffix: str, options: FigureOptions) -> bytes:
        """Return the saved result for the `suffix` '.o3', and otherwise the figure drawn with `options`."""
        return encode_screening(self._screening) if suffix == ".o3" else self._render_figure(suffix, options)
