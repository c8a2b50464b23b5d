"""`detect(reference=...)`: scoring new cases with models that are fitted to a reference table."""

import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.cluster import DBSCAN

import o3plot
from o3plot import InputError, detect
from o3plot.cli import main
from o3plot.detectors.resolution import create_named_model

from ..support import get_data_path, make_gaussian
from ..support.screening_tables import (
    make_patients,
)


@pytest.fixture(scope="module")
def reference():
    return make_patients(400, 0)


@pytest.fixture(scope="module")
def new_cases():
    table = make_patients(12, 1)
    table.loc[0, "site"] = "z"
    table.loc[1, "dose"] = -4
    table.loc[3, "sex"] = "x"
    table.loc[2, ["site", "height", "span", "room"]] = ["a", 170, 170, 4]
    table.loc[4, "span"] += 30
    table.loc[5, "dose"] = np.nan
    return table


def get_flagged_cells(result):
    flags = result.to_frame()
    return set(zip(flags.case, flags.variables))


def get_finding_variables(result):
    return [set(lines.variable) for _, lines in result.queries.groupby("finding")]


def test_unit_change_is_one_finding_and_seasonal_shift_is_none():
    january = get_data_path("weather_jan")
    february = pd.read_csv(get_data_path("weather_feb_inhg"))
    result = detect(february, reference=january)
    assert get_finding_variables(result) == [
        {"wind_speed"},
        {"pressure"},
    ]  # A wind of 1,048 mph is in the source.
    assert (result.queries.variable == "pressure").sum() == february.pressure.count()
    assert len(result.plot_cases().axes) == 2
    in_hpa = february.assign(pressure=february.pressure * 33.8639)
    assert get_finding_variables(detect(in_hpa, reference=january)) == [{"wind_speed"}]


@pytest.mark.parametrize("options", [{"by": "site"}, {"variables": ["height", "span", "dose", "site"]}])
@pytest.mark.parametrize("detector", ["robust", "mahalanobis", "mcd", "knn"])
def test_flags_of_a_case_do_not_depend_on_the_other_new_cases(reference, new_cases, detector, options):
    options = {"reference": reference, "max_size": 2, **options}
    joint_result = detect(new_cases, detector, **options)
    single_results = [detect(new_cases.iloc[[row]], detector, **options) for row in range(7)]
    assert (4, ("height", "span")) in get_flagged_cells(joint_result) or "variables" in options
    assert {cell for cell in get_flagged_cells(joint_result) if cell[0] < 7} == set().union(
        *map(get_flagged_cells, single_results)
    )
    for row, result in enumerate(single_results):
        scores = (run.scores(["height", "span"]).loc[row, "score"] for run in (result, joint_result))
        np.testing.assert_allclose(*scores)


def test_mahalanobis_matches_the_distance_from_the_reference_inliers():
    clean = make_gaussian(200, 3) @ np.triu(np.ones((3, 3)))
    new_cases = make_gaussian(50, 3, 1) * 2
    clean[5, 1] = np.nan
    reference = np.vstack([clean, [[40, 0, 0], [3, -9, 9]]])
    scores = detect(new_cases, "mahalanobis", reference=reference).scores().sort_index()
    complete_cases = np.delete(clean, 5, axis=0)
    n = len(complete_cases)
    offsets = new_cases - complete_cases.mean(axis=0)
    expected = (offsets @ np.linalg.inv(np.cov(complete_cases.T)) * offsets).sum(axis=1)
    cutoff = 3 * (n * n - 1) / (n * (n - 3)) * stats.f.isf(0.001, 3, n - 3)
    np.testing.assert_allclose(scores.score, expected)
    np.testing.assert_allclose(scores.cutoff, cutoff)
    assert (scores.status == "flagged").tolist() == (expected > cutoff).tolist() and expected.max() > cutoff


def test_a_case_that_breaks_an_exact_relation_of_the_reference_is_flagged():
    reference, new_cases = (
        np.column_stack([x, x.sum(axis=1)]) for x in (make_gaussian(99, 2), make_gaussian(5, 2, 1) / 2)
    )
    new_cases[3, 2] += 0.01
    assert get_flagged_cells(detect(new_cases, "mahalanobis", reference=reference)) == {(3, (0, 1, 2))}


