"""The figure methods of `O3Result`, which delegate to `plots`."""

from base64 import b64encode
from html import escape
from typing import Unpack

import pandas as pd
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from ..errors import validate_keywords
from ..io.provenance import InputFiles, get_inputs, set_provenance
from ..plots.o3.caption import format_manuscript_caption
from ..plots.o3.content import GridContent, build_grid_frame
from ..plots.options import DEFAULT_OPTIONS, FigureOptions, resolve_options
from ..plots.parallel_data import ScoreAxisKind, build_parallel_scores, build_parallel_values
from ..report.headline import format_headline
from ..report.summary import build_summary_sections, render_html
from ..results.result import ScreeningResult
from ..schema.names import Names
lazy from ..explorer.page import Explorer, build_explorer
lazy from ..plots.cases import draw_cases
lazy from ..plots.cutoff import draw_cutoff
lazy from ..plots.o3.drawing import draw_o3
lazy from ..plots.output import render_figure
lazy from ..plots.parallel import draw_parallel

_NOTEBOOK_DPI = 240
_NOTEBOOK_ZOOM = 0.5  # The image has twice its displayed size, for high-density screens.


class FigureMixin:
    """The methods of `O3Result` that draw figures, and its provenance helpers."""

    _screening: ScreeningResult

    def plot(self, ax: Axes | None = None, **options: Unpack[FigureOptions]) -> Axes:
        """Draw the O3 plot.

        Parameters
        ----------
        ax : Axes, optional
            By default a new figure, sized for the plot.
        **options
            Those below, which `save`, `caption`, `grid` and `explore` take too.
        view : {"auto", "full", "minimal"}, default "auto"
            "minimal" keeps the smallest subsets that flag each case. "auto" marks each case's attributed
            value; of more than 15 rows it keeps each case's three clearest, and the worst cases that fit.
        width : float, optional
            In millimetres. By default from 85 to 180, as the columns need.
        merge : bool, default False
            Give cases that first stand out on the same subsets one counted column.
        min_methods : int, default 1
            Keep the subsets and cases on which at least this many methods agree.
        panels : bool, default False
            One panel per method, on the same rows and columns.
        variable_order : {"count", "input"} or list, default "count"
            "count" runs from the least to the most often involved. Those listed come first.
        case_order : {"count", "input", "severity"} or list, default "count"
            As `variable_order`; "severity" puts the worst case first. With `by`, it applies within
            each group.
        highlight : case or list, optional
            Outline these cases, which are then always shown.
        names : dict, optional
            Display names. A key renames a variable, or else a case, a method or a group. Where two share
            a name, say which: "case:1".
        colors : colour or list, optional
            For the flags: one, or one per level (loosest first) or number of methods.
        theme : {"color", "bw"}, default "color"
        title : str, optional
        legend : bool, default True
        caption : bool, default True
            Whether to write under the figure what it shows and leaves out. See the method `caption`.
        counts : bool, default False
            Count each row's cases and each column's subsets in the margins, drawn or not.

        Returns
        -------
        Axes

        Examples
        --------
        >>> import o3plot
        >>> ax = o3plot.detect(o3plot.load_example()).plot(width=85, names={"hs_grad": "high school"})
        """
        return self._attach_figure_provenance(draw_o3(self._screening, ax, resolve_options(options)))

    def caption(self, **options: Unpack[FigureOptions]) -> str:
        """Return the O3 plot's caption for a manuscript: how to read it, the method, and what is left out.

        Parameters
        ----------
        **options
            Those given to `plot` or `save`, since they decide what is drawn.

        Returns
        -------
        str

        Examples
        --------
        >>> import o3plot
        >>> print(o3plot.detect(o3plot.load_example()).caption(width=85))  # doctest: +ELLIPSIS
        O3 plot (Unwin 2019) of 51 cases and 7 variables. Each row is a subset of the variables...
        """
        return format_manuscript_caption(GridContent(self._screening, resolve_options(options)))

    def grid(self, **options: Unpack[FigureOptions]) -> pd.DataFrame:
        """Return the O3 plot's right block as a table.

        Parameters
        ----------
        **options
            Those of `plot`.

        Returns
        -------
        DataFrame
            Subsets down, cases across. NaN is not tested and 0 is clear. 1 and above are flags, which
            `attrs["codes"]` explains; -1 is a flag that `min_methods` or a selection leaves out; -2 is
            apart. A batch is one column, after the cases, labelled such as "30 cases".
            `attrs["omissions"]` says what the view leaves out.

        Examples
        --------
        >>> import o3plot
        >>> o3plot.detect(o3plot.load_example(), "mahalanobis").grid().columns[-1]
        'District of Columbia'
        """
        return self._attach_provenance(build_grid_frame(self._screening, resolve_options(options)))

    @validate_keywords
    def plot_cases(self, top: int = 6, *, width: float | None = None) -> Figure:
        """Draw the worst cases and batches, one small panel each, in the view where they stand out.

        A panel has the value to check, as `cases` names it, on its vertical axis, with what was expected.
        A value that was tested against its history or its group is drawn on its subject's line, or in its
        group's strip. If no case is flagged or apart, the figure says so and shows those of `nearest`.

        Parameters
        ----------
        top : int, default 6
            How many panels, up to 60.
        width : float, optional
            In millimetres. By default from 85 to 180, as the panels need.

        Returns
        -------
        Figure

        Examples
        --------
        >>> import o3plot
        >>> len(o3plot.detect(o3plot.load_example()).plot_cases(top=2).axes)
        2
        """
        return self._attach_figure_provenance(draw_cases(self._screening, top, width))

    def explore(self, **options: Unpack[FigureOptions]) -> Explorer:
        """Make the interactive view, for a notebook. It embeds the labels and every column that was used.

        Parameters
        ----------
        **options
            Those of `plot`.

        Returns
        -------
        Explorer
            A notebook shows it; its `html` is the whole page, as `save("o3.html")` writes it.

        Examples
        --------
        >>> import o3plot
        >>> "Hawaii" in o3plot.detect(o3plot.load_example()).explore().html
        True
        """
        return build_explorer(self._screening, resolve_options(options))

    @validate_keywords
    def plot_parallel(
        self,
        ax: Axes | None = None,
        *,
        cases: Names | None = None,
        subset: Names | None = None,
        detector: str | None = None,
        width: float | None = None,
    ) -> Axes:
        """Draw the data in parallel coordinates, with the flagged cases highlighted and the worst named.

        Parameters
        ----------
        ax : Axes, optional
            By default a new figure.
        cases : case or list, optional
            Highlight these instead.
        subset : variable or list, optional
            Highlight the cases flagged on this subset.
        detector : str, optional
            Highlight those that this method flags. By default, any.
        width : float, default 180
            In millimetres.

        Returns
        -------
        Axes

        Examples
        --------
        >>> import o3plot
        >>> ax = o3plot.detect(o3plot.load_example()).plot_parallel(cases=["Hawaii", "Ohio"])
        """
        lines = build_parallel_values(self._screening, cases, subset, detector)
        return self._attach_figure_provenance(draw_parallel(ax, lines, width))

    @validate_keywords
    def plot_scores(
        self,
        ax: Axes | None = None,
        *,
        across: ScoreAxisKind | None = None,
        cases: Names | None = None,
        subset: Names | None = None,
        detector: str | None = None,
        width: float | None = None,
    ) -> Axes:
        """Draw the scores in parallel coordinates, with each axis' cut-off.

        Parameters
        ----------
        ax : Axes, optional
            By default a new figure.
        across : {"subsets", "methods"}, optional
            One method's scores on the ten subsets where most cases first stand out, or each method's on
            one subset. By default "methods" if there are several, or if `subset` is given.
        cases : case or list, optional
            Highlight these, in place of those flagged on some axis.
        subset : variable or list, optional
            For "methods". By default as in `plot_cutoff`.
        detector : str, optional
            For "subsets", if the result has several methods.
        width : float, default 180
            In millimetres.

        Returns
        -------
        Axes

        Examples
        --------
        >>> import o3plot
        >>> ax = o3plot.detect(o3plot.load_example(), ["robust", "mahalanobis"]).plot_scores()
        """
        lines = build_parallel_scores(self._screening, across, cases, subset, detector)
        return self._attach_figure_provenance(draw_parallel(ax, lines, width))

    @validate_keywords
    def plot_cutoff(
        self,
        ax: Axes | None = None,
        *,
        subset: Names | None = None,
        detector: str | None = None,
        width: float | None = None,
    ) -> Axes:
        """Draw one subset's sorted scores against the cut-off: a chi-square Q-Q plot, for a distance.

        Parameters
        ----------
        ax : Axes, optional
            By default a new figure.
        subset : variable or list, optional
            One that was swept. By default all the variables together or, if they were not tested, the
            worst case's clearest subset.
        detector : str, optional
            Needed if the result has several methods.
        width : float, default 110
            In millimetres.

        Returns
        -------
        Axes

        Examples
        --------
        >>> import o3plot
        >>> o3plot.detect(o3plot.load_example(), "mahalanobis").plot_cutoff().get_xlabel()
        'Chi-square quantile, 7 df'
        """
        return self._attach_figure_provenance(draw_cutoff(self._screening, ax, subset, detector, width))

    def _repr_html_(self) -> str:
        """Return the summary as HTML, followed by the O3 plot if there is a flag or a cluster."""
        screening = self._screening
        summary = render_html(build_summary_sections(screening))
        if not len(screening.cells.row) and not screening.clusters:
            return summary
        figure = draw_o3(screening, None, DEFAULT_OPTIONS, use_pyplot=False).figure
        image = b64encode(render_figure(figure, ".png", _NOTEBOOK_DPI)).decode()
        width = round(figure.get_figwidth() * _NOTEBOOK_DPI * _NOTEBOOK_ZOOM)
        alt_text = escape(f"O3 plot. {format_headline(screening)}")
        return f'{summary}<img src="data:image/png;base64,{image}" width="{width}" alt="{alt_text}">'

    def _render_figure(self, suffix: str, options: FigureOptions) -> bytes:
        """Return the O3 plot in the file format of `suffix`, or the explorer for '.html'."""
        if suffix == ".html":
            return self.explore(**options).html.encode()
        ax = draw_o3(self._screening, None, resolve_options(options), use_pyplot=False)
        return render_figure(ax, suffix)

    def _get_inputs(self) -> InputFiles:
        """Return the files that no output may overwrite, including the decisions file."""
        dataset = self._screening.dataset
        return dataset.source.inputs.add_origins([dataset.decisions.origin])

    def _attach_provenance(self, frame: pd.DataFrame, **provenance: object) -> pd.DataFrame:
        """Record the input files on `frame`, so that `write_table` does not overwrite one with it."""
        dataset = self._screening.dataset
        inputs = dataset.source.inputs
        return set_provenance(frame, inputs=inputs, decisions=dataset.decisions.origin, **provenance)

    def _attach_figure_provenance[T: Axes | Figure](self, artist: T) -> T:
        """Add the input files to those of the figure of `artist`, which may show several results.

        `save_figure` then refuses to overwrite them.
        """
        figure = artist.figure.figure
        set_provenance(figure, inputs=self._get_inputs().add_origins(get_inputs(figure).origins))
        return artist
