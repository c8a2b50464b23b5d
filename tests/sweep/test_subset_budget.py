"""The choice of the subsets to sweep."""

from itertools import combinations

import numpy as np
import pytest

import o3plot
from o3plot import InputError
from o3plot.api import functions
from o3plot.dataset.builder import ColumnOptions, build_dataset
from o3plot.detectors.resolution import resolve_detectors
from o3plot.io.read import to_source
from o3plot.sweep import subset_budget

from ..support import get_flag_scores, make_gaussian, make_messy


def choose_default_scope(n, p, detector):
    dataset = build_dataset(to_source(make_gaussian(n, p)), ColumnOptions())
    return subset_budget.choose_scope(dataset.scored, resolve_detectors(detector), 1, None, ())


@pytest.fixture
def small_budget(monkeypatch):
    """Set a budget for the subsets of up to two of ten variables and one more, at a millisecond each."""
    monkeypatch.setattr(o3plot.Mahalanobis, "estimate_seconds", lambda self, n, k: 0.001)
    monkeypatch.setattr(subset_budget, "BUDGET_SECONDS", 0.1)


@pytest.mark.parametrize(("n", "p", "detector"), [(2000, 12, "robust"), (1000, 20, "mahalanobis")])
def test_narrow_table_is_swept_exhaustively(n, p, detector):
    assert choose_default_scope(n, p, detector).max_size == p


@pytest.mark.parametrize("detector", ["robust", "hdoutliers", "mahalanobis", "mcd", "knn", np.isnan], ids=str)
def test_wide_table_gets_a_size_limit(detector):
    scope = choose_default_scope(1500, 80, detector)
    assert (scope.limit, scope.includes_full_subset) == ("time", True)
    assert 1 <= scope.max_size <= 4


@pytest.mark.usefixtures("small_budget")
def test_automatic_size_limit_adds_the_full_subset():
    x = make_messy(0, n=200, p=10)
    result = o3plot.detect(x, "mahalanobis")
    assert result.subsets["size"].value_counts().to_dict() == {1: 10, 2: 45, 10: 1}
    all_scores = get_flag_scores(o3plot.detect(x, "mahalanobis", max_size=10))
    assert get_flag_scores(result) == pytest.approx(
        {cell: s for cell, s in all_scores.items() if len(cell[0]) in (1, 2, 10)}
    )
    assert len(result.excluded("together")) == sum(len(subset) == 10 for subset, _ in all_scores) > 0


@pytest.mark.usefixtures("small_budget")
def test_explicit_long_sweep_is_announced_and_run(capsys, monkeypatch):
    monkeypatch.setattr(functions, "_MIN_ANNOUNCED_SECONDS", 0.2)
    o3plot.detect(make_gaussian(50, 10), "mahalanobis")
    assert "subsets" not in capsys.readouterr().err
    assert len(o3plot.detect(make_gaussian(50, 10), "mahalanobis", max_size=9, n_jobs=1).subsets) == 1022
    assert "1,022 subsets" in capsys.readouterr().err


def test_too_many_subsets_are_rejected_with_a_feasible_max_size():
    with pytest.raises(
        InputError, match=rf"4,194,304.*max_size={choose_default_scope(60, 80, 'robust').max_size}\b"
    ):
        o3plot.detect(make_gaussian(60, 80), max_size=9)


@pytest.mark.parametrize("detector", ["robust", "mahalanobis", "bacon"])
@pytest.mark.parametrize(
    ("required", "min_size", "max_size"), [([2], 1, 5), ([4, 0], 1, 3), ([1], 3, 4), ([1, 3], 1, 2)]
)
def test_containing_does_not_change_the_flags_of_its_subsets(detector, required, min_size, max_size):
    x = make_messy(1, n=150, p=5)
    x[9] = 60, -60, 60, 60, -60
    result = o3plot.detect(x, detector, containing=required, min_size=min_size, max_size=max_size)
    expected_subsets = {
        s for k in range(min_size, max_size + 1) for s in combinations(range(5), k) if set(required) <= set(s)
    }
    assert sorted(result.subsets.variables) == sorted(expected_subsets)
    expected = {
        cell: score
        for cell, score in get_flag_scores(o3plot.detect(x, detector)).items()
        if cell[0] in expected_subsets
    }
    assert expected and get_flag_scores(result) == pytest.approx(expected)


def test_unswept_subset_is_not_tested(table_t):
    table_t = table_t.assign(c=make_gaussian(30, 1), d=make_gaussian(30, 1, 1))
    result = o3plot.detect(table_t, "mahalanobis", max_size=2)
    assert set(result.scores().status) == set(result.annotated().o3_status_together) == {"not tested"}
    for call in (result.excluded, result.methods_paragraph, lambda rule: result.refit("a ~ b", rule)):
        with pytest.raises(InputError, match=r"4 variables.*not swept"):
            call("together")


@pytest.mark.parametrize("detector", ["robust", "mahalanobis", "hdoutliers"])
def test_error_is_found_with_far_more_variables_than_cases(detector):
    x = make_gaussian(30, 3000)
    x[2, 77] = 500
    result = o3plot.detect(x, detector)
    assert result.cases.variable[2] == 77
    assert result.subsets["size"].max() == 3000
