"""Compare the detectors with the flags of the R packages, and with published check values."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

import o3plot
from o3plot.detectors import mcd
from o3plot.detectors.robust_covariance_base import compute_support_count

from ..support import get_data_path, get_flag_scores, load_r_flags

TABLES = ["stackloss", "planted", "statecrime", "election2005", "banknote"]
DETERMINISTIC_CASES = [
    *((name, o3plot.HDoutliers([0.05, 0.01], "cran")) for name in ("stackloss", "planted", "election2005")),
    *(
        (name, detector)
        for name in TABLES
        for detector in (
            o3plot.Mahalanobis([0.01, 0.001]),
            o3plot.BACON([0.01, 0.001]),
            o3plot.MCD([0.001, 1e-6], support=0.9),
            o3plot.DDC([0.05, 0.01]),
        )
    ),
]


@pytest.mark.parametrize(
    ("name", "detector"), DETERMINISTIC_CASES, ids=lambda value: getattr(value, "name", value)
)
def test_flags_equal_r_cell_for_cell(name, detector):
    """These tables have no cell on which o3plot deliberately differs from R."""
    expected = load_r_flags(name).query("detector == @detector.name")
    actual = o3plot.detect(get_data_path(name), detector).to_frame()
    assert len(expected)
    actual_cells = set(zip(actual.alpha, actual.variables.map("+".join), actual.row))
    assert actual_cells == set(zip(expected.alpha, expected.variables, expected.row))


# On these two subsets R accepts directions whose whisker is rounding error, which o3plot skips.
ZERO_WHISKER_SUBSETS = {"Air.Flow+Water.Temp+stack.loss", "Air.Flow+Water.Temp+Acid.Conc.+stack.loss"}


@pytest.mark.parametrize(
    ("name", "detector"),
    [
        *((name, o3plot.PCS(0.01, "cran")) for name in TABLES if name != "statecrime"),
        *(
            (name, o3plot.AdjustedOutlyingness(alpha))
            for name in TABLES[:2] + TABLES[3:4]
            for alpha in (0.25, 0.05)
        ),
    ],
    ids=lambda value: getattr(value, "name", value),
)
def test_random_methods_agree_with_r_about_as_well_as_r_does(name, detector):
    data = pd.read_csv(get_data_path(name))
    skipped = ZERO_WHISKER_SUBSETS if detector.name == "adjout" else set()
    expected = load_r_flags(name).query(
        "detector == @detector.name and alpha == @detector.alpha and variables not in @skipped"
    )

    def get_cell_key(variables, row):  # Identical cases are interchangeable.
        return variables, tuple(data.loc[row, variables.split("+")])

    r_frequencies = Counter()
    for variables, row, frequency in zip(expected.variables, expected.row, expected.share):
        r_frequencies[get_cell_key(variables, row)] += frequency
    assert r_frequencies
    difference_counts = []
    for seed in range(5):
        flags = get_flag_scores(o3plot.detect(data, detector, random_state=seed))
        actual = Counter(
            get_cell_key("+".join(subset), row) for subset, row in flags if "+".join(subset) not in skipped
        )
        difference_counts.append(
            sum(abs(actual[cell] - r_frequencies[cell]) for cell in {*actual, *r_frequencies})
        )
    r_difference_count = (2 * expected.share * (1 - expected.share)).sum() * 10 / 9
    assert np.mean(difference_counts) <= 1.25 * r_difference_count + 2


def test_hdoutliers_reproduces_figure_1_of_unwin():
    grid = o3plot.detect(get_data_path("election2005"), o3plot.HDoutliers(variant="cran")).grid()
    assert grid.shape == (12, 10)
    assert grid.to_numpy().sum() == 27


def test_mahalanobis_matches_check_values():
    variables = ["LotArea", "GrLivArea", "GarageYrBlt", "LotFrontage"]
    scores = o3plot.detect(
        get_data_path("house_prices"), o3plot.Mahalanobis(threshold=35), variables=variables
    ).scores()
    assert scores.attrs["counts"] == {"flagged": 7, "clear": 1120, "not tested": 333}
    assert scores.score[[1, 2, 3, 4, 5, 6]].round(1).tolist() == [1.1, 0.7, 1.0, 1.0, 1.9, 1.4]
    assert sorted(scores.index[scores.status == "flagged"]) == [314, 452, 524, 770, 935, 1183, 1299]


@pytest.mark.parametrize(
    ("detector", "variables", "expected", "cutoff"),
    [
        (o3plot.BACON(0.05), None, {0: 2.49978, 20: 3.25528}, 6.278573),
        (o3plot.MCD(support=0.9), None, {0: 5.76098, 3: 14.65767, 20: 33.83668}, 33.37684),
        (o3plot.DDC(0.1), None, {0: 1.958416, 1: 1.693717, 2: 2.203630}, 1.644854),
        (o3plot.AdjustedOutlyingness(), "stack.loss", {0: 1}, 4.12144996),
    ],
)
def test_stackloss_scores_match_check_values(detector, variables, expected, cutoff):
    scores = o3plot.detect(get_data_path("stackloss"), detector).scores(variables)
    assert scores.score[list(expected)].tolist() == pytest.approx(list(expected.values()), abs=1e-5)
    assert scores.cutoff.iloc[0] == pytest.approx(cutoff, abs=1e-5)


@pytest.mark.parametrize(("cutoff", "rows"), [("4/n", [20]), ("3*mean", [20]), (1, [])])
def test_cooks_distance_matches_check_values(cutoff, rows):
    scores = o3plot.detect(get_data_path("stackloss"), o3plot.CooksDistance("stack.loss", cutoff)).scores()
    assert scores.score[[0, 20]].tolist() == pytest.approx([0.153710, 0.692000], abs=1e-6)
    assert scores.index[scores.status == "flagged"].tolist() == rows


@pytest.mark.parametrize(
    ("support", "support_count", "factors"),
    [(0.9, 90, [1.0248968, 1.0220264]), (0.75, 76, [1.05559, 1.021027]), (0.5, 52, [1.107735, 1.007964])],
)
def test_mcd_small_sample_factors_match_r(support, support_count, factors):
    assert compute_support_count(100, 4, support) == support_count
    actual = [
        mcd._compute_correction_factor(100, 4, 1 - 1e-15, support, curves)
        for curves in (mcd._RAW_CORRECTION_CURVES, mcd._REWEIGHTED_CORRECTION_CURVES)
    ]
    assert actual == pytest.approx(factors, abs=1e-6)


@pytest.mark.parametrize(
    ("name", "detector", "rows"),
    [
        ("hbk", o3plot.MCD(), range(14)),
        ("hbk", o3plot.MCD(support=0.5), range(14)),
        ("hbk", o3plot.MCD(support=0.9), range(10, 14)),
        ("hbk", o3plot.PCS(), range(14)),
    ],
    ids=str,
)
def test_textbook_outliers_are_flagged_at_each_support(name, detector, rows):
    data = pd.read_csv(get_data_path(name))
    assert sorted(o3plot.detect(data, detector, min_size=data.shape[1]).cases.row) == list(rows)


@pytest.mark.parametrize(("support", "extra_rows"), [(0.75, []), (0.5, range(30, 38))])
def test_r_bushfire_outliers_score_highest_and_a_majority_exceed_the_cutoff(support, extra_rows):
    scores = o3plot.detect(get_data_path("bushfire"), o3plot.MCD(support=support), min_size=5).scores()
    expected = {*range(6, 11), *extra_rows}
    actual = set(scores.row[scores.status == "flagged"])
    assert set(scores.row.iloc[: len(expected)]) == expected
    assert actual <= expected and len(actual) > len(expected) / 2


def test_boxplot_matches_check_values():
    flags = o3plot.detect(get_data_path("election2005"), o3plot.Boxplot([6, 10, 12])).to_frame()
    assert flags.groupby("alpha").row.agg(list).to_dict() == {6: [75, 81, 82, 83], 10: [83], 12: [83]}
