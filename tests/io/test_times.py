"""Durations as text, and worksheet columns that mix dates or times with other values."""

import numpy as np
import pandas as pd
import pytest

import o3plot
from o3plot.io.parsing.times import infer_time_kind, to_seconds
from o3plot.schema.variables import encode_levels

from ..support import ROOT

DATA_DIRECTORY = ROOT / "tests/data/awkward"
SECONDS_PER_DAY = 86_400


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("PT120M", 7200),
        ("PT240H", 10 * SECONDS_PER_DAY),
        ("PT100000S", 100_000),
        ("P1DT2H3M4.5S", SECONDS_PER_DAY + 7384.5),
        ("PT0,5H", 1800),
        ("-PT15M", -900),
        ("P3D", 3 * SECONDS_PER_DAY),
        ("P2W", 14 * SECONDS_PER_DAY),
        ("P1Y6M", 1.5 * 365.2425 * SECONDS_PER_DAY),
        ("P0000-00-03T04:05:06", 3 * SECONDS_PER_DAY + 14_706),
    ],
)
def test_iso_durations_are_parsed(text, expected):
    column = pd.Series([text, None])
    assert infer_time_kind(column) == "duration"
    np.testing.assert_allclose(to_seconds(column), [expected, np.nan])


@pytest.mark.parametrize("text", ["P", "PT", "P1DT", "P12", "PT5", "P1H", "PT1S2M"])
def test_malformed_iso_durations_are_unreadable(text):
    assert np.isnan(to_seconds(pd.Series([text]))).all()


def test_participant_labels_are_not_durations():
    assert infer_time_kind(pd.Series(["P01M", "P02M", "P03F"])) is None


@pytest.mark.parametrize("file_name", ["integer_among_dates.xlsx", "time_over_24_hours.xlsx"])
def test_the_cell_of_another_type_is_queried(file_name):
    queries = o3plot.detect(DATA_DIRECTORY / file_name).queries
    assert queries[["row", "variable"]].to_numpy().tolist() == [[6, "wait"]]


def test_a_time_over_24_hours_is_a_duration():
    assert o3plot.read_table(DATA_DIRECTORY / "time_over_24_hours.xlsx")["wait"][6] == pd.Timedelta(hours=26)


def test_levels_of_mixed_types_round_trip():
    cells = [pd.Timestamp("2024-02-01"), 7, None, pd.Timestamp("2024-01-01"), 7]
    codes, levels = encode_levels(pd.Series(cells, dtype=object))
    assert [None if code < 0 else levels[code] for code in codes] == cells
