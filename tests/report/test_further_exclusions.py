"""After decisions, "as cleaned" means the cleaned table, and any further exclusion is named."""

import pandas as pd

import o3plot

from ..support import get_data_path

FORMULA = "lifeExp ~ log(gdpPercap)"


def decide_first_query(table, **options):
    queries = o3plot.detect(table, **options).queries.iloc[:1]
    return o3plot.detect(table, decisions=queries.assign(decision="keep"), **options)


def test_a_rule_after_decisions_is_named_in_the_table_figure_and_paragraph():
    result = decide_first_query(get_data_path("gapminder"))
    cleaned_refit = result.refit(FORMULA)
    assert cleaned_refit.fits.n["without"] == len(result.cleaned()) == 1704
    assert "as recorded and as cleaned, which" in str(cleaned_refit)

    refit = result.refit(FORMULA, "anywhere")
    excluded_count = len(result.excluded("anywhere"))
    title = f"Cleaned, without {excluded_count} cases"
    assert refit.fits.n["without"] == 1704 - excluded_count < 1704
    assert title in str(refit) and "As cleaned" not in str(refit)
    assert refit.plot().subfigs[0].legends[0].get_texts()[1].get_text() == title

    paragraph = result.methods_paragraph("anywhere")
    assert "The cleaned data kept all 1,704 cases." in paragraph and "excluded no" not in paragraph
    assert (
        f"not from the cleaned data (1,704 cases), we then excluded the {excluded_count} cases" in paragraph
    )


def test_an_undecided_invalid_value_is_named_only_if_the_model_uses_it():
    table = pd.DataFrame({"x": range(30), "y": [row * 7 % 11 for row in range(30)], "age": range(30, 60)})
    table.loc[[3, 9], "age"] = [520, 610]
    result = decide_first_query(table, valid={"age": (0, 110)})
    refit = result.refit("y ~ age")
    assert refit.fits.n.tolist() == [30, 29]
    assert "Cleaned, without 1 invalid value" in str(refit)
    assert "as recorded and as cleaned, which" in str(result.refit("y ~ x"))
