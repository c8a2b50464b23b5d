"""Roles decide the checks, the schema corrects them, and a correction reaches the derived cells."""

import numpy as np
import pandas as pd
import pytest

import o3plot
from o3plot import InputError
from o3plot.cli import main

from ..support import SHARED, get_data_path

MEASUREMENTS = ["age", "height", "weight"]


@pytest.fixture
def study():
    rng = np.random.default_rng(1)
    n = 240
    table = pd.DataFrame({"id": np.arange(101, 101 + n), "site": rng.choice([10, 20, 500], n)})
    table["smoker"] = rng.integers(0, 2, n)
    table["age"] = rng.integers(20, 70, n)
    table["height"] = rng.normal(1.7, 0.09, n).round(2)
    table["weight"] = rng.normal(25 * table["height"] ** 2, 8).round(1)
    table["agesq"] = table["age"] ** 2
    table["bmi"] = (table["weight"] / table["height"] ** 2).round(2)
    return table


def get_roles(result, heading="role"):
    return dict(zip(result.schema["column"], result.schema[heading]))


def get_queried_cells(result):
    open_queries = result.queries[result.queries["decision"].isna()]
    return sorted(zip(open_queries["row"], open_queries["variable"], open_queries["kind"]))


def make_correction(table, row, column, new_value):
    line = {"case": row, "variable": column, "value": table.loc[row, column], "decision": "correct"}
    return pd.DataFrame([line | {"new_value": new_value}])


def test_only_measurements_are_swept(study):
    result = o3plot.detect(study)
    assert list(result.variables.index) == MEASUREMENTS
    assert list(get_roles(result).values()) == [
        "identifier", "category", "indicator", *["measurement"] * 3, "derived", "derived",
    ]  # fmt: skip
    assert result.queries.empty


@pytest.mark.parametrize("detector", ["mahalanobis", ["robust", "mahalanobis"]])
def test_published_detectors_keep_every_numeric_column(study, detector):
    result = o3plot.detect(study, detector, max_size=2)
    assert list(result.variables.index) == list(study.columns[1:])
    assert get_roles(result)["bmi"] == "derived"


def test_a_declared_role_applies_to_a_published_detector(study):
    schema = pd.DataFrame({"column": ["site", "smoker"], "role": ["category", "ignored"]})
    result = o3plot.detect(study, "mahalanobis", schema=schema, max_size=2)
    assert list(result.variables.index) == [*MEASUREMENTS, "agesq", "bmi"]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"variables": ["smoker", "age*"]}, ["smoker", "age", "agesq"]),
        ({"variables": "age:weight"}, MEASUREMENTS),
        ({"ignore": "*eight"}, ["age", "bmi"]),
        ({"containing": "bmi"}, [*MEASUREMENTS, "bmi"]),
        ({"transform": {"agesq": "sqrt"}}, [*MEASUREMENTS, "agesq"]),
    ],
)
def test_arguments_choose_the_swept_columns(study, options, expected):
    assert list(o3plot.detect(study, **options).variables.index) == expected


@pytest.mark.parametrize("detector", ["robust", "boxplot"])
@pytest.mark.parametrize(
    "options",
    [{}, {"valid": {"age": (21, 68), "smoker": [0, 1]}, "missing": {"age": [33]}, "ignore": "height"}],
)
@pytest.mark.parametrize("suffix", [None, ".csv", ".xlsx"])
def test_the_schema_reproduces_its_result(study, tmp_path, detector, options, suffix):
    study.loc[5, "weight"] *= 10
    result = o3plot.detect(study, detector, **options)
    schema = result.schema
    if suffix:
        schema = tmp_path / f"schema{suffix}"
        o3plot.write_table(result.schema, schema)
    repeated = o3plot.detect(study, detector, schema=schema)
    assert 5 in result.queries["row"].tolist()
    assert repeated.summary() == result.summary()
    pd.testing.assert_frame_equal(repeated.queries, result.queries)
    pd.testing.assert_frame_equal(repeated.schema, result.schema)


def test_the_schema_holds_the_subject_and_time():
    rng = np.random.default_rng(0)
    visits = pd.DataFrame({"a": np.repeat(np.arange(12), 8), "b": np.tile(np.arange(8), 12)})
    visits["height"] = (rng.normal(140, 8, 12).repeat(8) + 2 * visits["b"] + rng.normal(0, 0.4, 96)).round(1)
    visits.loc[19, "height"] += 10
    result = o3plot.detect(visits, subject="a", time="b")
    assert get_roles(result) == {"a": "subject", "b": "time", "height": "measurement"}
    assert result.cases["row"].tolist() == [19]
    assert o3plot.detect(visits, schema=result.schema).summary() == result.summary()


def test_an_edited_role_counts_as_declared_and_arguments_override_it(study):
    schema = o3plot.detect(study).schema.set_index("column")
    schema.loc[["agesq", "smoker"], "role"] = "measurement"
    result = o3plot.detect(study, schema=schema)
    assert list(result.variables.index) == ["smoker", *MEASUREMENTS, "agesq"]
    assert get_roles(result, "source")["agesq"] == "declared"
    assert get_roles(result, "source")["bmi"] == "inferred"
    assert "smoker" not in o3plot.detect(study, schema=schema, ignore="smoker").variables.index


