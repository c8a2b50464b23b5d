"""The workflow from a query sheet, through its decisions, to cleaned data."""

import re
import shutil
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import o3plot
from o3plot import InputError
from o3plot.cli import main

from ..support import ROOT, assert_same_outputs
from ..support.results import fill_decisions, get_queried_cells

DATA = ROOT / "tests/data"
AGE_RULE = {"age": (18, 110)}


@pytest.fixture(autouse=True)
def _use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def get_undecided_rows(result):
    queries = result.queries
    return sorted(queries.loc[queries["decision"].isna(), "row"])


def make_line(case, variable, value, decision, new_value=None):
    return {"case": case, "variable": variable, "value": value, "decision": decision, "new_value": new_value}


DECISIONS = {3: ("correct", 25, "=1+1"), 10: ("keep", None, "confirmed"), 20: ("exclude", None, "withdrew")}


@pytest.mark.parametrize(
    "convert", [lambda x: x, lambda x: x.strftime("%d/%m/%Y %H:%M"), lambda x: x.tz_localize("CET")]
)
def test_dates_and_text_are_checked_and_corrected(trial, convert):
    days = pd.date_range("2024-01-01 00:30", periods=120)
    table = trial.assign(seen=convert(days), sex=["f", "m", None, "f"] * 29 + ["F", "f", "m", "m"])
    valid = {"seen": ("2024-01-02", "2024-04-28"), "sex": ["f", "m"]}
    result = o3plot.detect(table, valid=valid)
    assert get_queried_cells(result, "invalid") == [(0, "seen"), (116, "sex"), (119, "seen")]
    o3plot.write_table(
        fill_decisions(
            result.queries, {0: ("correct", "2024-02-03"), 116: ("correct", "f"), 119: ("missing",)}
        ),
        "q.xlsx",
    )
    final = o3plot.detect(table, valid=valid, decisions="q.xlsx")
    cleaned = final.cleaned()
    assert get_undecided_rows(final) == [3, 10, 20] and cleaned["sex"].iloc[116] == "f"
    assert str(cleaned["seen"].iloc[0])[:10] == "2024-02-03" and pd.isna(cleaned["seen"].iloc[119])
    assert cleaned.dtypes.equals(table.dtypes)


def test_duplicate_rows_are_queried_and_excluded_by_one_decision():
    path = DATA / "awkward/duplicates.csv"
    table = pd.read_csv(path)
    queries = o3plot.detect(path).queries
    assert queries["row"].tolist() == table.index[table.duplicated()].tolist() and len(queries) == 6
    assert queries["file_row"].tolist() == (queries["row"] + 2).tolist()
    o3plot.write_table(fill_decisions(queries, {queries["row"][2]: ("exclude all",)}), "q.csv")
    final = o3plot.detect(table.sample(frac=1, random_state=0), labels="case_id", decisions="q.csv")
    assert sorted(final.cleaned()["case_id"]) == sorted(set(table["case_id"]))
    assert final.queries.query("kind == 'duplicate'")["decision"].tolist() == ["exclude"] * 6
    with pytest.raises(InputError, match="6 decisions cannot"):  # The originals are not taken for the copies.
        o3plot.detect(table.drop_duplicates(), labels="case_id", decisions="q.csv")


@pytest.mark.parametrize("suffix", ["xlsx", "csv"])
@pytest.mark.parametrize("labels", ["unique", "none", "repeated"])
def test_decisions_survive_sorting_and_extending(trial, suffix, labels):
    def apply_labels(table):
        if labels == "repeated":
            return table.set_axis(table.index.str[:3])
        return table if labels == "unique" else table.reset_index(drop=True)

    queries = fill_decisions(o3plot.detect(apply_labels(trial), valid=AGE_RULE).queries, DECISIONS)
    o3plot.write_table(queries[::-1].reset_index(drop=True), f"q.{suffix}")
    extended = pd.concat([trial, trial.iloc[[3]].assign(weight=70.0).set_axis(["P00x"])]).sample(
        frac=1, random_state=1
    )
    final = o3plot.detect(apply_labels(extended), valid=AGE_RULE, decisions=f"q.{suffix}")
    expected = extended.drop("P020")
    expected.loc["P003", "age"] = 25
    assert np.array_equal(final.cleaned(), expected)
    assert get_undecided_rows(final) == [extended.index.get_loc("P00x")]
    assert final.cases["row"].tolist() == [extended.index.get_loc("P010")]  # kept, and still shown
    assert sorted(final.queries["reason"].dropna()) == ["=1+1", "confirmed", "withdrew"]


