"""No write replaces an input file."""

import os
import shutil
import zipfile
from pathlib import Path

import pytest

import o3plot
from o3plot import InputError
from o3plot.cli import main
from o3plot.io.read import read_flags

DECISIONS = "case,variable,value,decision\n"


@pytest.fixture(autouse=True)
def input_files(table_t, tmp_path, monkeypatch):
    (tmp_path / "study").mkdir()
    monkeypatch.chdir(tmp_path / "study")
    table_t.to_csv("raw.csv", index=False)
    table_t.to_csv("reference.csv", index=False)
    Path("decisions.csv").write_text(DECISIONS)


def detect_with_inputs():
    return o3plot.detect("raw.csv", "mahalanobis", reference="reference.csv", decisions="decisions.csv")


def replace_by_rename(name):
    """Write a new file and rename it to `name`, as an editor does when saving."""
    Path("draft").write_text(Path(name).read_text() + "\n")
    Path("draft").replace(name)


@pytest.mark.parametrize("name", ["raw.csv", "reference.csv", "decisions.csv"])
@pytest.mark.parametrize("is_resaved", [False, True])
def test_no_writer_replaces_an_input(name, is_resaved):
    result = detect_with_inputs()
    result.save("run.o3")
    if is_resaved:
        replace_by_rename(name)
    content = Path(name).read_bytes()
    Path("link.svg").symlink_to(name)
    for writer in (result, o3plot.load("run.o3")):
        for table in (writer.cleaned(), writer.cases, writer.grid()):
            with pytest.raises(InputError, match="input file"):
                o3plot.write_table(table, name)
        with pytest.raises(InputError, match="input file"):
            writer.save("link.svg")
    with pytest.raises(InputError, match="input file"):
        o3plot.save_figure(result.plot(), "link.svg")
    assert main(["run.o3", "--cleaned", name]) == 2
    assert Path(name).read_bytes() == content


def test_flags_file_is_an_input():
    o3plot.write_table(o3plot.detect("raw.csv", "mahalanobis").to_frame(), "flags.csv")
    with pytest.raises(InputError, match="input file"):
        o3plot.write_table(o3plot.O3Result.from_frame(read_flags("flags.csv"), "raw.csv").cases, "flags.csv")
    assert main(["raw.csv", "--flags", "flags.csv", "-o", "run.o3"]) == 0
    assert main(["run.o3", "--table", "flags.csv"]) == 2


def test_loaded_result_does_not_replace_its_own_file():
    detect_with_inputs().save("run.o3")
    with pytest.raises(InputError, match="input file"):
        o3plot.load("run.o3").select(top=1).save("run.o3")


def test_renamed_input_is_protected():
    result = detect_with_inputs()
    Path("raw.csv").rename("renamed.csv")
    with pytest.raises(InputError, match="input file"):
        o3plot.write_table(result.cleaned(), "renamed.csv")


def test_input_copied_with_its_saved_result_is_protected(tmp_path, monkeypatch):
    detect_with_inputs().save("run.o3")
    monkeypatch.chdir(shutil.copytree(".", tmp_path / "copy", copy_function=shutil.copy))
    assert main(["run.o3", "--cleaned", "raw.csv"]) == 2


def test_unrelated_file_with_the_inputs_inode_is_replaced():
    result = detect_with_inputs()
    Path("raw.csv").rename("other.csv")
    Path("other.csv").write_text("unrelated\n")
    os.utime("other.csv", (0, 0))
    o3plot.write_table(result.cleaned(), "other.csv")
    assert len(o3plot.read_table("other.csv")) == 30


def test_identical_output_can_be_written_again():
    Path("clean").mkdir()
    for _ in range(2):
        assert main(["raw.csv", "--detector", "boxplot", "--cleaned", "clean/raw.csv"]) == 0


def test_saved_result_contains_no_path():
    detect_with_inputs().save("run.o3")
    with zipfile.ZipFile("run.o3") as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert not [name for name in (b"study", b"raw", b"reference.csv", b"decisions.csv") if name in content]
