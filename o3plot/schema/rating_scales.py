"""The standard verbal scales of questionnaires, on which words are ratings."""

from collections.abc import Hashable, Iterable

import pandas as pd

# Each scale runs from lowest to highest. The synonyms for one point are separated by "|".
_SCALES = {
    "agreement": (
        "strongly disagree|disagree strongly|completely disagree|totally disagree",
        "disagree",
        "somewhat disagree|disagree somewhat|slightly disagree|tend to disagree",
        "neutral|neither|undecided|neither agree nor disagree|neither agree or disagree|"
        "neither disagree nor agree",
        "somewhat agree|agree somewhat|slightly agree|tend to agree",
        "agree",
        "strongly agree|agree strongly|completely agree|totally agree",
    ),
    "frequency": (
        "never",
        "almost never|hardly ever|very rarely",
        "rarely|seldom",
        "occasionally",
        "sometimes",
        "fairly often",
        "often|frequently",
        "very often|very frequently|usually|most of the time",
        "almost always",
        "always|all of the time",
    ),
    "satisfaction": (
        "very dissatisfied",
        "dissatisfied",
        "somewhat dissatisfied",
        "neutral|neither|neither satisfied nor dissatisfied",
        "somewhat satisfied",
        "satisfied",
        "very satisfied",
    ),
}
_RANKS = {
    name: {word: rank for rank, synonyms in enumerate(points) for word in synonyms.split("|")}
    for name, points in _SCALES.items()
}
_NON_ANSWERS = frozenset({
    "don't know", "dont know", "do not know", "not sure", "unsure", "unknown", "no opinion", "no answer",
    "not applicable", "refused", "declined", "prefer not to say", "prefer not to answer",
})  # fmt: skip


def normalize_word(value: Hashable) -> Hashable:
    """Return text without differences of case, spacing and apostrophes; any other value unchanged."""
    return " ".join(value.casefold().replace("’", "'").split()) if isinstance(value, str) else value


def is_non_answer(value: Hashable) -> bool:
    """Return whether `value` is an answer such as "don't know", which has no rank."""
    return normalize_word(value) in _NON_ANSWERS


def is_scale_word(value: Hashable) -> bool:
    """Return whether `value` is a point of a standard scale."""
    return any(normalize_word(value) in ranks for ranks in _RANKS.values())


def find_rating_scale(values: Iterable[Hashable]) -> tuple[str, tuple[Hashable, ...]]:
    """Return the scale that has most of these distinct values, and those values from lowest to highest.

    Of several spellings of a word, the first is returned.
    """
    spellings: dict[Hashable, Hashable] = {}
    for value in values:
        spellings.setdefault(normalize_word(value), value)
    name = max(_RANKS, key=lambda name: len(_RANKS[name].keys() & spellings.keys()))
    words = [word for word in _RANKS[name] if word in spellings]
    return name, tuple(spellings[word] for word in words)


def get_rating_levels(column: pd.Series) -> tuple[Hashable, ...]:
    """Return the words of `column` that are on a standard scale, from lowest to highest."""
    counts = column.value_counts()
    return find_rating_scale(counts[counts > 0].index)[1]
