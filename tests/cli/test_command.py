"""The command line."""

import os
import re
import subprocess
import sys

import openpyxl
import pandas as pd
import pytest
lazy from pyod.models.ecod import ECOD

import o3plot
from o3plot.cli import main
from o3plot.cli.arguments import _build_parser

from ..support import ROOT, get_data_path, make_gaussian


@pytest.fixture(autouse=True)
def _use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.slow
def test_example_runs_as_a_process(tmp_path):
    process = subprocess.run(
        [sys.executable, "-m", "o3plot", "--example", "-o", "o3.png"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "District of Columbia" in process.stdout
    assert not process.stderr or process.stderr.count("\n") == process.stderr.count("compiling") == 1
    assert (tmp_path / "o3.png").read_bytes().startswith(b"\x89PNG")


def test_a_repeated_option_adds_to_its_list(tmp_path, capsys):
    frame = pd.DataFrame(make_gaussian(60, 4), columns=list("abcd"))
    frame.loc[3, "a"] = 77
    frame.loc[7, "b"] = 55
    frame.to_csv(tmp_path / "t.csv", index=False)
    assert main(["t.csv", "--missing", "a=77", "--ignore", "c", "--missing", "b=55", "--ignore", "d"]) == 0
    summary = o3plot.detect("t.csv", missing={"a": 77, "b": 55}, ignore=["c", "d"]).summary()
    assert capsys.readouterr().out.splitlines()[:2] == summary.splitlines()[:2]
    assert "2 variables (a and b)" in summary


def test_id_column_labels_the_cases(tmp_path):
    assert main([str(get_data_path("house_prices")), "-o", "houses.svg"]) == 0
    assert ">1299</text>" in (tmp_path / "houses.svg").read_text("utf-8")


@pytest.mark.parametrize(
    ("flags", "detector", "options"),
    [
        (
            "--alpha 0.01 0.1 --variant cran --view minimal --merge",
            o3plot.HDoutliers([0.01, 0.1], "cran"),
            {"view": "minimal", "merge": True},
        ),
        (
            "--detector mcd --detector bacon ddc --min-methods 2 --width 85",
            ["mcd", "bacon", "ddc"],
            {"min_methods": 2, "width": 85},
        ),
        (
            "--detector mcd ECOD --panels --counts --theme bw",
            ["mcd", "ECOD"],
            {"panels": True, "counts": True, "theme": "bw"},
        ),
        (
            "--detector cooks --response murder --cutoff 4/n --no-legend --title T",
            o3plot.CooksDistance("murder", "4/n"),
            {"legend": False, "title": "T"},
        ),
        (
            "--detector mahalanobis --threshold 20 --highlight Ohio --names white=W "
            "--colors k --case-order input --variable-order urban",
            o3plot.Mahalanobis(threshold=20),
            {
                "highlight": "Ohio",
                "names": {"white": "W"},
                "colors": "k",
                "case_order": "input",
                "variable_order": ["urban"],
            },
        ),
    ],
)
def test_command_and_api_draw_the_same_figure(tmp_path, flags, detector, options):
    assert main(["--example", "--max-size", "2", "-o", "command.svg", *flags.split()]) == 0
    detector = ["mcd", ECOD()] if detector == ["mcd", "ECOD"] else detector
    o3plot.detect(o3plot.load_example(), detector, max_size=2).save("python.svg", **options)
    assert (tmp_path / "command.svg").read_bytes() == (tmp_path / "python.svg").read_bytes()


@pytest.mark.slow
def test_every_output_is_written(tmp_path, capsys, crime_result):
    names = {f"--{name}-plot": f"{name}.pdf" for name in ("parallel", "scores", "cutoff", "explain", "refit")}
    names |= {f"--{name}": f"{name}.csv" for name in ("table", "scores", "annotated", "excluded")}
    names |= {"--report": "all.xlsx", "--paragraph": "methods.txt", "-o": "o3.html"}
    analysis_args = [
        "--explain",
        "Hawaii",
        "--by-chance",
        "5",
        "--refit",
        "murder ~ poverty",
        "--exclude",
        "together",
    ]
    arguments = ["--example", "--detector", "mahalanobis", "--style", "dark_background", *analysis_args]
    assert main([*arguments, *(item for pair in names.items() for item in pair)]) == 0
    assert {path.name for path in tmp_path.iterdir()} == set(names.values())
    printed = capsys.readouterr().out
    for item in (
        crime_result,
        crime_result.explain("Hawaii"),
        crime_result.by_chance(5),
        crime_result.refit("murder ~ poverty", "together"),
    ):
        assert str(item) in printed
    assert pd.read_csv("table.csv").score.tolist() == pytest.approx(crime_result.to_frame().score.tolist())
    assert {"flags", "excluded", "coefficients", "annotated"} <= set(
        openpyxl.load_workbook("all.xlsx").sheetnames
    )
    assert main(["--example", "--flags", "table.csv", "--top", "1", "--within", "white", "murder"]) == 0
    printed = capsys.readouterr().out
    assert f"{len(crime_result.cases)} of 51" in printed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "one FILE"),
        ("nowhere.csv", "no file 'nowhere.csv'"),
        ("t.csv --detector mdc", "Did you mean 'mcd'"),
        ("t.csv --max-sise 2", "Did you mean '--max-size'"),
        ("t.csv --alpha 5", "alpha must be"),
        ("t.csv --alpha x", "--alpha"),
        ("t.csv --threshold 5", "takes --threshold"),
        ("t.csv --detector cooks", "--response"),
        ("t.csv --variables a c", "Unknown variable 'c'"),
        ("t.csv --table t.csv", "input file"),
        ("t.csv --table no/where.csv", "directory"),
        ("t.csv -o o3.gif", "formats"),
        ("t.csv -o old.svg", "both named"),
        ("t.csv --explain 99", "Unknown case"),
        ("t.csv --refit a~b", "needs --exclude"),
        ("t.csv --refit a~z --exclude anywhere", "Unknown column 'z'"),
        ("t.csv --width 3.5", "millimetres"),
        ("t.csv --missing 9 a=9", "either codes"),
        ("t.csv --transform log sqrt", "either one scale"),
        ("t.csv --by a", "splits the 30 cases"),
        ("t.csv --flags t.csv --by a", "does not apply"),
    ],
)
def test_bad_input_gives_one_message_and_changes_no_file(table_t, tmp_path, capsys, arguments, message):
    table_t.to_csv("t.csv", index=False)
    (tmp_path / "old.svg").write_text("existing")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert main(["-o", "old.svg", *arguments.split()]) == 2
    printed = capsys.readouterr()
    assert message in printed.err
    assert printed.err.count("\n") == 1
    assert not printed.out
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_group_transform_and_missing_options_match_the_api(tmp_path, capsys):
    frame = pd.read_csv(ROOT / "tests/data/awkward/groups.csv").assign(weight=range(180))
    frame.loc[20:22, "mass"] = -1
    frame.to_csv("sites.csv", index=False)
    options = {"by": "site", "ignore": "weight", "containing": "mass"}
    for flags, extra_options in [
        ("--missing -1 --transform log", {"missing": [-1], "transform": "log"}),
        (
            "--missing mass=-1 length=none --transform mass=sqrt",
            {"missing": {"mass": -1}, "transform": {"mass": "sqrt"}},
        ),
    ]:
        common_args = "sites.csv --by site --ignore weight --containing mass --ranking cases.csv --nearest 2"
        assert main([*common_args.split(), *flags.split()]) == 0
        result = o3plot.detect("sites.csv", **options, **extra_options)
        printed = capsys.readouterr().out
        assert result.summary() in printed
        assert f"not flagged:\n  row {result.nearest().index[0]}:" in printed
        assert pd.read_csv("cases.csv").row.tolist() == [4]


