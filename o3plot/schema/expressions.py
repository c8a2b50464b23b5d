"""Arithmetic expressions over columns. An expression is data: it is parsed with `ast`, and never executed."""

import ast
import keyword
import re
import unicodedata
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from .._utils.formatting import format_list
from ..errors import InputError, format_unknown_name

MAX_EXPRESSION_LENGTH = 2000  # characters
MAX_EXPRESSION_DEPTH = 200  # operations, each of which is an operand of the next

_QUOTED_NAME = re.compile(r"`((?:[^`]|``)+)`")
_OPERATOR_NAMES = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**"}
_OPERATORS: dict[str, Callable[..., np.ndarray]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "**": np.power,
    "negate": np.negative,
}
_FUNCTIONS: dict[str, Callable[..., np.ndarray]] = {
    "abs": np.abs,
    "exp": np.exp,
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "sqrt": np.sqrt,
}
# By operation and operand index: that operand, given the result and the other operand.
_INVERSES: dict[tuple[str, int], Callable[..., np.ndarray]] = {
    ("+", 0): np.subtract,
    ("+", 1): np.subtract,
    ("-", 0): np.add,
    ("-", 1): lambda result, left: left - result,
    ("*", 0): np.divide,
    ("*", 1): np.divide,
    ("/", 0): np.multiply,
    ("/", 1): lambda result, left: left / result,
    ("**", 0): lambda result, exponent: (
        np.where(exponent % 2 == 1, np.sign(result), np.sign(result) ** 0.5)
        * np.abs(result) ** (1 / exponent)
    ),
    ("**", 1): lambda result, base: np.log(result) / np.log(base),
    ("negate", 0): np.negative,
    ("exp", 0): np.log,
    ("log", 0): np.exp,
    ("log2", 0): np.exp2,
    ("log10", 0): lambda result: 10.0**result,
    ("sqrt", 0): lambda result: np.where(result < 0, np.nan, result**2),
}


class Operand(NamedTuple):
    """A column's value in the same row or, if `is_lagged`, at the previous time."""

    column: Hashable
    is_lagged: bool = False


class Operation(NamedTuple):
    name: str
    arguments: tuple[Expression, ...]


type Expression = float | Operand | Operation


def parse_expression(text: str, column_names: Iterable[Hashable]) -> Expression:
    """Parse `text`, or raise InputError naming what is not allowed.

    A column name that is not an identifier stands in backticks. `^` and `**` both mean a power.
    """
    if len(text) > MAX_EXPRESSION_LENGTH:
        raise InputError(
            f"The expression has {len(text):,} characters; the limit is {MAX_EXPRESSION_LENGTH:,}."
        )
    columns = {str(name): name for name in column_names}
    # Python normalizes identifiers, so that a bare µg becomes μg.
    names = {unicodedata.normalize("NFKC", spelling): name for spelling, name in columns.items()} | columns

    def replace_quoted_name(match: re.Match[str]) -> str:
        spelling = match[1].replace("``", "`")
        if spelling not in columns:
            raise InputError(format_unknown_name("column", spelling, columns))
        placeholder = f"_quoted_{match.start()}_"
        names[placeholder] = columns[spelling]
        return placeholder

    source = _QUOTED_NAME.sub(replace_quoted_name, text).replace("^", "**")
    if invalid := re.search(r"[^\w\s.+*/(),-]", source):
        raise InputError(f"{invalid[0]!r} is not allowed in the expression {text!r}, outside backticks.")
    try:
        if re.search(r"(?<![\w.])(?!\d+\.?\d*[eE][-+]?\d+\b)\d+\.?\d*[^\W\d]", source):
            raise SyntaxError("a name cannot start with a digit")
        tree = ast.parse(" ".join(source.split()), mode="eval")
    except (SyntaxError, RecursionError, MemoryError) as error:
        raise InputError(
            f"The expression {text!r} is not valid. Put a column name with spaces or symbols in backticks."
        ) from error
    return _convert_node(tree.body, names, depth=0)


