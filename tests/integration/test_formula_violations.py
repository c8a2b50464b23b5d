"""Every table, text and figure of a result handles a violated formula, whichever cell is wrong."""

import numpy as np
import pandas as pd
import pytest

import o3plot

from ..support.explorer import get_embedded_data

ROW = 13


def make_table():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"id": np.repeat(np.arange(20), 6), "year": np.tile(np.arange(2001, 2007), 20)})
    table["arm"] = np.where(table["id"] % 2, "a", "b")
    table["union"] = rng.integers(0, 2, 120)
    table["wage"] = rng.lognormal(3, 0.3, 120).round(2)
    table["hours"] = rng.integers(20, 60, 120)
    table["lwage"] = np.log(table["wage"]).round(5)
    table["lwage_union"] = table["lwage"] * table["union"]
    table["hours_1"] = table.groupby("id")["hours"].shift()
    return table


def detect_error(column, factor=1.3, table=None, **options):
    table = make_table() if table is None else table
    table = table.astype({column: float})
    table.loc[ROW, column] = table.loc[ROW, column] * factor + 1
    return o3plot.detect(table, **options)


def detect_stale(decision, new_value, dropped=("lwage_union",)):
    table = make_table().drop(columns=list(dropped))
    line = {"case": ROW, "variable": "wage", "value": table.loc[ROW, "wage"], "decision": decision}
    return o3plot.detect(
        table, decisions=pd.DataFrame([line | {"new_value": new_value}]), subject=False, time=False
    )


DECLARED = pd.DataFrame({"column": ["lwage"], "formula": ["log(wage)"]})
SCENARIOS = {
    "operand": (lambda: detect_error("wage", 100), "wage"),
    "derived": (lambda: detect_error("lwage"), "lwage"),
    "no swept variable": (lambda: detect_error("lwage_union"), "lwage_union"),
    "lag": (lambda: detect_error("hours_1", 10, subject="id", time="year"), "hours_1"),
    "stale": (lambda: detect_stale("correct", 25.5), "lwage"),
    "stale and missing": (lambda: detect_stale("missing", None), "lwage"),
    "groups": (lambda: detect_error("lwage", by="arm"), "lwage"),
    "reference": (lambda: detect_error("lwage", reference=make_table()), "lwage"),
    "levels": (lambda: detect_error("lwage", detector=o3plot.Robust([0.05, 0.01])), "lwage"),
    "methods": (lambda: detect_error("lwage", detector=["robust", "boxplot"], schema=DECLARED), "lwage"),
}


@pytest.mark.slow
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_every_output_shows_the_violation(scenario, tmp_path):
    detect, column = SCENARIOS[scenario]
    result = detect()
    query = result.queries[result.queries["kind"] == "rule"].iloc[0]
    assert (query["row"], query["variable"]) == (ROW, column)
    assert result.cases.set_index("row").loc[ROW, "variable"] == column
    assert result.annotated()["o3_status"].iloc[ROW] == "flagged"
    explanation = result.explain(result.cases.index[result.cases["row"] == ROW][0])
    assert query["problem"] in explanation.sentences
    assert explanation.plot().axes
    assert result.explain(result.nearest(1).index[0]).sentences
    assert "formula" in result.caption()
    assert "formula" in result.methods_paragraph()
    assert result.plot_cases().axes
    assert result.select(top=1).plot().get_legend()

    flags = result.to_frame()
    subset = list(flags.loc[flags["row"] == ROW, "variables"].iloc[-1])
    if {"wage", "hours"} & set(subset):  # A subset without a swept variable has no scores.
        scores = result.scores(subset, detector="robust")
        assert set(scores.loc[scores["row"] == ROW, "status"]) == {"flagged"}
        assert result.plot_cutoff(subset=subset, detector="robust")
        assert result.plot_parallel(subset=subset, detector="robust")
    assert len(result.subsets) == len(result.subsets["variables"].unique())
    imported = o3plot.O3Result.from_frame(flags, result.cleaned())
    assert ROW in imported.cases["row"].tolist()

    assert max(get_embedded_data(result.explore())["formulaSubsets"]) >= 0
    result.save(tmp_path / "run.o3")
    loaded = o3plot.load(tmp_path / "run.o3")
    assert loaded.summary() == result.summary()
    pd.testing.assert_frame_equal(loaded.schema, result.schema)


@pytest.mark.slow
def test_chance_is_simulated_on_the_swept_variables():
    assert "clean tables" in str(detect_error("lwage").by_chance(5))


@pytest.mark.parametrize(("decision", "new_value"), [("correct", 25.5), ("missing", None)])
def test_every_stale_cell_of_a_chain_is_queried(decision, new_value):
    queries = detect_stale(decision, new_value, dropped=()).queries
    assert sorted(queries.loc[queries["kind"] == "rule", "variable"]) == ["lwage", "lwage_union"]


def test_another_extreme_value_gets_a_panel_of_its_own():
    table = make_table().drop(columns=["id", "year", "hours_1", "lwage_union"])
    table.loc[ROW, "hours"] = 900
    labels = [ax.get_ylabel() for ax in detect_error("lwage", table=table).explain(ROW).plot().axes]
    assert sum("formula" in label for label in labels) == 1