def test_cutoff_accepts_an_exponent(capsys):
    assert main(["--example", "--detector", "cooks", "--response", "murder", "--cutoff", "1e-1"]) == 0
    assert "cut-off = 0.1" in capsys.readouterr().out


@pytest.mark.skipif(sys.platform != "linux", reason="closes a pipe")
@pytest.mark.slow
def test_a_closed_pipe_gives_one_message_and_keeps_the_files(tmp_path):
    read_fd, write_fd = os.pipe()
    os.close(read_fd)
    command = [sys.executable, "-m", "o3plot", "--example", "--detector", "boxplot", "--table", "flags.csv"]
    process = subprocess.run(command, stdout=write_fd, stderr=subprocess.PIPE, text=True, check=False)
    os.close(write_fd)
    assert (process.returncode, process.stderr.count("\n")) == (1, 1)
    assert (tmp_path / "flags.csv").exists()


def test_manual_documents_every_option():
    documented = set(re.findall(r"--[a-z][a-z-]*", (ROOT / "docs/command-line.md").read_text("utf-8")))
    assert documented == {
        option for option in _build_parser()._option_string_actions if option.startswith("--")
    }


def test_numeric_and_text_missing_codes_are_combined(capsys):
    file = str(ROOT / "tests/data/awkward/declared.csv")
    assert main([file, "--missing", "-999", "refused"]) == 0
    output = capsys.readouterr().out
    assert "-999 in weight" in output
    assert "weight is -999" not in output


def test_a_report_replaces_one_whose_decisions_it_carries(capsys):
    table, sheet = (str(ROOT / "tests/data" / name) for name in ("queried.csv", "queries.xlsx"))
    command = [table, "--report", "report.xlsx"]
    assert [main(command), main([*command, "--decisions", sheet])] == [0, 0]
    assert [main([*command, "--decisions", sheet]), main(command)] == [0, 2]
    assert "filled-in lines, so it is not overwritten" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("rule", "valid"), [(":20", (None, 20)), ("a=3..", {"a": (3, None)}), ("a=1,2", {"a": [1, 2]})]
)
def test_valid_option_matches_the_api(table_t, capsys, rule, valid):
    table_t.to_csv("t.csv", index=False)
    assert main(["t.csv", "--valid", rule]) == 0
    assert o3plot.detect("t.csv", valid=valid).summary() in capsys.readouterr().out
    assert main(["t.csv", "--valid", "a=08:00:17:30"]) == 2
    assert "too many colons" in capsys.readouterr().err
