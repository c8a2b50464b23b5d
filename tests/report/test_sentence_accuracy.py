"""Every number in a sentence agrees with the tables, and every direction with its sign."""

import re
import zipfile
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import o3plot
from o3plot._utils.formatting import format_list

from ..support import SHARED, get_data_path, make_gaussian

FIELD_ARCHIVE = SHARED / "scorecard" / "field.zip"
NO_PANEL = {"subject": False, "time": False}
NUMBER = r"(-?\d(?:[\d,]*\d)?(?:\.\d+)?(?:e[-+]\d+)?)"
MAX_EXPLAINED_FINDINGS = 8


def parse_number(text):
    return float(text.replace(",", ""))


def is_rounding_of(text, number):
    """Return whether `text` is `number`, rounded to three or more significant digits."""
    return parse_number(text) == pytest.approx(number, rel=0.00501, abs=0)


def check_expected_text(text, value, expected):
    assert is_rounding_of(text, expected)
    assert np.sign(value - parse_number(text)) == np.sign(value - expected) != 0


def check_statements(text, name, value, expected, inlier_values=()):
    """Check every statement in `text` on the variable `name`, and return the count of each kind.

    Parameters
    ----------
    text : one or more sentences on a case
    name : the variable
    value, expected : the case's observed and expected values of it
    inlier_values : its values in the other inliers; needed if `text` states a range
    """
    counts = Counter()
    name = re.escape(name)
    prefix = rf"(?:^|(?<=[.:;,] )|(?<=; and )){name} is "
    for value_text in re.findall(rf"{prefix}{NUMBER}", text):
        assert is_rounding_of(value_text, value)
    for _, expected_text in re.findall(rf"{prefix}{NUMBER}, expected about {NUMBER}", text):
        check_expected_text(expected_text, value, expected)
        counts["brief"] += 1
    conditional_pattern = rf"{prefix}too (high|low) for its .*?\): {NUMBER}, where about {NUMBER}"
    for direction, value_text, expected_text in re.findall(conditional_pattern, text):
        assert is_rounding_of(value_text, value) and (direction == "high") == (value > expected)
        check_expected_text(expected_text, value, expected)
        counts["conditional"] += 1
    for expected_text in re.findall(rf"(?:put|,| or) {name} at about {NUMBER}", text):
        check_expected_text(expected_text, value, expected)
        counts["ambiguous"] += 1
    for value_text in re.findall(rf"(?:^|(?<= )){name} \({NUMBER}[;)]", text):
        assert is_rounding_of(value_text, value)
    range_pattern = (
        rf"{prefix}{NUMBER}, ([a-z, ]+) the usual range \({NUMBER} to {NUMBER}\)\."
        rf"(?: About {NUMBER}| That is {NUMBER} times the {NUMBER})?"
    )
    for _, position, low_text, high_text, about_text, ratio_text, base_text in re.findall(
        range_pattern, text
    ):
        trimmed_count = len(inlier_values) // 200
        low, high = np.sort(inlier_values)[[trimmed_count, -1 - trimmed_count]]
        assert is_rounding_of(low_text, low) and is_rounding_of(high_text, high)
        assert position.split()[-1] == ("above" if value > high else "below" if value < low else "within")
        assert "high" not in position or value > np.median(inlier_values)
        assert "low," not in position or value < np.median(inlier_values)
        if expected_text := about_text or base_text:
            check_expected_text(expected_text, value, expected)
        assert not ratio_text or parse_number(ratio_text) == pytest.approx(value / expected, rel=0.051)
        counts["range"] += 1
    for factor_text in re.findall(rf"^{name} is .* off by a factor of about {NUMBER}", text):
        assert 0.8 <= max(value / expected, expected / value) / parse_number(factor_text) <= 1.25
        counts["factor"] += 1
    return counts