def test_the_schema_of_one_delivery_checks_a_formula_that_the_next_mostly_violates(study):
    schema = o3plot.detect(study).schema
    study.loc[:59, "agesq"] += 700
    queries = o3plot.detect(study, schema=schema).queries
    assert sorted(queries.loc[queries["kind"] == "rule", "row"]) == list(range(60))


@pytest.mark.parametrize(
    ("column", "value"), [("smoker", 2), ("smoker", 70), ("site", 50_000), ("agesq", 10**6), ("bmi", 31)]
)
def test_an_error_is_queried_whatever_the_inferred_role(study, column, value):
    study.loc[11, column] = value
    assert [cell[:2] for cell in get_queried_cells(o3plot.detect(study))] == [(11, column)]


def test_a_derived_cell_without_its_operand_is_still_checked(study):
    study["age"] = study["age"].mask(study.index == 11)
    study.loc[11, "agesq"] = 10**6
    assert get_queried_cells(o3plot.detect(study)) == [(11, "agesq", "apart")]


def test_a_stale_cell_is_queried_once(study):
    study.loc[11, ["age", "agesq"]] = [450, 450**2]
    decisions = make_correction(study, 11, "age", None).assign(decision="missing")
    assert get_queried_cells(o3plot.detect(study, decisions=decisions)) == [(11, "agesq", "rule")]


def test_a_sheet_with_a_rule_query_is_read_back(study, tmp_path):
    study.loc[11, "bmi"] = 99
    queries = o3plot.detect(study).queries.assign(decision="keep")
    o3plot.write_table(queries, tmp_path / "queries.xlsx")
    assert queries["kind"].tolist() == ["rule"]
    assert get_queried_cells(o3plot.detect(study, decisions=tmp_path / "queries.xlsx")) == []


def test_rows_that_differ_in_an_indicator_are_no_duplicates(study):
    study = study.drop(columns="id").assign(dose=np.random.default_rng(5).normal(50, 5, len(study)))
    study.loc[[20]] = study.loc[[10]].set_axis([20])
    assert o3plot.detect(study).queries[["row", "kind"]].to_numpy().tolist() == [[20, "duplicate"]]
    study.loc[20, "smoker"] = 1 - study.loc[10, "smoker"]
    assert o3plot.detect(study).queries.empty


def test_levels_are_not_queried(study):
    rng = np.random.default_rng(2)
    study["grade"] = rng.choice(["K", "1", "2", "3"], len(study))
    study["answer"] = rng.choice([0, 1, 9], len(study), p=[0.5, 0.4, 0.1])
    result = o3plot.detect(study)
    assert get_roles(result)["grade"] == get_roles(result)["answer"] == "category"
    assert result.queries.empty


def test_ratings_in_words_are_swept_as_ranks(study):
    rng = np.random.default_rng(3)
    words = np.array(["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"], object)
    study["q1"] = words[rng.integers(0, 5, len(study))]
    study.loc[[1, 2, 3], "q1"] = ["Don't know", "AGREE ", "Agre"]
    result = o3plot.detect(study)
    assert result.variables.loc["q1", ["minimum", "maximum", "missing"]].tolist() == [words[0], words[4], 2]
    assert get_queried_cells(result) == [(3, "q1", "unreadable")]


def test_a_measurement_named_like_an_identifier_is_swept(study):
    study["carotid"] = np.random.default_rng(4).normal(7000, 900, len(study)).round()
    assert get_roles(o3plot.detect(study))["carotid"] == "measurement"


def test_bins_of_a_variable_are_not_its_group(study):
    study["age_band"] = pd.cut(study["age"], 5).astype(str)
    study["fee"] = (
        study["site"].map({10: 100, 20: 200, 500: 300})
        + study["height"].sample(frac=1, random_state=0).to_numpy() * 50
    )
    subsets = o3plot.detect(study).subsets["variables"].tolist()
    assert ("fee", "site") in subsets
    assert not any("age_band" in subset for subset in subsets)


def test_stale_cells_are_queried_and_refit_refuses_them(study):
    decisions = make_correction(study, 7, "weight", 61.0)
    result = o3plot.detect(study, decisions=decisions)
    assert get_queried_cells(result) == [(7, "bmi", "rule")]
    assert result.queries["expected"][0] == pytest.approx(61 / study.loc[7, "height"] ** 2, abs=0.005)
    for screened in (result, o3plot.detect(study, "boxplot", decisions=decisions)):
        with pytest.raises(InputError, match=r"bmi.*stale"):
            screened.refit("age ~ bmi")
        assert screened.refit("age ~ weight").fits["n"].tolist() == [240, 240]

    for decision, new_value in [("keep", None), ("correct", result.queries["expected"][0])]:
        queries = result.queries.astype(object)
        queries.loc[0, ["decision", "new_value"]] = [decision, new_value]
        decided = o3plot.detect(study, decisions=queries)
        assert get_queried_cells(decided) == []
        assert decided.refit("age ~ bmi").fits["n"].tolist() == [240, 240]


