"""Escaping of formulas and subset names in output tables, and its inverse."""

import re
from collections.abc import Hashable, Iterable, Sequence

from .._utils.formatting import format_set
from ..errors import InputError, format_unknown_name
from .parsing.numbers import read_number

_FORMULA = re.compile(r"\s*[=+\-@].|[\t\r]", re.S)
_DIGITS = re.compile(r"[-+][-\d ().,/]*")  # such as a phone number, which contains nothing executable


def escape_formula(text: str) -> str:
    """Prefix `text` with an apostrophe if a spreadsheet would evaluate it as a formula."""
    is_formula = _FORMULA.match(text) and not _DIGITS.fullmatch(text) and read_number(text) is None
    return f"'{text}" if is_formula else text


def escape_reversibly(text: str) -> str:
    """Escape a cell that is read back, as in a query sheet. `unescape_formula` is the exact inverse.

    Unlike `escape_formula`, this also adds an apostrophe to text that already looks escaped, such as `'=a3`.
    """
    return f"'{text}" if _looks_escaped(text) else escape_formula(text)


def unescape_formula(text: str) -> str:
    """Remove the apostrophe that `escape_reversibly` added to `text`, if any."""
    return text[1:] if _looks_escaped(text) else text


def _looks_escaped(text: str) -> bool:
    return text.startswith("'") and bool(_FORMULA.match(text.lstrip("'")))


def _quote_name(name: Hashable) -> str:
    """Return `name` as text, quoted if it contains "+" or starts with a quotation mark."""
    text = str(name)
    return '"' + text.replace('"', '""') + '"' if "+" in text or text.startswith('"') else text


def join_subset(names: Iterable[Hashable]) -> str:
    """Format `names` as `a+b`. A name that contains "+" is quoted."""
    return "+".join(map(_quote_name, names))


def split_subset(text: str, names: Sequence[Hashable], size: int | None = None) -> list[Hashable]:
    """Return the variables among `names` that the subset `text` lists, with or without quotation marks.

    `size`, the number of variables, distinguishes the variable `a+b` from the variables `a` and `b`.
    """
    names_by_text = {str(name).strip(): name for name in names}
    names_by_text |= {format_name(name): name for format_name in (str, _quote_name) for name in names}
    subsets = _list_subset_parses(text, names_by_text)
    if not subsets:
        subsets = _list_subset_parses(unescape_formula(text), names_by_text)
    if not subsets:
        tokens = [token.strip() for token in unescape_formula(text).split("+")]
        unknown_name = next((token for token in tokens if token not in names_by_text), text)
        raise InputError(format_unknown_name("variable", unknown_name, names))
    subsets = [subset for subset in subsets if len(subset) == size] or subsets
    if len(subsets) > 1:
        raise InputError(
            f"The subset {text!r} could be {format_set(subsets[0])} or {format_set(subsets[1])}. "
            "Give its size in a column 'size', and put a name that has a + in quotation marks."
        )
    return subsets[0]


def _list_subset_parses(text: str, names_by_text: dict[str, Hashable]) -> list[list[Hashable]]:
    """Return every set of variables that `text` can denote, by dynamic programming over its prefixes."""
    tokens = text.split("+")
    max_token_count = max((name_text.count("+") + 1 for name_text in names_by_text), default=1)
    prefix_parses: list[list[list[Hashable]]] = [[[]]]  # element k: the parses of the first k tokens
    for end in range(1, len(tokens) + 1):
        parses: dict[frozenset[Hashable], list[Hashable]] = {}
        for start in range(max(0, end - max_token_count), end):
            name_text = "+".join(tokens[start:end])
            name_text = name_text if name_text in names_by_text else name_text.strip()
            for prefix in prefix_parses[start]:
                if name_text in names_by_text and names_by_text[name_text] not in prefix:
                    subset = [*prefix, names_by_text[name_text]]
                    parses.setdefault(frozenset(subset), subset)
        prefix_parses.append(list(parses.values()))
    return prefix_parses[-1]
