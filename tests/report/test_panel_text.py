"""The wording of summaries and notes for repeated measures and groups."""

import numpy as np
import pandas as pd
import pytest

import o3plot
from o3plot.cli import main

from ..support import ROOT, get_data_path
from ..support.screening_tables import (
    make_stable_weights,
)
from ..support.tables import VISIT_COUNT, add_errors, make_grouped, make_panel


@pytest.mark.parametrize("options", [{}, {"subject": "child", "time": "week"}, {"time": "week"}])
def test_summary_names_only_an_inferred_design(options):
    result = o3plot.detect(add_errors(make_panel(), 3 * VISIT_COUNT + 4, 15), **options)
    assert ("Took child as the subject and week as the time" in result.summary()) == (not options)
    assert "before and after in week, within each child" in result.methods_paragraph()


def test_summary_names_a_group_context():
    result = o3plot.detect(add_errors(make_grouped(), 7, 12))
    assert "against the other cases of the same site" in result.summary()


def test_case_is_labeled_by_subject_and_time(capsys):
    assert (
        "Rwanda, 1992: lifeExp is 23.599" in o3plot.detect(pd.read_csv(get_data_path("gapminder"))).summary()
    )
    main([str(ROOT / "tests/data/awkward/repeated.csv"), "--subject", "child_id", "--time", "age", "--check"])
    assert "C16, age 7.2: height is 116.1" in capsys.readouterr().out


@pytest.mark.parametrize("options", [{"variables": "weight"}, {"detector": "mcd"}, {"by": "week"}])
def test_note_reports_unused_repeated_measures(options):
    def has_note(frame, **kwargs):
        return "look like repeated measures" in o3plot.detect(frame, **options, **kwargs).summary()

    assert has_note(make_stable_weights())
    assert not has_note(make_stable_weights(), subject=False) and not has_note(
        make_stable_weights().assign(id=range(240))
    )


def test_subset_counts_include_context_subsets():
    result = o3plot.detect(make_stable_weights())
    assert "on the 2 subsets tested" in result.summary()
    assert "1 subset of 1 variable, plus 1 subset with a subject" in result.summary()
    assert "to that variable, plus 1 subset with a subject" in result.methods_paragraph()


@pytest.mark.parametrize(
    ("times", "name"), [(range(0, 2400, 300), "C, when 1800"), (range(1794, 1802), "C, 1800")]
)
def test_case_label_omits_the_time_name_only_for_years(times, name):
    frame = pd.DataFrame({"unit": np.repeat(list("ABCDEFGH"), 8), "when": np.tile(times, 8)})
    frame["x"] = np.random.default_rng(0).normal(50, 1, 64)
    frame.loc[22, "x"] = 500
    assert f"  {name}: x is 500" in o3plot.detect(frame, subject="unit", time="when").summary()


@pytest.mark.parametrize(("step", "is_subject"), [(1, True), (1 / 8, False)])
def test_fractional_column_is_not_a_subject(step, is_subject):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 2)), columns=["y", "z"])
    notes = o3plot.detect(frame.assign(FemaleID=np.repeat(np.arange(20) * step, 5))).notes
    assert ("FemaleID as the subject" in " ".join(notes)) == is_subject


@pytest.mark.parametrize("trait", ["age", "height"])
def test_nested_subjects_are_not_identified_by_a_measurement(trait):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        [(center, i, visit) for center in (1, 2) for i in range(50) for visit in range(4)],
        columns=["centre", "id", "visit"],
    )
    frame[trait] = np.repeat(20 + (np.arange(100) % 50 * 7 + np.arange(100) // 50 * 11) % 25, 4)
    frame["y"] = np.repeat(rng.normal(size=100), 4) + rng.normal(size=400) / 4
    frame.loc[7, trait] = 2000
    result = o3plot.detect(frame)
    assert "Took id and centre as the subject" in " ".join(result.notes)
    assert result.cases.variable[7] == trait


def test_numeric_column_with_small_levels_is_not_a_grouping():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(25, 2)).round(2), columns=["x", "y"]).loc[np.repeat(range(25), 3)]
    frame = frame.assign(y=frame.y + rng.normal(size=75) / 100).reset_index(drop=True)
    assert "of the same x" not in " ".join(o3plot.detect(frame).notes)
    assert "of the same x" in " ".join(o3plot.detect(frame.assign(x=frame.x.map("site {}".format))).notes)


def test_check_names_a_single_untested_case_in_the_first_line(tmp_path, capsys):
    table = pd.DataFrame({"site": np.repeat(["A", "B"], 60)})
    table["weight"] = np.random.default_rng(0).normal(70, 8, 120).round(1)
    table.loc[0, "site"] = None
    table.to_csv(tmp_path / "sites.csv", index=False)
    assert main([str(tmp_path / "sites.csv"), "--by", "site", "--check"]) == 0
    assert "1 of the 120 cases could not be tested" in capsys.readouterr().out.splitlines()[0]


def test_summary_names_a_design_with_identifier_blocks_and_two_seasons():
    rng = np.random.default_rng(0)
    days = [130, 160, 190, 470, 490, 510, 530, 550]
    panel = pd.DataFrame({"id": np.repeat([*range(101, 121), *range(9001, 9011)], 8), "day": days * 30})
    panel["height"] = (rng.normal(140, 8, 30).repeat(8) + rng.normal(0, 0.5, 240)).round(1)
    assert "Took id as the subject and day as the time" in o3plot.detect(panel).summary()