def test_a_unit_conversion_of_many_rows_does_not_hide_the_formula(study):
    lines = [make_correction(study, row, "weight", study.loc[row, "weight"] + 1) for row in range(80)]
    result = o3plot.detect(study, decisions=pd.concat(lines))
    assert get_queried_cells(result) == [(row, "bmi", "rule") for row in range(80)]


@pytest.mark.parametrize("has_reference", [False, True])
def test_declared_formulas_are_recomputed_in_order_and_logged(study, has_reference):
    study["log_bmi"] = np.log(study["bmi"]).round(4)
    schema = pd.DataFrame({"column": ["log_bmi", "bmi"], "formula": ["log(bmi)", "weight / height^2"]})
    options = {"schema": schema, "reference": study if has_reference else None}
    result = o3plot.detect(study, decisions=make_correction(study, 7, "weight", 61.0), **options)
    expected = study.copy()
    expected.loc[7, "weight"] = 61.0
    expected.loc[7, "bmi"] = round(61 / study.loc[7, "height"] ** 2, 2)
    expected.loc[7, "log_bmi"] = round(np.log(expected.loc[7, "bmi"]), 4)
    pd.testing.assert_frame_equal(result.cleaned(), expected)
    assert result.queries["variable"].tolist() == ["weight", "bmi", "log_bmi"]
    assert get_queried_cells(result) == []

    queries = result.queries
    queries.loc[0, "new_value"] = 70.0
    revised = o3plot.detect(study, decisions=queries, **options).cleaned()
    assert revised.loc[7, "bmi"] == round(70 / study.loc[7, "height"] ** 2, 2)


def test_a_missing_operand_empties_a_declared_derived_cell(study):
    schema = pd.DataFrame({"column": ["agesq"], "formula": ["age**2"]})
    decisions = make_correction(study, 7, "age", None).assign(decision="missing")
    cleaned = o3plot.detect(study, schema=schema, decisions=decisions).cleaned()
    assert cleaned.index[cleaned["agesq"].isna()].tolist() == [7]


def test_circular_formulas_are_refused(study):
    schema = pd.DataFrame({"column": ["age", "agesq"], "formula": ["sqrt(agesq)", "age**2"]})
    with pytest.raises(InputError, match="circular"):
        o3plot.detect(study, schema=schema)


def test_a_reference_gives_the_roles_and_formulas(study, tmp_path):
    new = study.head(4).copy()
    new.loc[1, "agesq"] += 100
    new.loc[2, "smoker"] = 3
    result = o3plot.detect(new, reference=study.tail(200))
    assert get_queried_cells(result) == [(1, "agesq", "rule"), (2, "smoker", "apart")]
    result.save(tmp_path / "run.o3")
    assert o3plot.load(tmp_path / "run.o3").summary() == result.summary()
    repeated = o3plot.detect(new, reference=study.tail(200), schema=result.schema)
    assert repeated.summary() == result.summary()


def test_the_command_writes_and_reads_the_schema_but_never_overwrites_it(study, tmp_path, capsys):
    study.to_csv(data := tmp_path / "study.csv", index=False)
    path = tmp_path / "schema.csv"
    assert main([str(data), "--write-schema", str(path)]) == 0
    path.write_text(path.read_text().replace("smoker,indicator", "smoker,measurement"))
    assert main([str(data), "--schema", str(path), "--ranking", str(tmp_path / "cases.csv")]) == 0
    assert "4 variables (smoker" in capsys.readouterr().out
    edited = path.read_bytes()
    assert main([str(data), "--schema", str(path), "--write-schema", str(path)]) == 2
    with pytest.raises(InputError):
        o3plot.write_table(o3plot.detect(data, schema=path).schema, path)
    assert path.read_bytes() == edited


def test_baseball_names_the_operand_and_then_its_derived_cells():
    table = pd.read_csv(get_data_path("baseball"))
    result = o3plot.detect(table)
    assert result.cases.loc[139, "variable"] == "atbats"
    first = result.queries.iloc[0]
    assert first[["kind", "row", "variable", "expected"]].tolist() == ["rule", 139, "atbats", 1106]
    corrected = o3plot.detect(table, decisions=make_correction(table, 139, "atbats", 1106))
    assert (139, "atbatsyr", "rule") in get_queried_cells(corrected)
    with pytest.raises(InputError, match="atbatsyr"):
        corrected.refit("lsalary ~ atbatsyr")


@pytest.mark.skipif(not SHARED.exists(), reason="../shared is absent")
@pytest.mark.parametrize(
    ("name", "rows", "column"),
    [
        ("total_with_zero_parts", [110, 155, 166, 172], "total_receipts"),
        ("numeric_category_codes", [21], "temperature"),
    ],
)
def test_shared_cases_query_the_expected_cells(name, rows, column):
    result = o3plot.detect(SHARED / f"cases/rules/{name}.csv")
    assert [cell[:2] for cell in get_queried_cells(result)] == [(row, column) for row in rows]
