"""Running the command. Every output is encoded before any is written, so an error changes no file."""

from argparse import Namespace
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import pandas as pd
lazy import matplotlib.pyplot as plt
lazy from matplotlib import style as matplotlib_style

from ..analysis.exclusion import EXCLUSION_RULES
from ..api.result import SAVE_FORMATS, O3Result
from ..errors import InputError, check_choice
from ..io.provenance import InputFiles, find_origin
from ..io.write import (
    DATA_FORMATS,
    FIGURE_FORMATS,
    TABLE_FORMATS,
    encode_tables,
    validate_output_path,
    write_files,
)
from ..plots.options import DEFAULT_OPTIONS, ORDER_NAMES, resolve_options
from ..report.decisions import build_decisions_frame
from ..report.summary import build_nearest_section, render_text
from ..screening.findings import get_open_findings
from .inputs import build_result, parse_pairs
lazy from ..plots.output import render_figure

_EXIT_UNDECIDED = 3  # the exit status of --check
_FIGURE_OPTIONS = ("cases_plot", "parallel_plot", "scores_plot", "cutoff_plot", "explain_plot", "refit_plot")
_TABLE_OPTIONS = ("table", "ranking", "scores", "annotated", "excluded", "queries", "cleaned", "write_schema")
_WORKSHEET_NAMES = {
    "table": "flags",
    "ranking": "cases",
    "write_schema": "schema",
}  # Any other is named after its option.
_FORMATS = {
    **dict.fromkeys(_FIGURE_OPTIONS, FIGURE_FORMATS),
    **dict.fromkeys(_TABLE_OPTIONS, TABLE_FORMATS),
    **dict.fromkeys(["paragraph", "caption_file"], (".txt", ".md")),
    "report": (".xlsx",),
    "cleaned": DATA_FORMATS,
}
_REQUIRES = {"explain_plot": "explain", "refit_plot": "refit", "family": "refit"}
_REQUIRES_WITHOUT_DECISIONS = {"refit": "exclude", "excluded": "exclude"}


def run_command(arguments: Namespace) -> tuple[str, int]:
    """Write the files that `arguments` request. Return the text to print and the exit status."""
    _check_required_options(arguments)
    figure_options = _build_figure_options(arguments)
    targets = _validate_targets(arguments)
    with _use_style(arguments.style):
        result = build_result(arguments)
        outputs = _Outputs(result, arguments, figure_options)
        _check_stored_inputs(result, targets)
        paragraphs = outputs.format_paragraphs()
        contents = {path: outputs.encode_file(option, path) for path, option in targets.items()}
    write_files(contents)
    privacy_notes = {".o3": ", which holds your whole table"}
    if result._screening.dataset.has_reference:
        privacy_notes[".o3"] += ", and the reference's analysed values"
        privacy_notes[".html"] = ", which holds values of the reference's cases, without their labels"
    file_lines = [f"Wrote {path}{privacy_notes.get(path.suffix.lower(), '')}" for path in contents]
    status = _EXIT_UNDECIDED if arguments.check and get_open_findings(result._screening) else 0
    return "\n\n".join([*paragraphs, "\n".join(file_lines) or "To draw it, add: -o o3.png"]), status


def _check_required_options(arguments: Namespace) -> None:
    """Raise InputError if an option is specified without another that it requires."""
    may_have_decisions = arguments.decisions or str(arguments.file).lower().endswith(".o3")
    requirements = _REQUIRES if may_have_decisions else _REQUIRES | _REQUIRES_WITHOUT_DECISIONS
    for option, required in requirements.items():
        if getattr(arguments, option) is not None and getattr(arguments, required) is None:
            hint = ": together, anywhere, or a list of cases" if required == "exclude" else ""
            raise InputError(f"--{option.replace('_', '-')} needs --{required}{hint}.")


def _build_figure_options(arguments: Namespace) -> Any:
    """Return the validated options of the O3 plot in `arguments`."""
    options: Any = {
        name: value for name in DEFAULT_OPTIONS if (value := getattr(arguments, name)) is not None
    }
    for name in {"variable_order", "case_order"} & set(options):
        options[name] = _parse_keyword_or_list(options[name], ORDER_NAMES)
    if "names" in options:
        pairs = parse_pairs(options["names"], "--names takes pairs such as hs_grad='High school'.")
        options["names"] = dict(pairs)
    resolve_options(options)
    return options


def _parse_keyword_or_list(items: list[str] | None, keywords: tuple[str, ...]) -> Any:
    """Return the only item of `items` if it is one of `keywords`, and otherwise `items`."""
    return items[0] if items and len(items) == 1 and items[0] in keywords else items


def _validate_targets(arguments: Namespace) -> dict[Path, str]:
    """Validate every output path before any input is read. Return each path's option name."""
    input_paths = (arguments.file, arguments.flags, arguments.reference, arguments.schema, arguments.style)
    inputs = InputFiles().add_origins(find_origin(path) for path in input_paths if path)
    requested = [(path, "output", SAVE_FORMATS) for path in arguments.output]
    requested += [
        (path, name, formats) for name, formats in _FORMATS.items() if (path := getattr(arguments, name))
    ]
    targets: dict[Path, str] = {}
    for path, name, formats in requested:
        protects_decisions = arguments.decisions and name != "queries"  # New queries may replace them.
        decision_origins = [find_origin(arguments.decisions)] if protects_decisions else []
        target = validate_output_path(path, formats, inputs.add_origins(decision_origins))
        if target.resolve() in map(Path.resolve, targets):
            raise InputError(f"Two outputs are both named {path}.")
        targets[target] = name
    return targets


