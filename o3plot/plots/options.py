"""The options of the O3 figure, shared by `grid`, `plot`, `caption`, `save` and the command line."""

from collections.abc import Hashable, Mapping, Sequence
from numbers import Real
from typing import Annotated, Any, Literal, TypedDict, cast, get_args

from ..errors import InputError, check_choice, check_count, check_options
from ..schema.names import Names

View = Literal["auto", "full", "minimal"]
Theme = Literal["color", "bw"]
VariableOrder = Literal["count", "input"]
CaseOrder = Literal["count", "input", "severity"]
ColorSpec = str | tuple[float, ...]  # a matplotlib color

ORDER_NAMES = get_args(CaseOrder)  # the valid string values of `case_order` and `variable_order`
PAGE_WIDTH = 180  # mm: a journal page
COLUMN_WIDTH = 85  # mm: one of a journal page's two columns
MIN_WIDTH = 40  # mm
MAX_WIDTH = 1000  # mm


class FigureOptions(TypedDict, total=False):
    """Each option's type and default. `O3Result.plot` documents them."""

    view: Annotated[View, "auto"]
    width: Annotated[float | None, None]
    merge: Annotated[bool, False]
    min_methods: Annotated[int, 1]
    panels: Annotated[bool, False]
    variable_order: Annotated[VariableOrder | Sequence[Hashable], "count"]
    case_order: Annotated[CaseOrder | Sequence[Hashable], "count"]
    highlight: Annotated[Names | None, None]
    names: Annotated[Mapping[Any, str] | None, None]
    colors: Annotated[ColorSpec | Sequence[ColorSpec] | None, None]
    theme: Annotated[Theme, "color"]
    title: Annotated[str | None, None]
    legend: Annotated[bool, True]
    caption: Annotated[bool, True]
    counts: Annotated[bool, False]


DEFAULT_OPTIONS = cast(
    FigureOptions, {name: get_args(hint)[1] for name, hint in FigureOptions.__annotations__.items()}
)


def resolve_options(user_options: FigureOptions) -> FigureOptions:
    """Validate `user_options` and fill in the defaults. The drawing code requires every key."""
    check_options(user_options, DEFAULT_OPTIONS)
    options = DEFAULT_OPTIONS | user_options
    check_choice("view", options["view"], get_args(View))
    check_choice("theme", options["theme"], get_args(Theme))
    check_count("min_methods", options["min_methods"])
    check_width(options["width"])
    if isinstance(options["variable_order"], str):
        check_choice("variable_order", options["variable_order"], get_args(VariableOrder))
    if isinstance(options["case_order"], str):
        check_choice("case_order", options["case_order"], ORDER_NAMES)
    if options["names"] is not None and not isinstance(options["names"], Mapping):
        raise InputError("names must be a dict from a variable, case or method to its display name.")
    if isinstance(options["caption"], str):
        raise InputError("caption must be True or False, not a string. For custom text, use title.")
    return options


def check_width(width: object) -> None:
    """Raise InputError unless `width` is None or a number of millimeters within the limits."""
    if width is not None and not (isinstance(width, Real) and MIN_WIDTH <= float(width) <= MAX_WIDTH):
        raise InputError(f"width is in millimetres, from {MIN_WIDTH} to {MAX_WIDTH}; got {width!r}.")
