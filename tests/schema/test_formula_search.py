"""The search finds the formulas that generated a table, and none among unrelated columns."""

import numpy as np
import pandas as pd
import pytest

from o3plot import InputError
from o3plot.schema.expressions import Operand, evaluate_expression, parse_expression, solve_expression
from o3plot.schema.formula_search import find_formulas
from o3plot.schema.formulas import NumericColumns


def make_inputs(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.lognormal(3, 0.5, (300, 4)).round(2), columns=["a", "b", "c", "noise"])
    table["flag"] = rng.integers(0, 2, 300).astype(float)
    table["part"] = (rng.lognormal(3, 1, 300) * (rng.random(300) < 0.3)).round(2)
    return table


def find_equations(table):
    columns = NumericColumns({name: table[name].to_numpy() for name in table}, np.arange(len(table)) - 1)
    return {formula.target: formula.text for formula in find_formulas(columns, set(table))}


@pytest.mark.parametrize("decimals", [4, 12])
@pytest.mark.parametrize(
    ("text", "compute"),
    [
        ("log(a)", lambda t: np.log(t.a)),
        ("a**2", lambda t: t.a**2),
        ("a + b + part", lambda t: t.a + t.b + t.part),
        ("(a + b + c) / 3", lambda t: (t.a + t.b + t.c) / 3),
        ("a * flag", lambda t: t.a * t.flag),
        ("100 * a / b", lambda t: 100 * t.a / t.b),
        ("lag(a)", lambda t: t.a.shift()),
    ],
)
def test_a_formula_is_found_despite_errors(text, compute, decimals):
    table = make_inputs(decimals)
    table["total"] = compute(table).round(decimals)
    table.loc[[5, 50, 150], "total"] += 17
    assert find_equations(table) == {"total": text}


def test_the_order_of_the_rows_does_not_matter():
    table = make_inputs(0).eval("total = a + b").eval("rate = c / a")
    assert find_equations(table.sample(frac=1, random_state=0)) == {"total": "a + b", "rate": "c / a"}


@pytest.mark.parametrize("seed", range(5))
def test_correlated_columns_and_smooth_series_have_no_formula(seed):
    rng = np.random.default_rng(seed)
    correlated = (50 + 10 * (rng.normal(size=(200, 1)) + 0.1 * rng.normal(size=(200, 8)))).round(1)
    series = (100 + rng.normal(1, 0.5, (200, 8)).cumsum(axis=0)).round(2)
    table = pd.DataFrame(np.hstack([correlated, series])).add_prefix("x")
    assert find_equations(table.assign(total=table["x0"] + table["x9"])) == {"total": "x0 + x9"}


@pytest.mark.parametrize(
    "text",
    [
        "__import__('os')",
        "a.real()",
        "a if b else a",
        "[a]",
        "a < b",
        "lambda: a",
        "1e999 * a",
        "lag(a + b)",
        "c",
        "a +",
        "a" + " + a" * 300,
    ],
)
def test_only_arithmetic_on_known_columns_is_parsed(text):
    with pytest.raises(InputError):
        parse_expression(text, ["a", "b"])


@pytest.mark.parametrize(
    "text", ["`a b` / Sepal.Length^2", "log(`a b`) - 2 * Sepal.Length", "Sepal.Length / sqrt(`a b` + 1)"]
)
def test_solving_inverts_evaluation(text):
    expression = parse_expression(text, ["a b", "Sepal.Length"])
    values = {Operand("a b"): np.array([2.0, 9.0]), Operand("Sepal.Length"): np.array([3.0, 0.5])}
    result = evaluate_expression(expression, values)
    for operand, expected in values.items():
        assert solve_expression(expression, operand, result, values) == pytest.approx(expected)