@pytest.mark.parametrize("name", ["IsolationForest", "LocalOutlierFactor", "KNN", "ECOD"])
def test_estimator_flags_match_its_predictions(name):
    reference = make_gaussian(100, 2)
    new_cases = make_gaussian(20, 2, 1) * 2
    model = create_named_model(name)
    flagged = detect(new_cases, model, reference=reference, min_size=2).cases.row
    settings = {"random_state": 0, "novelty": True}
    model.set_params(**{key: value for key, value in settings.items() if key in model.get_params()})
    center = np.median(reference, axis=0)
    scale = 1.4826 * stats.median_abs_deviation(reference)
    model.fit((reference - center) / scale)
    labels = np.concatenate([model.predict(case[None]) for case in (new_cases - center) / scale])
    assert sorted(flagged) == np.flatnonzero(labels == (1 if name.isupper() else -1)).tolist() != []


def test_alpha_holds_for_clean_new_cases():
    pairs = [(make_gaussian(100, 3, seed), make_gaussian(100, 3, 1000 + seed)) for seed in range(60)]
    assert (
        sum(len(detect(new_cases, reference=reference).to_frame()) > 0 for new_cases, reference in pairs) <= 6
    )
    for detector in (o3plot.Mahalanobis(0.02), o3plot.MCD(0.02)):
        flags = [
            len(detect(new_cases, detector, reference=reference, min_size=3).to_frame())
            for new_cases, reference in pairs
        ]
        assert np.mean(flags) / 100 == pytest.approx(0.02, abs=0.008)


@pytest.mark.parametrize("detector", ["robust", "mahalanobis", "mcd"])
def test_outliers_and_codes_in_the_reference_mask_nothing(detector):
    reference = 50 + make_gaussian(300, 2)
    reference[:3, 0] = [70, 80, 900]
    reference[3:9, 1] = 999
    reference[10:40, 0] = 5000 + np.arange(30)
    new_cases = np.array([[60, 50], [50, 999], [5010.5, 50], [50, 50]])
    result = detect(new_cases, detector, reference=reference)
    assert result.annotated().o3_status.tolist() == ["flagged", "not tested", "apart", "clear"]
    assert result.cases.expected.iloc[0] == pytest.approx(50, abs=0.5)


def test_a_shifted_column_is_one_finding_over_all_the_groups(reference):
    new_cases = make_patients(200, 3)
    result = detect(new_cases.assign(span=new_cases.span / 2.54), reference=reference, by="site")
    assert get_finding_variables(result) == [{"span"}] and len(result.cases) == 200


def test_unscorable_value_is_flagged_with_bounded_severity(reference, new_cases):
    result = detect(new_cases, reference=reference, by="site")
    assert result.cases.variable[[1, 2]].tolist() == ["dose", "room"]
    assert result.cases.severity.between(1, 100).all() and result.to_frame().score.max() < 100


def test_unseen_level_and_absent_column_are_one_finding_each(reference):
    new_cases = make_patients(50, 2).drop(columns="span").assign(dose=np.nan, year=2021, extra=1.5)
    new_cases.loc[:19, "site"] = "z"
    result = detect(new_cases, reference=reference, by="site")
    lines = result.queries.groupby("variable").size().to_dict()
    assert lines == {"span": 1, "dose": 1, "site": 20, "year": 50} and len(get_finding_variables(result)) == 4
    assert "clear" not in set(result.annotated().o3_status) | set(result.scores(["dose"]).status)
    assert result.scores(["height"]).status.value_counts()["clear"] == 30
    assert result.variables.loc["span", "count"] == 0
    assert list(result.cleaned()) == list(new_cases)