def _check_stored_inputs(result: O3Result, targets: dict[Path, str]) -> None:
    """Raise InputError if one of `targets` is an input file that a saved `result` records."""
    for path, option in targets.items():
        inputs = result._screening.dataset.source.inputs if option == "queries" else result._get_inputs()
        validate_output_path(path, [path.suffix.lower()], inputs)


def _use_style(name: str | None) -> AbstractContextManager[object]:
    """Return a context manager for the Matplotlib style, or style file, `name`."""
    if name is None:
        return nullcontext()
    if not Path(name).is_file():
        check_choice("style", name, matplotlib_style.available)
    return matplotlib_style.context(name)


class _Outputs:
    """The text, figures and tables of a result that the command's arguments request."""

    def __init__(self, result: O3Result, arguments: Namespace, options: Any) -> None:
        self.result = result
        self.arguments = arguments
        self.options = options
        self.exclude = _parse_keyword_or_list(arguments.exclude, tuple(EXCLUSION_RULES))
        self.is_comparison = len(result._screening.methods) > 1
        self.explanation: Any = None if arguments.explain is None else result.explain(arguments.explain)
        self.refit: Any = None
        if arguments.refit is not None:
            self.refit = result.refit(arguments.refit, self.exclude, arguments.family)

    def format_paragraphs(self) -> list[str]:
        """Return the paragraphs to print: the summary, and each requested report."""
        result = self.result
        arguments = self.arguments
        paragraphs = [result.summary()]
        if self.is_comparison:
            agreement = result.agreement().rename_axis(index=None, columns=None)
            table = agreement.to_string(float_format="{:.2f}".format, na_rep="-")
            paragraphs.append(f"Agreement (flagged by both, as a share of flagged by either):\n{table}")
        if arguments.nearest is not None:
            paragraphs.append(render_text([build_nearest_section(result._screening, arguments.nearest)]))
        paragraphs += [str(report) for report in (self.explanation, self.refit) if report is not None]
        if arguments.by_chance is not None:
            chance = result.by_chance(arguments.by_chance, random_state=arguments.seed, n_jobs=arguments.jobs)
            paragraphs.append(str(chance))
        return paragraphs

    def encode_file(self, option: str, path: Path) -> bytes:
        """Return the content of the file that `option` requests at `path`."""
        suffix = path.suffix.lower()
        if option == "output":
            return self.result._encode_file(suffix, self.options)
        if option == "paragraph":
            return f"{self.result.methods_paragraph(self.exclude)}\n".encode()
        if option == "caption_file":
            return f"{self.result.caption(**self.options)}\n".encode()
        if option in _FIGURE_OPTIONS:
            return _encode_figure(self._get_figure_builders()[option], suffix)
        builders = self._get_table_builders()
        if option != "report":  # The query table and the cleaned data are always separate files.
            builders |= {"queries": lambda: self.result.queries, "cleaned": self.result.cleaned}
            builders["excluded"] = lambda: self.result.excluded(self.exclude)
        names = list(builders) if option == "report" else [_WORKSHEET_NAMES.get(option, option)]
        return encode_tables({name: builders[name]() for name in names}, path)

    def _get_figure_builders(self) -> dict[str, Callable[[], Any]]:
        """Return, by option name, a function that draws the figure."""
        result = self.result
        arguments = self.arguments
        width = arguments.width
        kwargs = {"subset": arguments.subset, "detector": arguments.method, "width": width}
        top_kwargs = {} if arguments.top is None else {"top": arguments.top}
        return {
            "cases_plot": lambda: result.plot_cases(width=width, **top_kwargs),
            "parallel_plot": lambda: result.plot_parallel(cases=arguments.highlight, **kwargs),
            "scores_plot": lambda: result.plot_scores(cases=arguments.highlight, **kwargs),
            "cutoff_plot": lambda: result.plot_cutoff(**kwargs),
            "explain_plot": lambda: self.explanation.plot(width=width),
            "refit_plot": lambda: self.refit.plot(width=width),
        }

    def _get_table_builders(self) -> dict[str, Callable[[], pd.DataFrame]]:
        """Return, by worksheet name, a function that builds each table of --report."""
        result = self.result
        arguments = self.arguments
        builders: dict[str, Callable[[], pd.DataFrame]] = {
            "variables": lambda: result.variables,
            "cases": lambda: result.cases,
            "scores": lambda: result.scores(arguments.subset, detector=arguments.method),
            "flags": result.to_frame,
            "schema": lambda: result.schema,
            "annotated": result.annotated,
        }
        if self.is_comparison:
            builders |= {"methods": lambda: result.methods, "agreement": result.agreement}
        decisions = result._screening.dataset.decisions
        if decisions.select():
            builders["account"] = lambda: build_decisions_frame(result._screening)
            builders["decisions"] = lambda: result.queries.dropna(subset="decision", ignore_index=True)
        if self.exclude or decisions.exclusions:
            builders["excluded"] = lambda: result.excluded(self.exclude)
        if self.refit:
            builders |= {"coefficients": lambda: self.refit.coefficients, "fits": lambda: self.refit.fits}
        return builders


def _encode_figure(draw: Callable[[], Any], suffix: str) -> bytes:
    """Call `draw`, and return its figure in the file format of `suffix`."""
    plt.switch_backend("agg")  # No window opens, and no toolkit is loaded.
    figure = draw().figure
    try:
        return render_figure(figure, suffix)
    finally:
        plt.close(figure)