def test_decision_is_not_applied_to_another_row_with_the_same_value(trial):
    table = trial.reset_index(drop=True)
    queries = fill_decisions(o3plot.detect(table, valid=AGE_RULE).queries, {3: ("missing",)})
    moved = table.assign(age=np.roll(table["age"], 1))
    with pytest.raises(InputError, match="Case 3, age 250"):
        o3plot.detect(moved, decisions=queries)
    swapped = table.iloc[[0, 1, 2, 4, *range(5, 120)]].reset_index(drop=True)
    swapped.loc[3, "age"] = 250
    with pytest.raises(InputError, match="Case 3, age 250"):
        o3plot.detect(swapped, decisions=queries)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([make_line("P999", "age", 250, "keep")], "P999, age 250: There is no such case"),
        ([make_line("P003", "age", 251, "keep")], "age is now 250"),
        ([make_line("P003", "aeg", 250, "keep")], "Did you mean 'age'"),
        ([make_line("P003", "age", 250, "kepe")], "Did you mean 'keep'"),
        ([make_line("P003", "age", 250, "correct")], "new_value is empty"),
        ([make_line("P003", "age", 250, None, 25)], "decision must be 'correct'"),
        ([make_line("P003", "age", 250, "correct", "2S")], "not a number"),
        ([make_line("P003", "age", 250, "correct", "1,250")], "decimals or thousands"),
        ([make_line("P003", "age", 250, "keep"), make_line("P003", "age", 250, "missing")], "conflicts"),
        ([make_line("P003", None, None, "missing")], "whole case"),
    ],
)
def test_inapplicable_decision_raises_with_its_cause(trial, lines, message):
    with pytest.raises(InputError, match=message):
        o3plot.detect(trial, decisions=pd.DataFrame(lines))


def test_decision_that_matches_several_cases_is_refused(trial):
    with pytest.raises(InputError, match="matches 2 cases"):
        o3plot.detect(
            pd.concat([trial, trial[3:4]]), decisions=pd.DataFrame([make_line("P003", "age", 250, "keep")])
        )


def test_invalid_correction_is_queried_again(trial):
    first = fill_decisions(o3plot.detect(trial, valid=AGE_RULE).queries, DECISIONS | {3: ("correct", 205)})
    second = o3plot.detect(trial, valid=AGE_RULE, decisions=first)
    assert get_undecided_rows(second) == [3] and "1 was queried again" in second.methods_paragraph()
    for entries, age in [(("correct", 52), 52), (("keep",), 205)]:
        third = o3plot.detect(trial, valid=AGE_RULE, decisions=fill_decisions(second.queries, {3: entries}))
        assert third.cleaned().loc["P003", "age"] == third.annotated().loc["P003", "age"] == age
        assert not get_undecided_rows(third) and "1 was corrected" in third.methods_paragraph()
        assert third.variables.loc["age", "missing"] == 0
        repeated = o3plot.detect(trial, valid=AGE_RULE, decisions=third.queries)
        pd.testing.assert_frame_equal(repeated.queries, third.queries)


def test_kept_code_is_a_value_and_one_decision_converts_a_cluster(trial):
    trial.iloc[30:40, 0] = 999
    trial.iloc[60:90, 2] = trial.iloc[60:90, 2] / 100
    queries = o3plot.detect(trial).queries
    final = o3plot.detect(
        trial,
        decisions=fill_decisions(queries, {30: ("keep all",), 31: ("missing",), 60: ("correct all", "*100")}),
    )
    assert final.variables.loc["age", ["missing", "maximum"]].tolist() == [1, 999]
    assert np.allclose(final.cleaned()["height"][60:90], 100 * trial["height"][60:90])
    assert not set(get_undecided_rows(final)) & {*range(30, 40), *range(60, 90)}


@pytest.mark.parametrize("name", ["q.xlsx", "q.csv"])
def test_command_line_rounds_preserve_decisions_and_remarks(trial, name, capsys):
    trial.to_csv("trial.csv")
    command = ["trial.csv", "--valid", "age=18:110", "--check", "--queries", name]
    assert main(command) == main(command) == 3
    sheet = o3plot.detect("trial.csv", valid=AGE_RULE).queries
    o3plot.write_table(fill_decisions(sheet, {3: DECISIONS[3], 10: (None, None, "asked the site")}), name)
    assert main(command) == 2 and "2 filled-in lines" in capsys.readouterr().err
    with pytest.raises(InputError, match="not overwritten"):
        o3plot.write_table(sheet, name)
    assert main([*command[:4], "--decisions", name, "--cleaned", name]) == 2
    assert main([*command, "--decisions", name]) == 3
    second = o3plot.detect("trial.csv", valid=AGE_RULE, decisions=name).queries
    assert sorted(second["reason"].dropna()) == ["=1+1", "asked the site"]
    o3plot.write_table(fill_decisions(second, {10: DECISIONS[10], 20: DECISIONS[20]}), f"2{name}")
    outputs = ["--cleaned", "clean.csv", "--report", "report.xlsx", "--refit", "weight ~ age"]
    assert main([*command[:4], "--decisions", f"2{name}", *outputs]) == 0
    assert "Nothing is undecided" in capsys.readouterr().out and len(pd.read_csv("clean.csv")) == 119
    assert o3plot.read_table("report.xlsx", sheet="account", rows="2:")["count"].tolist() == [1, 1, 1, 1, 0]
    assert main(["trial.csv", "--cleaned", "trial.csv"]) == 2