def check_summary(result, queries):
    """Check the summary's findings against `queries`, and return the count of each kind of statement."""
    counts = Counter()
    for line in result.summary().splitlines():
        if match := re.match(r"  #(\d+): (.*)", line):
            counts["summary"] += 1
            for query in queries[queries.row == int(match[1])].itertuples():
                counts += check_statements(match[2], query.variable, query.value, query.expected)
        elif match := re.match(r"  ([\d,]+) cases have (\S+) too (high|low) for .*\(#(\d+)", line):
            (finding,) = queries.finding[(queries.row == int(match[4])) & (queries.variable == match[2])]
            group = queries[queries.finding == finding]
            assert len(group) == parse_number(match[1])
            assert ((group.value > group.expected) == (match[3] == "high")).all()
            counts["group"] += 1
    return counts


def check_table(table, detector="robust"):
    """Check the queries, summary and explanations of `table`; return the count of each kind of statement."""
    labeled = table.assign(case_label=[f"#{row}" for row in range(len(table))])
    result = o3plot.detect(labeled, detector, labels="case_label", **NO_PANEL)
    cases = result.cases.set_index("row")
    numeric_names = set(table.select_dtypes("number"))
    all_queries = result.queries
    queries = all_queries[
        all_queries.kind.isin(["outlier", "apart"]) & all_queries.variable.isin(numeric_names)
    ]
    masked_cells = all_queries[~all_queries.kind.isin(["outlier", "apart", "duplicate"])]
    inlier_mask = ~result.annotated().o3_status.isin(["flagged", "apart"]).to_numpy()
    inlier_mask |= 2 * inlier_mask.sum() <= len(table)

    def get_other_inliers(name, row):
        keep_mask = inlier_mask & (np.arange(len(table)) != row)
        keep_mask[masked_cells.row[masked_cells.variable == name]] = False
        return table[name][keep_mask].dropna().to_numpy(float)

    counts = check_summary(result, queries)
    for query in queries.itertuples():
        assert query.value == table[query.variable].iloc[query.row]
        counts += check_statements(query.problem, query.variable, query.value, query.expected)

    for row in {*queries.drop_duplicates("finding").row[:MAX_EXPLAINED_FINDINGS], *result.nearest(2).row}:
        explanation = result.explain(f"#{row}")
        case_queries = queries[queries.row == row].set_index("variable")
        text = " ".join(explanation.sentences)
        values = explanation.values
        assert not re.search(r"\b(nan|inf)\b|e\+[23]\d|000,000,000,000,000", str(explanation))
        for name, (value, _, expected, conditional_z) in values[values.index.isin(numeric_names)].iterrows():
            inlier_values = get_other_inliers(name, row)
            counts += check_statements(text, name, value, expected, inlier_values)
            assert not (value - expected) * conditional_z < 0
            if not np.isnan(expected):
                assert expected >= 0 or inlier_values.min() < 0
                assert expected % 1 == 0 or (np.append(inlier_values, value) % 1).any()
            if re.search(rf"(?:^|[.:,] | and ){re.escape(name)} \({NUMBER}; usually", text):
                assert name in case_queries.index
        for name, query in case_queries.iterrows():
            if name in values.index:
                assert re.search(rf"{re.escape(name)} (is|\()", text)
                assert np.isnan(query.expected) or values.expected[name] == query.expected
        if row in cases.index:
            assert re.search(rf"on (all |both |the one |{cases.subsets[row]:,} of the )", text)
            if (variable := cases.variable[row]) in numeric_names:
                assert cases.expected[row] == pytest.approx(case_queries.expected[variable], nan_ok=True)
    return counts


def sample_field_tables(fraction):
    if not FIELD_ARCHIVE.exists():
        pytest.skip("needs the shared field tables")
    with zipfile.ZipFile(FIELD_ARCHIVE) as archive:
        names = archive.namelist()
        for name in np.random.default_rng(0).permutation(names)[: int(fraction * len(names))]:
            yield pd.read_csv(archive.open(name))


