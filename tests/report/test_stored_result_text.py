"""The wording for results that were loaded from a file or built from imported flags."""

import o3plot
from o3plot import O3Result
from o3plot.cli import main

from ..support import ROOT


def test_version_1_methods_paragraph_describes_the_settings():
    result = o3plot.load(ROOT / "tests/data/version1.o3")
    for fact in ("within its group by site", "on a log scale", "-999", "We also ran", "size 1 and 2"):
        assert fact in result.methods_paragraph()


def test_text_on_imported_flags_does_not_claim_that_subsets_were_tested():
    data = o3plot.load_example().iloc[:, :6]
    result = o3plot.detect(data, ["mahalanobis", o3plot.DDC(0.05)])
    imported = O3Result.from_frame(result.to_frame(), data)
    texts = [
        imported.summary(),
        imported.methods_paragraph(),
        str(imported.explain("Ohio")),
        str(imported.explain("Hawaii")),
    ]
    assert not any(
        claim in text
        for text in texts
        for claim in ("subsets tested", "tested it", "We applied", "We screened")
    )
    assert "imported" in imported.methods_paragraph()


def test_summary_counts_imported_and_selected_cases(tmp_path, capsys, crime_result):
    path = str(tmp_path / "flags.csv")
    o3plot.write_table(crime_result.to_frame(), path)
    assert main(["--example", "--flags", path, "--top", "1", "--within", "white", "murder"]) == 0
    printed = capsys.readouterr().out
    assert f"mark {len(crime_result.cases)} of 51 cases" in printed
    assert "That leaves 1 case" in printed
