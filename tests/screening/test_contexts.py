"""Prediction of a value from its context, and the flags that its residual gives."""

import numpy as np
import pandas as pd
import pytest

import o3plot
from o3plot.schema.design import infer_design
from o3plot.screening.contexts import find_context, find_within_subject_changes
from o3plot.stats.scales import choose_scale

from ..support import get_data_path
from ..support.tables import VISIT_COUNT, add_errors, make_grouped, make_panel


def fit_context(frame, name="y", **options):
    values = frame[name].to_numpy(float)
    return find_context(name, choose_scale([values]).apply(values), infer_design(frame, **options))


def find_flagged_rows(frame, name="y", **options):
    context = fit_context(frame, name, **options)
    result = o3plot.detect(
        pd.DataFrame({"r": context.jitter_residuals()}), transform="none", missing=[], progress=False
    )
    return sorted(row for row in result.cases["row"] if context.is_attributable[row])


@pytest.mark.parametrize(
    ("name", "times"),
    [
        ("x", pd.date_range("2020-01-01", periods=60)),
        ("x", pd.date_range("2020-01-01", periods=60).strftime("%Y-%m-%d")),
        ("quarter", [f"{1990 + i // 4} Q{i % 4 + 1}" for i in range(60)]),
    ],
)
def test_time_series_is_inferred_and_tested(name, times):
    frame = add_errors(pd.DataFrame({name: times, "y": make_panel(0, 1, 60)["y"]}), [30], -40)
    assert infer_design(frame).columns == (name,)
    assert find_flagged_rows(frame) == [30]


@pytest.mark.parametrize("rows", [1, 2, 5, 60])
def test_degenerate_columns_give_no_context(rows):
    degenerate_columns = {
        "date": pd.NaT,
        "id": None,
        "year": np.nan,
        "week": np.inf,
        "t": [[1]] * rows,
        "day": "x",
    }
    frame = pd.DataFrame({"y": np.random.default_rng(0).normal(size=rows), "on": True, **degenerate_columns})
    assert infer_design(frame).columns == ()
    assert fit_context(frame) is None
    assert fit_context(frame, subject="id") is None


@pytest.mark.parametrize("visit", range(VISIT_COUNT))
@pytest.mark.parametrize("own_times", [False, True])
def test_isolated_error_is_flagged_without_its_neighbors(visit, own_times):
    row = 5 * VISIT_COUNT + visit
    assert find_flagged_rows(add_errors(make_panel(own_times=own_times), [row], 60)) == [row]


@pytest.mark.parametrize("visit", range(4))
def test_four_visits_are_enough(visit):
    assert find_flagged_rows(add_errors(make_panel(visits=4), [20 + visit], -60)) == [20 + visit]


@pytest.mark.parametrize("start", range(2, VISIT_COUNT - 1))
def test_level_shift_is_not_flagged(start):
    frame = add_errors(make_panel(), [*range(5 * VISIT_COUNT + start, 6 * VISIT_COUNT), 99], 40)
    assert find_flagged_rows(frame) == [99]


@pytest.mark.parametrize("visits", [4, 5, 8])
@pytest.mark.parametrize("row", range(40, 48))
def test_error_does_not_bias_expected_values(visits, row):
    frame = make_panel(visits=visits, noise=0)
    clean = fit_context(frame)
    small, large = (fit_context(add_errors(frame, [row], error)) for error in (40, 45))
    assert clean.kind == small.kind
    assert small.expected == pytest.approx(large.expected)
    assert large.expected[row] == pytest.approx(clean.expected[row], abs=0.01)


def test_missing_values_and_duplicate_times_affect_only_their_rows():
    frame = add_errors(make_panel(), [43], 40)
    frame.loc[[42, 100, 101], "y"] = np.nan
    frame.loc[200, "child"] = None
    frame.loc[210, "week"] = frame.loc[211, "week"]
    assert np.flatnonzero(np.isnan(fit_context(frame).residual)).tolist() == [42, 100, 101, 200, 210, 211]
    assert find_flagged_rows(frame) == [43]


def test_noise_is_estimated_per_subject():
    frame = add_errors(make_panel(subjects=100, visits=12), list(range(12)), 12 * np.array([1, -1, 0] * 4))
    assert find_flagged_rows(add_errors(frame, [41], 12)) == [41]


