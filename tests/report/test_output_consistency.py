"""Every table, sentence and figure of one result agrees, over random sweeps and selections."""

import re

import numpy as np
import pandas as pd
import pytest

import o3plot

from ..support import assert_same_outputs, make_messy

DETECTORS = [
    o3plot.Robust([0.2, 0.01]),
    o3plot.Mahalanobis([0.01, 1e-4]),
    o3plot.MCD(0.001),
    o3plot.DDC(0.05),
    o3plot.BACON(0.05),
    o3plot.HDoutliers(),
]


def run_random_sweep(rng):
    frame = pd.DataFrame(make_messy(int(rng.integers(100)), n=140), columns=list("abcd"))
    frame.iloc[:3] += np.array([[90, 0, 0, 0], [0, -80, 70, 0], [0, 0, 0, 150]])
    frame = frame.assign(site=["x"] * 70 + ["y"] * 67 + ["z"] * 3).set_axis([f"case{i}" for i in range(140)])
    choices = [{}, {"by": "site"}, {"variables": ["a", "b", "c", "site"]}, {"max_size": 2}]
    options = choices[rng.integers(len(choices))]
    detector_indices = rng.choice(len(DETECTORS), rng.integers(1, 4), replace=False)
    return o3plot.detect(frame, [DETECTORS[index] for index in detector_indices], **options)


def make_random_selection(result, rng):
    """Return a random selection of `result`, the flags that it should keep, and its options."""
    flags = result.to_frame()
    case = rng.choice(result.cases.index)
    name = rng.choice(flags.detector.unique())
    choices = [
        ({"size": 1}, flags["size"] == 1),
        ({"containing": "a"}, flags.variables.map(lambda subset: "a" in subset)),
        ({"variables": ["a", "b"]}, flags.variables.map({"a", "b"}.issuperset)),
        ({"cases": [case, "case139"]}, flags.case.isin([case, "case139"])),
        ({"top": 2}, flags.case.isin(result.cases.index[:2])),
        ({"detector": [name, name]}, flags.detector == name),
        ({"alpha": flags.alpha.iloc[-1]}, flags.alpha == flags.alpha.iloc[-1]),
        ({}, flags.row >= 0),
    ]
    options, keep_mask = choices[rng.integers(len(choices))]
    return result.select(**options), flags[keep_mask].reset_index(drop=True), options


def check_tables(result, all_flags):
    """Check that the tables and the grid agree. `all_flags` also has the flags that the selection omits."""
    flags = result.to_frame()
    cases = result.cases
    subsets = result.subsets
    statuses = result.annotated().o3_status
    cells = flags.drop_duplicates(["case", "variables"])
    assert cases.subsets.to_dict() == cells.case.value_counts().to_dict()
    counts = {subset: count for subset, count in zip(subsets.variables, subsets.outliers.fillna(0)) if count}
    assert counts == cells.variables.value_counts().to_dict()
    assert result.methods["flags"].sum() == len(flags)
    assert set(statuses.index[statuses == "flagged"]) == set(cases.index)
    assert set(statuses.index[statuses == "not selected"]) == set(all_flags.case) - set(cases.index)
    assert not set(subsets.variables[subsets.status == "clear"]) & set(all_flags.variables)

    grid = result.grid(view="full")
    grid_cells = {(subset, case) for subset, row in grid.iterrows() for case, code in row.items() if code > 0}
    assert grid_cells == set(zip(cells.variables, cells.case))
    for subset, tested_count in zip(subsets.variables, subsets.tested):
        scores = result.scores(list(subset))
        subset_flags = flags[flags.variables.map(subset.__eq__).astype(bool)]
        is_tested = scores.status != "not tested"
        assert sorted(scores.score[scores.status == "flagged"]) == sorted(subset_flags.score)
        assert scores.row[is_tested].nunique() == tested_count
        if subset in grid.index.tolist():
            grid_row = grid.iloc[grid.index.tolist().index(subset)]
            assert set(grid_row.index[grid_row.notna()]) == set(scores.index[is_tested]) & set(grid_row.index)


def check_text(result, all_flags, subset_count):
    """Check that the summary, the paragraph, the queries and the explanations agree with the tables."""
    flags = result.to_frame()
    cases = result.cases
    summary = result.summary()
    paragraph = result.methods_paragraph("anywhere")
    if len(all_flags):
        assert f"flagged {all_flags.case.nunique()} of 140 cases" in summary
        assert f"flagged {all_flags.case.nunique()} of 140 cases" in paragraph
    assert f"{subset_count} subsets" in summary and f"{subset_count} subsets" in paragraph
    flagged = result.queries.query("kind == 'outlier'")
    assert set(cases.variable.items()) <= set(zip(flagged.case, flagged.variable))
    assert set(flagged.case) == set(cases.index)
    findings = result.queries.query("finding <= 10").groupby("finding")
    single_case_queries = findings.filter(lambda finding: finding.case.nunique() == 1)
    listed = single_case_queries.query("kind == 'outlier'").drop_duplicates("finding")
    assert re.findall(r"^  (case\d+): (\w+) is ", summary, re.M) == list(zip(listed.case, listed.variable))
    assert set(result.excluded("anywhere").index) == set(cases.index)
    for case, variable in cases.variable.head(3).items():
        explanation = result.explain(case)
        assert re.search(r"\b([a-d])(?: is| \()", explanation.sentences[0])[1] == variable
        assert explanation.values.expected[variable] == pytest.approx(cases.expected[case])
        assert set(explanation.minimal) <= set(flags.variables[flags.case == case])
    titles = {"mcd": "MCD", "ddc": "DDC", "bacon": "BACON"}
    assert all((title in summary) == (name in result.methods.index) for name, title in titles.items())


@pytest.mark.parametrize("seed", range(24))
def test_all_outputs_of_a_result_agree(seed, tmp_path):
    rng = np.random.default_rng(seed)
    full_result = run_random_sweep(rng)
    assert len(full_result.cases) >= 2
    result, expected, options = make_random_selection(full_result, rng)
    pd.testing.assert_frame_equal(result.to_frame(), expected, check_dtype=False)
    all_flags = expected if {"detector", "alpha"} & set(options) else full_result.to_frame()
    check_tables(result, all_flags)
    check_text(result, all_flags, len(full_result.subsets))
    result.save(tmp_path / "run.o3")
    assert_same_outputs(o3plot.load(tmp_path / "run.o3"), result, tmp_path)
