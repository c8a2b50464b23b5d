"""Groups, categories, transforms and missing codes give the same flags as manual preprocessing."""

import numpy as np
import pandas as pd
import pytest

import o3plot
from o3plot import InputError

from ..support import BUILT_IN_DETECTORS, ROOT, get_flag_scores, make_gaussian, make_messy

AWKWARD = ROOT / "tests/data/awkward"
DISTANCES = [o3plot.Mahalanobis(0.01), o3plot.MCD(0.001)]
NUMERIC = list("abc")
parametrize_detectors = pytest.mark.parametrize("detector", DISTANCES, ids=lambda detector: detector.name)
parametrize_seeds = pytest.mark.parametrize("seed", [1, 2, 4])  # each with missing cells


def make_site_frame(seed):
    """Return three sites with different centers, one of three cases, and two cases with no site."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(make_messy(seed, n=260, p=3), columns=NUMERIC)
    site = rng.permutation([*rng.choice(["north", "south", "west"], 255), *["tiny"] * 3, None, None])
    frame = frame.add(pd.Series(site).map({"south": 30, "west": -20}).fillna(0), axis=0)
    assert frame.isna().any(axis=None)
    return frame.assign(site=site, night=rng.random(260) < 0.5)


def compute_group_flags(frame, columns, detector, prefix=()):
    """Return the flag scores of a separate sweep of each group, keyed by the rows of `frame`."""
    scores = {}
    for _, group in frame.groupby(columns):
        if len(group) >= 5:
            group_scores = get_flag_scores(o3plot.detect(group[NUMERIC], detector))
            scores |= {
                ((*subset, *prefix), group.index[row]): score for (subset, row), score in group_scores.items()
            }
    assert scores
    return scores


@parametrize_detectors
@parametrize_seeds
@pytest.mark.parametrize("by", [["site"], ["site", "night"]])
def test_groups_equal_a_loop(detector, seed, by):
    frame = make_site_frame(seed)
    result = o3plot.detect(frame, detector, by=by)
    assert get_flag_scores(result) == pytest.approx(compute_group_flags(frame, by, detector))
    flags = result.to_frame()
    levels = frame[by].apply(tuple, axis=1) if len(by) > 1 else frame.site
    assert flags.group.tolist() == levels[flags.row].tolist()


@parametrize_detectors
@parametrize_seeds
def test_categories_equal_a_loop_for_each_combination(detector, seed):
    frame = make_site_frame(seed)
    expected = get_flag_scores(o3plot.detect(frame[NUMERIC], detector))
    for columns in (["site"], ["night"], ["site", "night"]):
        expected |= compute_group_flags(frame, columns, detector, columns)
    result = o3plot.detect(frame, detector, variables=frame.columns)
    assert get_flag_scores(result) == pytest.approx(expected)
    assert len(result.subsets) == 7 * 4


@parametrize_detectors
@parametrize_seeds
def test_transforms_equal_transformed_columns(detector, seed):
    frame = pd.DataFrame(np.exp(make_messy(seed, p=3) / 3), columns=NUMERIC)
    for transform, columns in [
        ("log", np.log(frame)),
        ("sqrt", np.sqrt(frame)),
        ({"a": "log", "c": "sqrt"}, frame.assign(a=np.log(frame.a), c=np.sqrt(frame.c))),
    ]:
        result = o3plot.detect(frame, detector, transform=transform)
        expected = get_flag_scores(o3plot.detect(columns, detector))
        assert expected and get_flag_scores(result) == pytest.approx(expected)
        assert result.cases.value.tolist() == [
            frame[name][row] for row, name in result.cases.variable.items()
        ]


@parametrize_detectors
@parametrize_seeds
def test_codes_equal_missing_values(detector, seed):
    frame = make_site_frame(seed)
    expected = get_flag_scores(o3plot.detect(frame, detector, by="site"))
    coded = frame.fillna(dict.fromkeys(NUMERIC, -7777))
    coded_by_column = frame.fillna({"a": -1e4, "b": 888, "c": 888})
    assert get_flag_scores(o3plot.detect(coded, detector, by="site", missing=[-7777])) == expected != {}
    assert (
        get_flag_scores(
            o3plot.detect(coded_by_column, detector, by="site", missing={"a": -1e4, "b": [888], "c": 888})
        )
        == expected
    )


@pytest.mark.parametrize("name", dict.fromkeys(["robust", *BUILT_IN_DETECTORS]))
def test_every_detector_accepts_all_options_together(name):
    frame = make_site_frame(2)
    frame[NUMERIC] = np.exp(frame[NUMERIC] / 10).fillna(-1)
    options = {"by": "night", "variables": [*NUMERIC, "site"], "missing": -1, "transform": "log"}
    result = o3plot.detect(frame, name, **options, max_size=3)
    assert result.methods.subsets_tested.iloc[0] > 0
    paragraph = result.methods_paragraph()
    for term in ("within its group by night", "subset with site", "on a log scale", "-1 in"):
        assert term in paragraph


def test_a_small_group_and_a_case_without_one_are_not_tested():
    frame = make_site_frame(1)
    result = o3plot.detect(frame, by="site")
    untested = (frame.site.isna() | (frame.site == "tiny") | frame[NUMERIC].isna().all(axis=1)).tolist()
    assert (result.annotated().o3_status == "not tested").tolist() == untested
    tested = dict(zip(result.subsets.variables, result.subsets.tested))
    assert tested["a", "c"] == frame[~np.array(untested)][["a", "c"]].notna().all(axis=1).sum()
    assert "site = tiny" in result.summary()
    assert "not tested on any subset" in str(result.explain(frame.index[frame.site == "tiny"][0]))


@pytest.mark.slow
def test_false_positive_rate_holds_across_groups():
    groups = np.repeat(np.arange(20), 30)
    tables = (
        pd.DataFrame(make_gaussian(600, 3, seed) + groups[:, None]).assign(g=groups) for seed in range(60)
    )
    assert sum(len(o3plot.detect(frame, by="g").cases) > 0 for frame in tables) <= 8  # 3 expected


def test_many_groups_are_accepted_and_nearly_unique_groups_are_refused():
    frame = pd.DataFrame(make_gaussian(4000, 2)).assign(g=np.arange(4000) % 100, code=np.arange(4000) // 1.1)
    frame[0] += 10 * frame.g
    frame.loc[250, 0] += 20
    assert o3plot.detect(frame, by="g", ignore="code").cases.group.to_dict() == {250: 50}
    with pytest.raises(InputError, match=r"by='code' splits the 4,000 cases into 3,6\d\d groups"):
        o3plot.detect(frame, by="code")
    with pytest.raises(InputError, match="by="):
        o3plot.detect(frame.groupby("g"))
    assert o3plot.detect(frame.set_index("g"), by="g", ignore="code").cases.row.tolist() == [250]


def test_known_errors_are_found_with_groups_categories_and_codes():
    assert o3plot.detect(AWKWARD / "groups.csv", by="site").cases.row.tolist() == [4]
    result = o3plot.detect(AWKWARD / "categorical.csv", variables=["role", "age", "commute"])
    assert result.cases.subset.to_dict() == {10: ("role", "age")}
    assert result.scores("age").status[10] != "flagged"
    assert result.queries.row[0] == 10
    assert "1 indicator (role)" in o3plot.detect(AWKWARD / "categorical.csv").summary()
    for file, row, code in [
        ("minus999.csv", 3, "-999 in temp"),
        ("labelled_99_undeclared.sav", 5, "99 in q2"),
    ]:
        result = o3plot.detect(AWKWARD / file)
        assert result.cases.row.tolist() == [row]
        assert code in result.summary().splitlines()[1]
        assert "missing=[]" in result.summary().splitlines()[1]


def test_dates_and_durations_are_reported_as_such():
    result = o3plot.detect(AWKWARD / "times.parquet", variables=["when", "meter", "temp", "wait"])
    assert result.cases.value[[40, 60]].tolist() == [pd.Timestamp("1921-04-10"), pd.Timedelta(hours=20)]
    assert result.cases.expected[40].year == 2021


@pytest.mark.parametrize(
    "convert",
    [
        lambda days: days.dt.tz_localize("Asia/Tokyo"),
        lambda days: days.dt.date,
        lambda days: days.dt.to_period("D"),
        lambda days: days.astype("datetime64[ns]"),
        lambda days: days - days[0],
    ],
)
def test_every_kind_of_time_gives_the_flags_of_its_number(table_t, convert):
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(table_t.a, unit="D")
    result = o3plot.detect(table_t.assign(a=convert(days)), "mahalanobis", variables=["a", "b"])
    assert get_flag_scores(result) == pytest.approx(get_flag_scores(o3plot.detect(table_t, "mahalanobis")))
    assert result.cases.row.tolist() == [4]


def test_ordered_categories_are_ranks(table_t):
    grades = pd.Categorical(
        [f"grade {a:g}" for a in table_t.a], [f"grade {a}" for a in range(1, 31)], ordered=True
    )
    result = o3plot.detect(table_t.assign(a=grades), "mahalanobis", variables=["a", "b"])
    assert get_flag_scores(result) == {(("a", "b"), 4): pytest.approx(26.731, abs=5e-4)}
    assert result.explain(4).values.value["a"] == "grade 5"


def test_a_single_999_is_an_outlier_and_codes_stay_out_of_a_regression():
    frame = pd.DataFrame(make_gaussian(100, 3), columns=NUMERIC)
    frame.loc[7, "a"] = 999
    frame.loc[:9, "c"] = -99
    assert o3plot.detect(frame).cases.value.to_dict() == {7: 999}
    for result in (o3plot.detect(frame), o3plot.detect(frame, ignore="c", missing=[-99])):
        assert result.refit("b ~ c", []).fits.n.tolist() == [90, 90]


def test_a_word_may_be_a_code(table_t):
    text_frame = table_t.astype(str).assign(b=table_t.b.astype(str).mask(table_t.a == 2, "refused"))
    assert list(
        get_flag_scores(o3plot.detect(text_frame, "mahalanobis", missing="refused")).values()
    ) == pytest.approx([25.869], abs=5e-4)


def test_value_outside_the_domain_of_the_transform_is_refused(table_t):
    table_t.index = [f"p{i}" for i in range(30)]
    table_t.loc["p7", "b"] = 0
    with pytest.raises(InputError, match=r"log scale cannot take b: case p7 has 0"):
        o3plot.detect(table_t, transform="log")
    assert o3plot.detect(table_t, transform="sqrt").variables.scale.tolist() == ["sqrt", "sqrt"]
    for transform, hint in [("lg", "'log'"), ({"bb": "log"}, "'b'")]:
        with pytest.raises(InputError, match=f"Did you mean {hint}"):
            o3plot.detect(table_t, transform=transform)


def test_transform_is_suggested_only_for_affected_detectors():
    skewed = np.exp(make_gaussian(500, 2))
    untransformed, logged = (
        o3plot.detect(skewed, "mcd", transform=transform) for transform in (None, "auto")
    )
    assert 'transform="auto"' in untransformed.summary()
    assert len(logged.cases) <= 1 < 10 < len(untransformed.cases)
    assert 'transform="auto"' not in logged.summary() + o3plot.detect(skewed, "hdoutliers").summary()


def test_ignored_column_is_omitted(table_t):
    result = o3plot.detect(table_t.assign(weight=table_t.a**3), "mahalanobis", ignore="weight")
    assert result.variables.index.tolist() == ["a", "b"]
    with pytest.raises(InputError, match="Did you mean 'weight'"):
        o3plot.detect(table_t.assign(weight=1), ignore="wieght")


def test_annotation_and_compound_columns_are_not_variables(table_t):
    second_result = o3plot.detect(o3plot.detect(table_t).annotated().assign(tags=[[1, 2]] * 30))
    assert second_result.variables.index.tolist() == ["a", "b"]
    assert "of text (tags)" in second_result.summary()
    with pytest.raises(InputError, match="tags"):
        o3plot.detect(table_t.assign(tags=[[1, 2]] * 30), variables=["a", "tags"])
