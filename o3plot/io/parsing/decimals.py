"""Parsing a cell as an exact decimal number."""

import re
from decimal import Decimal, InvalidOperation
from math import isfinite

from .numbers import read_number


def read_decimal(cell: object, decimal_mark: str = ".") -> Decimal | None:
    """Return the finite number that `read_number` reads, without rounding it to a float; otherwise None.

    A float gives the shortest decimal that identifies it in its own precision: 170.3, not 170.30000000000001.
    """
    number = read_number(cell, decimal_mark)
    if number is None or not isfinite(number):
        return None
    text = str(cell)
    if isinstance(cell, str):  # Remove the sign, currency symbols and thousands separators.
        text = re.sub(rf"[^\deE{decimal_mark}+-]", "", text).strip("+-").replace(decimal_mark, ".")
    try:
        exact = Decimal(text).copy_sign(Decimal(number))
    except InvalidOperation:
        return Decimal(repr(number))
    return exact if not isinstance(cell, str) or float(exact) == number else Decimal(repr(number))