def test_query_worksheet_in_a_workbook_is_read_and_not_overwritten(trial):
    queries = o3plot.detect(trial).queries
    o3plot.write_table({"data": trial, "queries": fill_decisions(queries, DECISIONS)}, "q.xlsx")
    final = o3plot.detect(trial, decisions="q.xlsx")
    assert len(final.cleaned()) == 119
    for tables in ({"data": trial, "queries": queries}, final.cleaned()):
        with pytest.raises(InputError, match="overwritten"):
            o3plot.write_table(tables, "q.xlsx")


def test_a_sheet_with_no_queries_applies(trial):
    for name in ("q.xlsx", "q.csv"):
        o3plot.write_table(o3plot.detect(trial[30:]).queries, name)
        assert len(o3plot.detect(trial[30:], decisions=name).cleaned()) == 90


def test_the_sheet_has_a_frozen_header_and_a_drop_down(trial):
    o3plot.write_table(o3plot.detect(trial).queries, "q.xlsx")
    xml = ZipFile("q.xlsx").read("xl/worksheets/sheet1.xml").decode()
    assert 'state="frozen"' in xml and "keep,correct,missing,exclude" in xml


@pytest.mark.parametrize("sheet", ["queries.xlsx", "queries.csv"])
def test_stored_sheet_applies_and_other_cells_keep_their_text(sheet, tmp_path):
    shutil.copy(DATA / "queried.csv", "t.csv")
    valid = ["--valid", "age=18:110", "seen=2024-01-01:2024-12-31"]
    assert (
        main(
            ["t.csv", *valid, "--decisions", str(DATA / sheet), "--cleaned", "a.csv", "-o", "t.o3", "--check"]
        )
        == 0
    )
    assert main(["t.o3", "--cleaned", "b.csv"]) == 0
    text = (DATA / "queried.csv").read_text()
    assert all(cell in text for cell in ("007,", ",1.10\n", ",NA,"))
    expected = text.replace(",250,", ",25,").replace(",7S.1,", ",75.1,").replace("1924-03-04", "2024-03-04")
    expected = re.sub(r"(?m)^020,.*\n", "", expected.replace(",751.0,", ",,"), count=1)
    for name in ("a.csv", "b.csv"):
        assert sorted((tmp_path / name).read_text().splitlines()) == sorted(expected.splitlines())


def test_correction_is_written_with_the_decimal_comma_of_its_column(trial):
    trial.to_csv("t.csv", sep=";", decimal=",")
    o3plot.write_table(
        o3plot.detect(
            "t.csv", decisions=pd.DataFrame([make_line("P010", "weight", "751,0", "correct", "75,1")])
        ).cleaned(),
        "c.csv",
    )
    assert o3plot.read_table("c.csv")["weight"].tolist() == trial["weight"].replace(751, 75.1).tolist()


def test_decisions_are_saved_with_the_result(trial, tmp_path):
    final = o3plot.detect(
        trial,
        valid=AGE_RULE,
        decisions=fill_decisions(o3plot.detect(trial, valid=AGE_RULE).queries, DECISIONS),
    )
    assert final.cases.index.equals(o3plot.detect(final.cleaned()).cases.index)
    final.save("run.o3")
    assert_same_outputs(o3plot.load("run.o3"), final, tmp_path)


def test_the_refit_compares_as_recorded_with_as_cleaned(trial):
    trial["died"] = np.random.default_rng(0).integers(0, 2, 120)
    final = o3plot.detect(
        trial,
        valid=AGE_RULE,
        decisions=fill_decisions(o3plot.detect(trial, valid=AGE_RULE).queries, DECISIONS),
    )
    formula = "died ~ age + height"
    for model in (formula, lambda data: smf.logit(formula, data).fit(disp=0)):
        coefficients = final.refit(model).coefficients
        for fit, table in [("all", trial), ("without", final.cleaned())]:
            assert np.allclose(
                coefficients[f"estimate_{fit}"], smf.logit(formula, table).fit(disp=0).params, atol=1e-6
            )


def test_several_columns_label_the_cases(trial):
    trial.assign(site=np.repeat(["a", "b"], 60), no=[*range(60)] * 2).to_csv("t.csv", index=False)
    result = o3plot.detect("t.csv", labels=["site", "no"])
    assert set(result.cases.index) == {("a", 3), ("a", 10), ("a", 20)} and len(result.variables) == 3
    o3plot.write_table(fill_decisions(result.queries, DECISIONS), "q.xlsx")
    assert main(["t.csv", "--labels", "site", "no", "--decisions", "q.xlsx", "--check"]) == 0


def test_decisions_apply_to_repeated_measures():
    table = pd.read_csv(DATA / "awkward/repeated.csv")
    o3plot.write_table(fill_decisions(o3plot.detect(table).queries, {93: ("exclude",)}), "q.csv")
    final = o3plot.detect(table[::-1].reset_index(drop=True), decisions="q.csv")
    assert final.excluded()["row"].tolist() == [len(table) - 94] and not get_undecided_rows(final)
    first = table.columns[0]  # Many excluded cases do not hide the table's design.
    exclusions = pd.DataFrame(
        [
            make_line(row, None, None, "exclude")
            for row in table.index[table[first].isin(table[first].unique()[-5:])]
        ]
    )
    assert get_undecided_rows(o3plot.detect(table, decisions=exclusions)) == [93]