def test_errors_in_rounded_and_exact_values_are_flagged():
    frame = make_panel()
    assert find_flagged_rows(add_errors(frame.assign(y=(frame["y"] / 5).round()), [43], 10)) == [43]
    exact = frame.assign(y=pd.factorize(frame["child"])[0] + 2 * frame["week"])
    assert find_flagged_rows(add_errors(exact, [43], 10)) == [43]


def test_long_panel_is_sampled_for_model_choice_but_fully_tested():
    frame = add_errors(make_panel(subjects=2500), [11, 19_003], 30)
    assert len(infer_design(frame).sample[0]) < len(frame) / 2
    assert find_flagged_rows(frame) == [11, 19_003]


def test_subject_without_times_is_predicted_by_its_other_values():
    frame = add_errors(make_grouped(groups=40).rename(columns={"site": "id"}), [7], 20)
    assert (fit_context(frame).kind, fit_context(frame).columns, find_flagged_rows(frame)) == (
        "subject",
        ("id",),
        [7],
    )


def test_context_is_one_grouping_or_two():
    frame = make_grouped()
    assert (fit_context(frame).columns, find_flagged_rows(add_errors(frame, [7], 15))) == (("site",), [7])
    night = frame["shift"] == "night"
    for effect in (10 * night, night * frame["site"].map(lambda site: 10 * (int(site[1]) % 3))):
        both = frame.assign(y=frame["y"] + effect)
        assert (fit_context(both).columns, find_flagged_rows(add_errors(both, [7], 15))) == (
            ("site", "shift"),
            [7],
        )
    assert fit_context(frame.assign(y=np.random.default_rng(0).normal(size=200))) is None


@pytest.mark.slow
def test_clean_tables_stay_within_alpha():
    tables = [make(seed) for seed in range(40) for make in (make_panel, make_grouped)]
    assert sum(bool(find_flagged_rows(frame)) for frame in tables) <= 7  # 5% of 80, and its chance excess


@pytest.mark.parametrize("frame", [make_panel(), make_panel(own_times=True), make_grouped()])
def test_units_and_order_do_not_matter(frame):
    frame = add_errors(frame.assign(y=frame["y"].round()), [43], 30)
    order = np.random.default_rng(0).permutation(len(frame))
    other = frame.assign(**{name: 2.54 * frame[name] for name in frame.select_dtypes("number")})
    original = fit_context(frame)
    permuted = fit_context(other.iloc[order, ::-1])
    assert permuted.residual == pytest.approx(original.residual[order], abs=1e-5)
    assert np.sort(permuted.jitter_residuals()) == pytest.approx(
        np.sort(original.jitter_residuals()), abs=1e-5
    )
    assert (
        original.is_attributable[43] and (permuted.is_attributable == original.is_attributable[order]).all()
    )


def test_change_of_a_subject_constant_is_found():
    frame = make_panel()
    design = infer_design(frame)
    sex = (pd.factorize(frame["child"])[0] % 2).astype(float)
    assert find_within_subject_changes(sex, design.subject_ids).tolist() == [False] * len(frame)
    sex[43] = 0
    sex[50] = np.nan
    assert np.flatnonzero(find_within_subject_changes(sex, design.subject_ids)).tolist() == [43]
    assert find_within_subject_changes(frame["y"].to_numpy(), design.subject_ids) is None
    rare_event = (np.arange(len(frame)) == 43).astype(float)
    assert find_within_subject_changes(rare_event, design.subject_ids) is None


def test_decrease_in_a_growth_curve_is_flagged():
    assert find_flagged_rows(pd.read_csv(get_data_path("awkward/repeated")), "height") == [93]


@pytest.mark.parametrize(
    ("table", "design", "name"),
    [
        ("oxboys", ("Subject", "age"), "height"),
        ("chickweight", ("Chick", "Time"), "weight"),
        ("gapminder", ("country", "year"), "pop"),
    ],
)
def test_injected_errors_in_real_panels_are_flagged(table, design, name):
    frame = pd.read_csv(get_data_path(table))
    assert infer_design(frame).columns == design
    assert len(find_flagged_rows(frame, name)) < 0.005 * len(frame)
    subjects = frame[design[0]]
    rows = np.random.default_rng(0).choice(np.flatnonzero(subjects.shift(1) == subjects.shift(-1)), 10)
    errors = [10 if table == "oxboys" else frame[name][row] for row in rows]
    assert (
        sum(
            row in find_flagged_rows(add_errors(frame, [row], error, name), name)
            for row, error in zip(rows, errors)
        )
        >= 9
    )