def test_sentences_agree_with_real_tables():
    counts = sum(map(check_table, sample_field_tables(0.08)), Counter())
    assert min(counts["brief"], counts["range"], counts["conditional"], counts["summary"]) > 0


def make_table_with_errors(seed):
    rng = np.random.default_rng(seed)
    size = rng.normal(size=300)
    noise = rng.normal(size=(6, 300))
    table = pd.DataFrame(
        {
            "height": (170 + 9 * size + 2 * noise[0]).round(1),
            "span": (172 + 9 * size + 2 * noise[1]).round(1),
            "income": np.exp(10 + 0.5 * size + noise[2]).round(),
            "visits": rng.poisson(np.exp(size)),
            "rating": (3 + size + 0.5 * noise[3]).round().clip(1, 5),
            "year": (2000 + 8 * noise[4]).round(),
        }
    )
    table.loc[0, "income"] = -1
    table.loc[1, "year"] = 20233
    table.loc[2, "rating"] = 44
    table.loc[3, ["height", "visits"]] *= 10
    table.loc[4:9, "span"] += rng.choice([-1, 1], 6) * rng.uniform(18, 25, 6)
    table.loc[20 : 20 + 20 * (seed % 2), "height"] /= 100
    return table


@pytest.mark.parametrize("detector", ["robust", "mcd", "hdoutliers"])
def test_sentences_agree_with_synthetic_tables(detector):
    counts = sum((check_table(make_table_with_errors(seed), detector) for seed in range(4)), Counter())
    assert min(counts["brief"], counts["range"], counts["factor"]) > 0
    assert counts["group"] or detector != "robust"


def test_the_inlier_range_omits_the_explained_case():
    text = str(o3plot.detect(get_data_path("gapminder"), by="country", **NO_PANEL).explain(1292))
    assert "lifeExp is 23.599, far below the usual range (36.087 to 46.242)" in text


def test_variables_that_do_not_contribute_are_not_named():
    result = o3plot.detect(get_data_path("pbc"))
    assert result.explain(107).minimal == [("protime",)]
    text = " ".join([*result.explain(107).sentences, *result.queries.problem])
    assert "protime is 17.1" in text and "bili" not in text
    assert result.cases.subset[107] == ("protime",)


def test_a_value_with_a_known_cause_gets_no_expected_value():
    frame = pd.DataFrame((50 + 10 * make_gaussian(300, 2)).round(), columns=["a", "b"]).assign(extra=0)
    frame.loc[:5, "extra"] = [20, 25, 30, 35, 40, 45]
    text = " ".join(
        o3plot.detect(frame.eval("total = a + b + extra"), variables="*", max_size=3).explain(5).sentences
    )
    assert re.search(r"total is \d+\. It is one of a batch: .* once extra is counted", text)
    assert not re.search("disagree|expected", text)


def test_years_have_no_comma_and_a_negative_value_is_off_a_log_scale():
    result = o3plot.detect(make_table_with_errors(0))
    assert re.match(
        r"year is 20233, expected about (199|200)\d\.", result.queries.set_index("row").problem[1]
    )
    explanation = result.explain(0)
    assert str(explanation).startswith("Row 0\nincome is -1, far below")
    assert explanation.values.z["income"] == -np.inf and "off scale" in str(explanation)


def test_a_list_is_not_truncated_by_a_single_item():
    assert format_list("abcd", 3) == "a, b, c and d" and format_list("abcde", 3) == "a, b, c and 2 more"
    assert format_list("abc", total=4) == "a, b, c and 1 more"  # The fourth item is not available.


def test_a_cluster_on_both_sides_of_the_inliers_is_described_by_its_range():
    frame = pd.DataFrame(make_gaussian(300, 2), columns=["x", "y"]).round(2)
    frame.loc[:39, "y"] = np.resize([1, -1], 40) * np.linspace(50, 90, 40).round()
    problems = " ".join(o3plot.detect(frame).queries.problem)
    assert "against" in problems and "goes with" not in problems
