"""What a schema says about one column."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

type Role = Literal[
    "measurement",
    "rating",
    "indicator",
    "category",
    "derived",
    "identifier",
    "subject",
    "time",
    "date",
    "text",
    "ignored",
]
type RoleSource = Literal["declared", "metadata", "inferred"]

SWEPT_ROLES: tuple[Role, ...] = ("measurement", "rating")
GROUPING_ROLES: tuple[Role, ...] = ("indicator", "category")


@dataclass(frozen=True)
class ColumnSchema:
    """One row of the data dictionary. In a user's declaration, `role` is None if it is left to inference."""

    column: Hashable
    role: Role | None = None
    source: RoleSource = "declared"  # of the role
    evidence: str = ""
    formula: str = ""  # of a derived column, without its name and the equals sign
    minimum: Any = None
    maximum: Any = None
    levels: tuple[Any, ...] = ()  # the allowed values; for a rating typed as words, from lowest to highest
    missing_codes: tuple[float | str, ...] | None = None  # With (), no value is taken for a code.
    label: str = ""

    @property
    def valid_rule(self) -> tuple[Any, Any] | list[Any] | None:
        """The allowed values in the form of the `valid` argument, or None if any value is allowed."""
        if self.minimum is not None or self.maximum is not None:
            return self.minimum, self.maximum
        return list(self.levels) or None


type Schema = Mapping[Hashable, ColumnSchema]  # in the order of the table's columns
