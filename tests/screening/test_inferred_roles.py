"""An inferred role, or a group that is too small, never hides a gross error."""

import numpy as np
import pandas as pd
import pytest

import o3plot

from ..support import ROOT

ROLES = ROOT / "tests/data/roles"


def get_queried_cells(result):
    return set(zip(result.queries["row"], result.queries["variable"]))


def make_panel(times, subject_ids=range(1, 31), seed=0):
    rng = np.random.default_rng(seed)
    panel = pd.DataFrame({"id": np.repeat(subject_ids, len(times)), "day": np.tile(times, len(subject_ids))})
    levels = rng.normal(140, 8, len(subject_ids)).repeat(len(times))
    return panel.assign(height=(levels + rng.normal(0, 0.5, len(panel))).round(1))


def make_sites(seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({"site": np.repeat(["A", "B"], 60), "weight": rng.normal(70, 8, 120).round(1)})


@pytest.mark.parametrize(
    ("name", "by", "column", "expected_rows"),
    [
        ("patient_weight", None, "patient_weight", [7]),
        ("time_zero", None, "age", [17]),
        ("time_whole_wave", None, "age", range(5, 180, 6)),
        ("two_digit_years", None, "year", range(20, 26)),
        ("small_group", "site", "w", [300]),
        ("missing_group", "site", "w", [0]),
    ],
)
def test_exactly_the_wrong_cells_are_queried(name, by, column, expected_rows):
    result = o3plot.detect(ROLES / f"{name}.csv", by=by)
    assert get_queried_cells(result) == {(row, column) for row in expected_rows}
    assert "clear" not in result.annotated()["o3_status"].iloc[list(expected_rows)].tolist()


@pytest.mark.parametrize(
    "name",
    ["patient_age", "n_patients", "SubjectWeight", "nPatient", "cost_per_patient", "patient", "site_id"],
)
@pytest.mark.parametrize("seed", range(3))
def test_a_tenfold_error_is_queried_whatever_the_column_name(name, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"x": rng.normal(size=200), name: rng.normal(60, 8, 200).round()})
    table.loc[7, name] *= 10
    assert (7, name) in get_queried_cells(o3plot.detect(table))


def test_blocks_of_identifiers_and_a_second_season_are_not_queried():
    subject_ids = [*range(101, 121), *range(9001, 9011)]
    panel = make_panel([130, 160, 190, 470, 490, 510, 530, 550], subject_ids)
    assert o3plot.detect(panel).variables.index.tolist() == ["height"]
    assert o3plot.detect(panel).queries.empty
    panel.loc[40, "day"] = 4800
    assert get_queried_cells(o3plot.detect(panel)) == {(40, "day")}


@pytest.mark.parametrize("group_size", range(1, 12))
@pytest.mark.parametrize("factor", [0.1, 10])
@pytest.mark.parametrize("with_reference", [False, True])
def test_an_error_is_queried_once_in_a_group_of_any_size(group_size, factor, with_reference):
    table = make_sites()
    table.loc[: group_size - 1, "site"] = "C"
    reference = table.copy() if with_reference else None
    table.loc[0, "weight"] *= factor
    queries = o3plot.detect(table, by="site", reference=reference).queries
    assert list(zip(queries["row"], queries["variable"])) == [(0, "weight")]