def _convert_node(node: ast.expr, names: Mapping[str, Hashable], depth: int) -> Expression:
    """Return the expression for one syntax node. `names` maps spellings to columns."""
    if depth > MAX_EXPRESSION_DEPTH:
        raise InputError(f"The expression chains more than {MAX_EXPRESSION_DEPTH} operations.")
    match node:
        case ast.Constant(value=int() | float() as value) if (
            not isinstance(value, bool) and abs(value) < 1e308
        ):
            return float(str(value))
        case ast.Name() | ast.Attribute():  # R's names, such as Sepal.Length, parse as attributes.
            spelling = ast.unparse(node)
            if spelling not in names:
                raise InputError(format_unknown_name("column", spelling, dict.fromkeys(names.values())))
            return Operand(names[spelling])
        case ast.UnaryOp(op=ast.UAdd()):
            return _convert_node(node.operand, names, depth + 1)
        case ast.UnaryOp(op=ast.USub()):
            return Operation("negate", (_convert_node(node.operand, names, depth + 1),))
        case ast.BinOp() if type(node.op) in _OPERATOR_NAMES:
            arguments = tuple(_convert_node(child, names, depth + 1) for child in (node.left, node.right))
            return Operation(_OPERATOR_NAMES[type(node.op)], arguments)
        case ast.Call(func=ast.Name(id=name), args=[argument_node], keywords=[]) if name in (
            *_FUNCTIONS,
            "lag",
        ):
            argument = _convert_node(argument_node, names, depth + 1)
            if name != "lag":
                return Operation(name, (argument,))
            if isinstance(argument, Operand) and not argument.is_lagged:
                return argument._replace(is_lagged=True)
            raise InputError("lag() takes the name of one column.")
    raise InputError(
        f"{ast.unparse(node)!r} is not allowed. An expression has numbers, columns, + - * / **, and the "
        f"functions {format_list([*_FUNCTIONS, 'lag'])} with one argument."
    )


def quote_name(name: Hashable) -> str:
    """Return a column's name as it is written in an expression."""
    text = str(name)
    words = text.split(".")
    if text.isascii() and all(word.isidentifier() and not keyword.iskeyword(word) for word in words):
        return text
    return "`" + text.replace("`", "``") + "`"


def iter_operands(expression: Expression) -> Iterator[Operand]:
    """Yield each occurrence of a column, from left to right."""
    if isinstance(expression, Operand):
        yield expression
    elif isinstance(expression, Operation):
        for argument in expression.arguments:
            yield from iter_operands(argument)


@np.errstate(all="ignore")
def evaluate_expression(expression: Expression, values: Mapping[Operand, np.ndarray]) -> np.ndarray:
    """Return the value in each row. It is NaN or infinite where an operand is missing or out of domain."""
    if isinstance(expression, Operand):
        return values[expression]
    if not isinstance(expression, Operation):
        return np.asarray(expression)
    function = _OPERATORS.get(expression.name) or _FUNCTIONS[expression.name]
    return function(*(evaluate_expression(argument, values) for argument in expression.arguments))


@np.errstate(all="ignore")
def solve_expression(
    expression: Expression, unknown: Operand, result: np.ndarray, values: Mapping[Operand, np.ndarray]
) -> np.ndarray:
    """Return the values of `unknown` for which the expression equals `result`; NaN where there is none.

    Parameters
    ----------
    expression : it is solved only if `unknown` occurs exactly once, and not inside abs()
    unknown : the operand to solve for
    result : per row, the required value of the expression
    values : per row, the other operands
    """
    no_solution = np.full(np.shape(result), np.nan)
    if list(iter_operands(expression)).count(unknown) != 1:
        return no_solution
    while isinstance(expression, Operation):
        arguments = list(expression.arguments)
        index = next(index for index, argument in enumerate(arguments) if unknown in iter_operands(argument))
        if (inverse := _INVERSES.get((expression.name, index))) is None:
            return no_solution
        expression = arguments.pop(index)
        result = inverse(result, *(evaluate_expression(argument, values) for argument in arguments))
    return np.where(np.isfinite(result), result, np.nan)