def test_valid_rules_and_decisions_resolve_every_finding(reference, new_cases, tmp_path):
    new_cases = new_cases.drop(columns="room").assign(height=new_cases.height.mask(new_cases.index == 6, 999))
    options = {"reference": reference, "by": "site", "valid": {"height": (100, 260), "room": (0, None)}}
    queries = detect(new_cases, **options).queries.assign(decision="keep")
    assert set(queries.variable[queries.kind == "invalid"]) == {"site", "sex", "room", "height"}
    queries.loc[queries.variable == "dose", ["decision", "new_value"]] = ["correct", 0.4]
    queries.loc[queries.variable == "height", "decision"] = "missing"
    queries.loc[queries.case == 4, "decision"] = "exclude"
    o3plot.write_table(queries, tmp_path / "q.csv")
    final = detect(new_cases, decisions=tmp_path / "q.csv", **options)
    assert "Nothing is undecided" in final.summary() and final.cleaned().dose[1] == 0.4
    final.save(tmp_path / "final.o3")
    assert o3plot.load(tmp_path / "final.o3").methods_paragraph() == final.methods_paragraph()
    with pytest.raises(InputError, match="no such column"):
        detect(new_cases, decisions=queries.assign(decision="missing", new_value=None), **options)


def test_saved_result_round_trips_without_reference_labels(reference, new_cases, tmp_path):
    labeled_reference = reference.assign(name=[f"secret{i}" for i in range(len(reference))])
    result = detect(new_cases, ["robust", "mcd"], reference=labeled_reference, by="site", max_size=2)
    result.save(tmp_path / "run.o3")
    loaded = o3plot.load(tmp_path / "run.o3")
    assert loaded.summary() == result.summary() and str(loaded.explain(4)) == str(result.explain(4))
    pd.testing.assert_frame_equal(loaded.scores(["span"]), result.scores(["span"]))
    with zipfile.ZipFile(tmp_path / "run.o3") as archive:
        assert not any(b"secret" in archive.read(name) for name in archive.namelist())
    result.save(tmp_path / "o3.html")
    assert "secret" not in (tmp_path / "o3.html").read_text(encoding="utf-8")


def test_the_reference_is_the_background_of_the_figures(reference, new_cases):
    result = detect(
        new_cases.iloc[[4]],
        reference=reference[["height", "span"]].assign(height=reference.span + reference.dose / 9),
    )
    for figure in (result.plot_cases(), result.explain(4).plot()):
        (background,) = (line for line in figure.axes[0].lines if line.get_gid() == "Reference")
        assert len(background.get_xdata()) > 100
    assert any("reference cases" in text.get_text() for text in result.plot_parallel().get_legend().texts)


def test_unsupported_options_are_rejected(reference, new_cases):
    for detector in ["bacon", "hdoutliers", o3plot.CooksDistance("dose"), DBSCAN(), lambda x: x[:, 0] > 0]:
        with pytest.raises(InputError, match="reference"):
            detect(new_cases, detector, reference=reference)
    for options, message in [
        ({"reference": reference, "time": "day"}, "reference"),
        ({"reference": reference.iloc[:0]}, "reference: Too few cases"),
        ({"reference": make_gaussian(50, 2)}, "none of the reference's variables"),
    ]:
        with pytest.raises(InputError, match=message):
            detect(new_cases, **options)
    with pytest.raises(InputError, match="cannot imitate"):
        detect(new_cases, reference=reference).by_chance()


def test_command_checks_one_row_and_does_not_overwrite_the_reference(
    reference, new_cases, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    reference.to_csv("reference.csv", index=False)
    for row, status in [(7, 0), (4, 3)]:
        new_cases.iloc[[row]].to_csv("new.csv", index=False)
        arguments = ["new.csv", "--reference", "reference.csv", "--by", "site", "--check"]
        assert main([*arguments, "-o", "run.o3", "-o", "o3.html"]) == status
    assert main([*arguments, "--table", "reference.csv"]) == 2 and len(pd.read_csv("reference.csv")) == len(
        reference
    )


def test_marginal_outlier_is_flagged_on_its_single_variable():
    rng = np.random.default_rng(0)
    reference = pd.DataFrame(rng.normal(size=(500, 1)) + rng.normal(size=(500, 3)) / 3, columns=list("abc"))
    new_cases = pd.DataFrame({"a": np.linspace(4.8, 6.5, 8), "b": 0.0, "c": 0.0})
    cases = o3plot.detect(new_cases, reference=reference).cases
    assert len(cases) == 8 and set(cases.smallest) == {("a",)}
