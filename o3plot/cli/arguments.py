"""The command's arguments."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from typing import Any, NoReturn

from .. import __version__
from ..detectors.registry import DEFAULT_DETECTOR, DETECTORS
from ..errors import InputError, format_unknown_name

_LIST: dict[str, Any] = {"nargs": "+", "action": "extend"}  # Repeating such an option adds to its list.


class _Parser(ArgumentParser):
    """A parser that raises InputError instead of printing its usage and exiting."""

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}. See o3plot --help.")


def parse_arguments(argv: Sequence[str] | None) -> Namespace:
    """Parse `argv`. Raise InputError for an unknown option, or unless exactly one input is specified."""
    parser = _build_parser()
    arguments, unknown_args = parser.parse_known_args(argv)
    if unknown_args and unknown_args[0].startswith("-"):
        message = format_unknown_name(
            "option", unknown_args[0].partition("=")[0], parser._option_string_actions
        )
        raise InputError(message.partition(" Choose from")[0])
    if unknown_args:
        parser.error(f"unexpected argument {unknown_args[0]!r}")
    if (arguments.file is None) != arguments.example:
        parser.error("give one FILE, before the options, or --example")
    return arguments


def _build_parser() -> ArgumentParser:
    """Return the parser with every option of the command."""
    parser = _Parser(
        prog="o3plot",
        usage="o3plot FILE [-o o3.svg] [options]\n       o3plot --example [-o o3.svg] [options]",
        description="Run an outlier detector on every subset of a table's variables, print a summary, "
        "and draw which cases are flagged on which subsets.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add(
        "file",
        nargs="?",
        metavar="FILE",
        help="a CSV, TSV, Excel, SPSS, Stata or Parquet file; - for standard input; or a saved .o3 result",
    )
    add("--example", action="store_true", help="use the built-in table of US state crime figures")
    add(
        "-o",
        "--output",
        action="append",
        default=[],
        metavar="PATH",
        help="the O3 plot: .png, .svg or .pdf; the explorer: .html; or the result itself, with "
        "the whole table: .o3",
    )
    add("--version", action="version", version=f"o3plot {__version__}")

    add = parser.add_argument_group("reading").add_argument
    add("--schema", metavar="PATH", help="a table that says what the columns are")
    add("--write-schema", metavar="PATH", help="write what each column was taken for, to edit and pass back")
    add(
        "--variables",
        **_LIST,
        metavar="NAME",
        help="names or patterns; default: the measurements and ratings",
    )
    add("--ignore", **_LIST, metavar="COLUMN", help="names or patterns of columns not to analyse")
    add("--missing", **_LIST, metavar="CODE", help="codes for a missing value: -999, or age=99, or none")
    add("--text", **_LIST, metavar="COLUMN", help="columns that stay text, though they look like numbers")
    add("--labels", **_LIST, metavar="COLUMN", help="default: the first column that names the cases")
    add("--sep", help="the separator, such as ';' or tab")
    add("--decimal", help="the decimal mark, . or ,")
    add("--encoding", help="such as utf-8 or cp1250")
    add("--sheet", help="a worksheet's name, or its position from 0")
    add("--header", type=int, metavar="ROW", help="the row of names, from 1; 0 for none")
    add("--rows", metavar="FIRST:LAST", help="the rows that are cases, from 1, such as 3:120 or 3:")

    add = parser.add_argument_group("detecting").add_argument
    add(
        "--detector",
        **_LIST,
        metavar="NAME",
        help=f"{', '.join(DETECTORS)}; or a PyOD or scikit-learn class, such as IForest or "
        f"LocalOutlierFactor. Several are compared. Default: {DEFAULT_DETECTOR}",
    )
    add("--alpha", **_LIST, type=float, metavar="A", help="tolerance levels")
    add("--variant", help="cran: the R package's rule, for hdoutliers (which it implies) and pcs")
    add("--support", type=float, metavar="SHARE", help="for mcd and pcs: the share of cases to fit (0.75)")
    add(
        "--threshold",
        **_LIST,
        type=float,
        metavar="T",
        help="for mahalanobis: flag squared distances from T",
    )
    add("--coef", **_LIST, type=float, metavar="C", help="for boxplot: the fences, in hinge spreads")
    add("--response", metavar="COLUMN", help="for cooks: the column to predict")
    add("--cutoff", help="for cooks: a number, 4/n or 3*mean")
    add("--flags", metavar="PATH", help="draw the flags in this table instead of detecting")
    add("--by", **_LIST, metavar="COLUMN", help="judge each case within its group")
    add("--subject", **_LIST, metavar="COLUMN", help="whose measurement a row is, or none; default: a guess")
    add("--time", metavar="COLUMN", help="when it was made, or none; default: a guess")
    add("--reference", metavar="FILE", help="judge each case against this trusted table, read like FILE")
    add("--transform", **_LIST, metavar="SCALE", help="auto, log, sqrt or none; or pairs such as price=log")
    add("--min-size", type=int, metavar="K", help="the smallest subsets")
    add("--max-size", type=int, metavar="K", help="the largest subsets; default: what takes seconds")
    add("--containing", **_LIST, metavar="NAME", help="only the subsets with all these variables")
    add("--jobs", type=int, metavar="N", help="workers; default: every core, when it pays")
    add("--seed", type=int, default=0, help="for the random methods")

    add = parser.add_argument_group("cleaning").add_argument
    add("--valid", **_LIST, metavar="RULE", help="such as age=18:110, sex=f,m, dose=0: or q1:q20=1,2,3,4")
    add("--queries", metavar="PATH", help="write a sheet of the values to check, with room for decisions")
    add("--decisions", metavar="PATH", help="apply that sheet, filled in, before the sweep")
    add(
        "--cleaned",
        metavar="PATH",
        help="write the table after the decisions: text, .xlsx, .sav, .dta or .parquet",
    )
    add("--check", action="store_true", help="exit with status 3 while a finding is undecided")

    add = parser.add_argument_group("selecting").add_argument
    add("--cases", **_LIST, metavar="CASE", help="keep these cases")
    add("--within", **_LIST, metavar="NAME", help="keep the subsets made only of these variables")
    add("--top", type=int, metavar="N", help="keep the N worst cases")

    add = parser.add_argument_group("the O3 plot").add_argument
    add("--view", help="auto (default), full or minimal")
    add("--width", type=float, metavar="MM", help="of every figure")
    add("--merge", action="store_true", help="one column for cases with the same minimal subsets")
    add("--min-methods", type=int, metavar="M", help="keep the cells that at least M methods flag")
    add("--panels", action="store_true", help="one panel per method")
    add("--variable-order", **_LIST, metavar="NAME", help="count (default), input, or names")
    add("--case-order", **_LIST, metavar="CASE", help="count (default), severity, input, or labels")
    add("--highlight", **_LIST, metavar="CASE", help="here and in the parallel plots")
    add("--names", **_LIST, metavar="OLD=NEW", help="display names")
    add("--colors", **_LIST, metavar="COLOR", help="for the flags, in the legend's order")
    add("--theme", help="color (default) or bw")
    add("--style", help="a matplotlib style, such as dark_background")
    add("--title", help="above the plot")
    add("--no-legend", dest="legend", action="store_false", help="leave out the legend")
    add("--no-caption", dest="caption", action="store_false", help="leave out the caption")
    add("--counts", action="store_true", help="add marginal counts")

    add = parser.add_argument_group("other figures").add_argument
    add("--cases-plot", metavar="PATH", help="the six worst cases (or --top N), a panel each")
    add("--parallel-plot", metavar="PATH", help="the data in parallel coordinates")
    add("--scores-plot", metavar="PATH", help="the scores across subsets or methods")
    add("--cutoff-plot", metavar="PATH", help="the sorted scores against the cut-off")
    add("--subset", **_LIST, metavar="NAME", help="the subset for these and for --scores")
    add("--method", metavar="NAME", help="the detector for these, when several are compared")

    add = parser.add_argument_group("asking").add_argument
    add("--nearest", nargs="?", type=int, const=5, metavar="N", help="list the most extreme unflagged cases")
    add("--explain", metavar="CASE", help="say why this case is flagged")
    add("--explain-plot", metavar="PATH", help="and draw it")
    add(
        "--by-chance", nargs="?", type=int, const=40, metavar="TABLES", help="count the flags in clean tables"
    )
    add("--refit", metavar="FORMULA", help="fit a model with and without the excluded cases")
    add("--family", help="linear, logistic or poisson; default: logistic for a response with two values")
    add("--exclude", **_LIST, metavar="RULE", help="together, anywhere, raised, or cases")
    add("--refit-plot", metavar="PATH", help="the two fits and the assumption checks")

    add = parser.add_argument_group("tables (.csv, .tsv or .xlsx) and text").add_argument
    add("--table", metavar="PATH", help="one row per flagged cell")
    add("--ranking", metavar="PATH", help="one row per flagged case, worst first")
    add("--scores", metavar="PATH", help="every case's score on one subset")
    add("--annotated", metavar="PATH", help="the data with flag and score columns")
    add("--excluded", metavar="PATH", help="the excluded cases, with reasons")
    add("--report", metavar="PATH", help="a workbook of every table")
    add("--paragraph", metavar="PATH", help="a methods paragraph: .txt or .md")
    add("--caption", dest="caption_file", metavar="PATH", help="the O3 plot's caption: .txt or .md")
    return parser
