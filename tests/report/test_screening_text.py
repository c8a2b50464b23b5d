"""The wording of summaries and queries for findings, rankings, scopes and reference tables."""

import numpy as np
import pandas as pd
import pytest

import o3plot
from o3plot import detect
from o3plot.cli import main
from o3plot.sweep import subset_budget

from ..support import SHARED, get_data_path, make_gaussian, make_messy
from ..support.screening_tables import (
    make_floor_areas,
    make_messy_people,
    make_patients,
    make_people,
)


def test_summary_of_a_clean_table_starts_with_no_outliers():
    assert detect(make_people()).summary().startswith("No outliers")


def test_unreadable_cell_and_cluster_are_described():
    result = detect(make_messy_people())
    assert "1 cell in age" in "\n".join(result.summary().splitlines()[:2])
    assert "It is one of a batch: 40 cases have height about 1/2." in str(result.explain(3))
    assert "40 cases have height" in result.methods_paragraph()
    assert "40 that lay apart" in result.methods_paragraph("anywhere")


def test_query_suggests_another_unit():
    frame = make_people()
    frame.loc[9, ["height", "age"]] = 17.0, 444
    queries = detect(frame).queries
    assert "factor of about 10: another unit" in queries.problem[queries.value == 17].item()


def test_query_names_a_trend():
    price = np.random.default_rng(0).normal(size=150)
    price[-6:] += [7, 8, 9, 11, 13, 15]
    assert "over year" in detect({"year": np.arange(1850, 2000), "price": price}).queries.problem[0]


def test_query_names_an_omitted_term():
    queries = detect(make_floor_areas(), variables="*").queries
    assert queries.problem[queries.row < 8].str.contains("once attic is counted").sum() == 8


def test_summary_without_flags_names_the_nearest_case():
    x = make_gaussian(200, 3)
    x[17, 1] = 4.2
    result = o3plot.detect(x, o3plot.Mahalanobis(1e-9))
    assert "No outliers" in result.summary()
    assert "Nearest to a flag is row 17: column 1 is 4.2" in result.summary()
    assert "1e-09" not in result.summary() + result.methods_paragraph()


def test_summary_of_one_subset_has_no_subset_fraction():
    items = pd.read_csv(get_data_path("bfi")).filter(regex=r"^[ACENO]\d$")
    assert "1 of the 1" not in detect(items, "mahalanobis", min_size=25).summary()


@pytest.mark.slow
def test_explanations_describe_the_errors_in_diamonds():
    if not SHARED.exists():
        pytest.skip("the diamonds may not be redistributed, and ../shared is absent")
    result = detect(SHARED / "data/diamonds.csv.gz")
    assert " of 0, against" in " ".join(result.explain(11963).sentences)
    assert result.explain(24067).sentences[0].startswith("y is 58.9, far above the usual range")


def test_size_limit_and_long_sweep_are_described(monkeypatch, capsys):
    monkeypatch.setattr(o3plot.Mahalanobis, "estimate_seconds", lambda self, n, k: 0.001)
    monkeypatch.setattr(subset_budget, "BUDGET_SECONDS", 0.1)
    monkeypatch.setattr("o3plot.api.functions._MIN_ANNOUNCED_SECONDS", 0.2)
    result = detect(make_messy(0, n=200, p=10), "mahalanobis")
    for text in (result.summary(), result.methods_paragraph()):
        assert "1 to 2 variables, and all 10 together" in text
    detect(make_gaussian(50, 10), "mahalanobis", max_size=9, n_jobs=1)
    assert "1,022 subsets will take about" in capsys.readouterr().err


def test_summary_suggests_another_unit_than_the_reference():
    result = detect(pd.read_csv(get_data_path("weather_feb_inhg")), reference=get_data_path("weather_jan"))
    assert "pressure about 1/34 of the reference: another unit?" in result.summary()
    new_cases = make_patients(200, 3)
    result = detect(new_cases.assign(span=new_cases.span / 2.54), reference=make_patients(400, 0), by="site")
    assert "200 cases have span about 1/2.5 of the reference: another unit?" in result.summary()


def test_summary_states_the_case_count_of_the_familywise_alpha():
    assert "among 50 new cases" in detect(make_gaussian(60, 2), reference=make_gaussian(50, 2, 1)).summary()


@pytest.mark.parametrize("detector", ["robust", "mahalanobis", "mcd"])
def test_summary_names_a_cluster_of_the_reference(detector):
    reference = 50 + make_gaussian(300, 2)
    reference[10:40, 0] = 5000 + np.arange(30)
    result = detect(np.array([[5010.5, 50], [50, 50]]), detector, reference=reference)
    assert "like a group that lies apart in the reference" in result.summary()


def test_summary_names_columns_that_differ_from_the_reference():
    new_cases = make_patients(50, 2).drop(columns="span").assign(dose=np.nan, year=2021, extra=1.5)
    summary = detect(new_cases, reference=make_patients(400, 0), by="site").summary()
    for text in ["span is missing", "dose is empty", "Left out (not in the reference): extra"]:
        assert text in summary


def test_command_states_that_its_files_hold_reference_values(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    make_patients(400, 0).to_csv("reference.csv", index=False)
    new_cases = make_patients(12, 1)
    new_cases.loc[4, "span"] += 30
    new_cases.iloc[[4]].to_csv("new.csv", index=False)
    main(["new.csv", "--reference", "reference.csv", "--by", "site", "-o", "run.o3", "-o", "o3.html"])
    output = capsys.readouterr().out
    assert "and the reference's analysed values" in output and "values of the reference's cases" in output


@pytest.mark.parametrize(
    ("detector", "replaced"),
    [("mahalanobis", True), (o3plot.MCD(support=0.9), True), ("mcd", False), ("robust", False)],
)
def test_methods_paragraph_replaces_only_a_named_quantile(detector, replaced):
    data = o3plot.load_example()
    result = o3plot.detect(data.iloc[:10], detector, reference=data.iloc[10:], max_size=2)
    assert ("chi-square quantile was replaced" in result.methods_paragraph()) == replaced
