"""Cook's distance, over subsets of predictors."""

from collections.abc import Hashable
from typing import Literal

from ..errors import InputError, check_choice, validate_keywords
from .base import Levels, validate_levels
from .linear import CutoffTerms, LinearDetector

_NAMED_CUTOFFS = {"4/n": CutoffTerms(per_case=4), "3*mean": CutoffTerms(per_mean=3)}


class CooksDistance(LinearDetector):
    """Flag the cases that influence the regression of `response` on a subset of predictors (Cook 1977).

    Parameters
    ----------
    response : column name
        The dependent variable. It is not one of the variables whose subsets are swept.
    cutoff : float, list of float, "4/n" or "3*mean", default 1
        A case is flagged when its distance exceeds this.

    Examples
    --------
    >>> import o3plot
    >>> result = o3plot.detect(o3plot.load_example(), o3plot.CooksDistance("murder", "4/n"))
    >>> result.cases.index[0]
    'District of Columbia'
    """

    name = "cooks"
    level_name = "cut-off"
    citation = (
        "Cook, R. D. (1977). Detection of influential observation in linear regression. "
        "Technometrics, 19(1), 15–18."
    )

    @validate_keywords
    def __init__(self, response: Hashable, cutoff: Levels | Literal["4/n", "3*mean"] = 1) -> None:
        if response is None:
            raise InputError("Cook's distance needs a response: the name of the column to predict.")
        self.response = response
        self.cutoff = cutoff
        self.title = f"Cook's distance for {response}"
        self.rule = (
            f"The response, {response}, was regressed on each subset with an intercept, and a case was "
            "flagged when its Cook's distance exceeded the cut-off."
        )
        if isinstance(cutoff, str):
            check_choice("cutoff", cutoff, _NAMED_CUTOFFS)
        else:
            self.levels = validate_levels("cutoff", cutoff)

    def format_level(self, level: float) -> str:
        return self.cutoff if isinstance(self.cutoff, str) else super().format_level(level)

    def get_cutoff_terms(self, level: float, rank: int) -> CutoffTerms:
        terms = _NAMED_CUTOFFS[self.cutoff] if isinstance(self.cutoff, str) else CutoffTerms(fixed=level)
        return terms._replace(min_cases=rank + 3)
