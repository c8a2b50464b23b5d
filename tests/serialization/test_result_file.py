"""Saving and loading results: round trips, old versions, the schema and corrupt files."""

import dataclasses
import inspect
import json
import zipfile

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from pyod.models.knn import KNN

import o3plot
from o3plot import InputError, O3Result
from o3plot.cli import main
from o3plot.dataset.dataset import Dataset
from o3plot.dataset.labels import Labels
from o3plot.dataset.table import Table
from o3plot.io.source import Source
from o3plot.serialization import archive, field_types, file_format, migrations, result_file

from ..support import ROOT, assert_same_outputs, make_gaussian

AWKWARD = ROOT / "tests/data/awkward"


@pytest.mark.parametrize(
    "compute_result",
    [
        lambda: o3plot.detect(
            o3plot.load_example(), ["robust", o3plot.MCD([0.01, 1e-4], 0.9), "knn"], max_size=3
        ),
        lambda: o3plot.detect(AWKWARD / "times.parquet", variables=["when", "meter", "wait"]),
        lambda: o3plot.detect(AWKWARD / "codes_kept.csv"),
        lambda: o3plot.detect(AWKWARD / "minus999.csv", o3plot.CooksDistance("rain", "4/n")),
        lambda: o3plot.detect(AWKWARD / "categorical.csv", variables=["role", "age"]).select(size=2),
        lambda: o3plot.detect(make_gaussian(3, 2)),
        lambda: O3Result.from_frame(pd.read_csv(AWKWARD / "flags.csv"), AWKWARD / "named.csv"),
    ],
)
def test_a_loaded_result_is_the_same(compute_result, tmp_path):
    result = compute_result()
    result.save(tmp_path / "run.o3")
    loaded = o3plot.load(tmp_path / "run.o3")
    assert_same_outputs(loaded, result, tmp_path)
    loaded.save(tmp_path / "again.o3")
    assert_same_outputs(o3plot.load(tmp_path / "again.o3"), result, tmp_path)


def test_a_built_in_detector_can_be_run_again(tmp_path, crime_result):
    crime_result.save(tmp_path / "run.o3")
    loaded = o3plot.load(tmp_path / "run.o3")
    pd.testing.assert_frame_equal(loaded.scores(["urban", "white"]), crime_result.scores(["urban", "white"]))
    assert str(loaded.by_chance(3)) == str(crime_result.by_chance(3))


@pytest.mark.parametrize("detector", [KNN(), lambda x: x[:, 0] > 28], ids=["model", "function"])
def test_user_detector_is_not_saved_but_its_findings_are(table_t, detector, tmp_path):
    result = o3plot.detect(table_t, detector)
    result.save(tmp_path / "run.o3")
    loaded = o3plot.load(tmp_path / "run.o3")
    assert len(loaded.cases)
    assert_same_outputs(loaded, result, tmp_path)
    with pytest.raises(InputError, match="holds no code"):
        loaded.by_chance()
    with zipfile.ZipFile(tmp_path / "run.o3") as file:
        assert {name.rpartition(".")[2] for name in file.namelist()} == {"json", "npy"}


def test_truncated_and_newer_files_are_refused(tmp_path, crime_result, monkeypatch):
    path = tmp_path / "run.o3"
    crime_result.save(path)
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(InputError, match=r"run\.o3.*damaged"):
        o3plot.load(path)
    with monkeypatch.context() as patch:
        patch.setattr(result_file, "VERSION", result_file.VERSION + 1)
        crime_result.save(path)
    with pytest.raises(InputError, match=r"newer|later"):
        o3plot.load(path)


def test_version_1_opens():
    """Never regenerate these fixtures: they represent files that users have stored."""
    result = o3plot.load(ROOT / "tests/data/version1.o3")
    expected = json.loads((ROOT / "tests/data/version1.json").read_text())
    flags = result.to_frame()
    assert [[*row[:2], list(row[2]), *row[3:]] for row in flags.to_numpy().tolist()] == expected["flags"]
    assert result.cases.index.tolist() == expected["cases"]
    assert result.annotated().iloc[:3, :8].astype(str).to_numpy().tolist() == expected["annotated"]
    assert result.subsets.tested.tolist() == expected["tested"]
    assert result.explain(expected["cases"][0]).sentences
    assert result.plot().get_legend()


def test_version_2_opens():
    """Never regenerate these fixtures."""
    result = o3plot.load(ROOT / "tests/data/version2.o3")
    expected = json.loads((ROOT / "tests/data/version2.json").read_text())
    assert result.queries[["row", "variable", "kind"]].to_numpy().tolist() == expected["queries"]
    assert result.annotated()["o3_status"].tolist() == expected["status"]
    assert result.cleaned()["height"].tolist() == expected["height"]
    assert "C, visit 4" in result.summary()
    assert result.plot_cases().axes


def test_version_3_opens(tmp_path):
    """Never regenerate these fixtures."""
    o3plot.write_table(o3plot.load(ROOT / "tests/data/version3.o3").cleaned(), tmp_path / "clean.csv")
    assert (tmp_path / "clean.csv").read_bytes() == (ROOT / "tests/data/version3.csv").read_bytes()
    o3plot.write_table(o3plot.load(ROOT / "tests/data/version3_sav.o3").cleaned(), tmp_path / "clean.sav")
    actual, actual_metadata = pyreadstat.read_sav(tmp_path / "clean.sav", user_missing=True)
    expected, metadata = pyreadstat.read_sav(ROOT / "tests/data/cleaning/user_missing.sav", user_missing=True)
    pd.testing.assert_frame_equal(actual, expected)
    assert actual_metadata.missing_ranges == metadata.missing_ranges != {}


def test_version_4_opens():
    """Never regenerate this fixture."""
    result = o3plot.load(ROOT / "tests/data/version4.o3")
    queries = result.queries[["kind", "row", "variable", "expected"]].fillna(0).to_numpy().tolist()
    assert queries == [["rule", 3, "total", 55], ["apart", 9, "sex", 0]]
    assert result.schema["role"].tolist() == ["indicator", "measurement", "measurement", "derived"]
    assert result.schema.loc[1, ["min", "max"]].tolist() == [0, 100]
    assert result.plot().get_legend()


@pytest.mark.parametrize("name", ["version1", "version2", "version3"])
def test_earlier_versions_get_a_schema(name):
    result = o3plot.load(ROOT / f"tests/data/{name}.o3")
    assert result.schema["column"].tolist() == result.cleaned().columns.tolist()
    assert "measurement" in result.schema["role"].tolist()


def test_remark_on_a_removed_case_is_saved(table_t, tmp_path):
    line = {"case": "gone", "variable": "a", "value": 1, "decision": None, "reason": "asked the site"}
    o3plot.detect(table_t, "boxplot", decisions=pd.DataFrame([line])).save(tmp_path / "run.o3")
    assert o3plot.load(tmp_path / "run.o3").queries["reason"].dropna().tolist() == ["asked the site"]


def test_a_loaded_version_1_file_is_written_with_the_same_keys_and_values(tmp_path):
    version, content = archive.unpack_archive(ROOT / "tests/data/version1.o3", result_file.VERSION)
    migrations.migrate_content(content, version)
    o3plot.load(ROOT / "tests/data/version1.o3").save(tmp_path / "run.o3")
    rewritten = archive.unpack_archive(tmp_path / "run.o3", result_file.VERSION)[1]
    assert archive.pack_archive(rewritten, 1) == archive.pack_archive(content, 1)


def find_unstored_fields(record_class, attributes, prefix=""):
    """Return the constructor parameters of `record_class` that are not among `attributes` under `prefix`."""
    names = [name.removeprefix(prefix) for name in attributes if str(name).startswith(prefix)]
    return set(inspect.signature(record_class).parameters) - {name.partition(".")[0] for name in names}


def test_the_schema_leaves_no_field_out():
    """A new field fails this test until it is stored, or is listed here with a reason."""
    unstored = {}
    for record in vars(file_format).values():
        if isinstance(record, field_types.Record) and record is not file_format.DATASET:
            attributes = [attribute for attribute, _ in record.fields.values()]
            unstored[record.factory] = find_unstored_fields(record.factory, attributes)
    attributes = [name for name, _ in file_format.DATASET.fields.values() if isinstance(name, str)]
    for record_class, prefix in [(Dataset, ""), (Table, "scored."), (Source, "source.")]:
        unstored[record_class] = find_unstored_fields(record_class, attributes, prefix)
    label_attributes = {f"labels.{name}" for name in vars(Labels(pd.RangeIndex(1)))}
    assert label_attributes <= set(attributes)
    assert {record_class.__name__: names for record_class, names in unstored.items() if names} == {
        "Dataset": {"training", "training_inlier_mask"},  # stored as `reference`
        "Table": {"base"},  # rebuilt from `key_names`
        "MaskedCells": {"distance", "severity"},  # Only gross errors have them, and those are not stored.
        "Source": {
            "notes",  # included in the dataset's notes
            "read_raw_cells",  # stored as `raw_columns`
            "records",  # stored as `saved_records`
            "worksheet",  # never saved, since it includes the workbook's other worksheets
            "archive_origin",  # set on loading
        },
    }


def test_a_renamed_field_keeps_its_stored_key():
    renamed = dataclasses.make_dataclass("Renamed", ["shift"])
    record = field_types.Record(renamed, offset=("shift", file_format.FINITE))
    assert record.write(renamed(1.5)) == {"offset": 1.5}
    assert record.read({"offset": 1.5}, {}, "scale") == renamed(1.5)


def test_an_older_file_goes_through_the_later_migrations(tmp_path, crime_result, monkeypatch):
    crime_result.save(tmp_path / "run.o3")
    steps = [*migrations.MIGRATIONS, lambda content: content.update(o3plot="migrated")]
    monkeypatch.setattr(migrations, "MIGRATIONS", steps)
    assert result_file.load_screening(tmp_path / "run.o3").version == "migrated"
    steps.append(lambda content: content["absent"])
    with pytest.raises(InputError, match="damaged"):
        o3plot.load(tmp_path / "run.o3")


def make_result(kind):
    """Return a result of this `kind`. Together, the kinds use every record of the schema."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.normal(size=90), "b": rng.lognormal(size=90), "y": rng.normal(size=90)})
    frame = frame.assign(site=["n", "s"] * 44 + ["tiny", None], role=["p", "q", "q"] * 30)
    frame.loc[[3, 8], "a"] = [9, -12]
    frame.loc[5, "a"] = -999
    frame.loc[60:, "b"] = 0
    frame.loc[7, "y"] = None
    if kind == "groups":
        result = o3plot.detect(
            frame, o3plot.Robust([0.05, 0.01]), variables=["a", "b", "role"], by="site", missing=-999
        )
        return result.select(size=[1, 2], alpha=0.05)
    if kind == "user_model":
        return o3plot.detect(frame, [KNN(), o3plot.CooksDistance("y", "4/n")], missing=-999)
    if kind == "clusters":
        frame.loc[:29, "y"] += 30
        return o3plot.detect(frame.assign(day=pd.date_range("2020", periods=90)), variables=["a", "y", "day"])
    return O3Result.from_frame(o3plot.detect(frame, "mahalanobis").to_frame(), frame)


def iter_slots(node):
    """Yield every (container, key) in the stored content `node`."""
    for key, value in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(value, dict | list):
            yield from iter_slots(value)


def mutate_value(value, rng):
    if isinstance(value, tuple) and value and rng.random() < 0.7:
        items = list(value)
        slots = list(iter_slots(items))
        container, key = slots[rng.integers(len(slots))]
        container[key] = mutate_value(container[key], rng)
        return tuple(items)
    choices = [None, "x", -1, 0, 1, 10**6, 0.5, (), np.arange(3)]
    if isinstance(value, np.ndarray | pd.DataFrame | pd.Index | list | tuple):
        choices = [None, value[:-1], value[1:], value[:0], value[::-1]]
    if isinstance(value, list | tuple):
        choices.append(value + value[:1])
    if isinstance(value, dict):
        choices += [dict(list(value.items())[1:]), value | {"more": 1}]
    if isinstance(value, pd.DataFrame):
        choices += [value.iloc[:, 1:], value.iloc[:, ::-1]]
    if isinstance(value, np.ndarray) and value.size:
        choices += [
            value[None],
            value.T,
            value.astype(str),
            value > 0,
            value.astype(float),
            np.roll(value, 1),
        ]
        edge_values = [np.nan, np.inf, -1, 0, 1e9] if value.dtype.kind == "f" else [-2, -1, 0, 1, 2, 100]
        for cell in edge_values:
            choices += [value.copy(), np.full_like(value, cell)]
            choices[-2].flat[rng.integers(value.size)] = cell
    return choices[rng.integers(len(choices))]


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["groups", "user_model", "clusters", "imported"])
def test_a_mutated_file_is_refused_or_works(kind, tmp_path, seed=0, mutation_count=60):
    rng = np.random.default_rng(seed)
    path = tmp_path / "run.o3"
    refused_count = 0
    make_result(kind).save(tmp_path / "good.o3")
    assert len(o3plot.load(tmp_path / "good.o3").cases)
    for _ in range(mutation_count):
        version, content = archive.unpack_archive(tmp_path / "good.o3", result_file.VERSION)
        slots = list(iter_slots(content))
        weights = np.array([4 if isinstance(container[key], np.ndarray) else 1 for container, key in slots])
        container, key = slots[rng.choice(len(slots), p=weights / weights.sum())]
        container[key] = mutate_value(container[key], rng)
        path.write_bytes(archive.pack_archive(content, version))
        try:
            result = o3plot.load(path)
        except InputError as error:
            assert "damaged" in str(error)
            refused_count += 1
            continue
        tables = [result.cases, result.subsets, result.variables, result.methods, result.to_frame()]
        tables += [result.nearest(), result.agreement(), result.annotated(), result.grid()]
        tables += [result.scores(detector=name) for name in result.methods.index.unique(0)[:1]]
        assert all(isinstance(table, pd.DataFrame) for table in tables)
        assert result.summary() and result.methods_paragraph("anywhere")
        assert all(result.explain(case).sentences for case in [*result.cases.index[:2], 1])
    assert 0 < refused_count < mutation_count


@pytest.mark.parametrize(
    ("key", "change", "message"),
    [
        ("row", lambda row: row[1:], r"flags\.row has \d+ flags instead of"),
        ("row", lambda row: row + 51, "outside the cases"),
        ("row", lambda row: row.astype(float), "wrong type"),
        ("subset", lambda subset: subset[::-1], "out of order"),
    ],
)
def test_corruption_error_names_the_cause(key, change, message, tmp_path, crime_result):
    crime_result.save(tmp_path / "run.o3")
    version, content = archive.unpack_archive(tmp_path / "run.o3", result_file.VERSION)
    flags = content["methods"][0]["runs"][0]["flags"]
    flags[key] = change(flags[key])
    (tmp_path / "run.o3").write_bytes(archive.pack_archive(content, version))
    with pytest.raises(InputError, match=message):
        o3plot.load(tmp_path / "run.o3")


def test_the_command_saves_and_loads(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["--example", "-o", "run.o3", "-o", "first.svg"]) == 0
    assert "holds your whole table" in capsys.readouterr().out
    assert main(["run.o3", "-o", "second.svg"]) == 0
    assert (tmp_path / "first.svg").read_bytes() == (tmp_path / "second.svg").read_bytes()
    for arguments, message in [("--detector mcd", "does not apply"), ("-o run.o3", "input file")]:
        assert main(["run.o3", *arguments.split()]) == 2
        assert message in capsys.readouterr().err


def test_corrected_numbers_stay_numbers_before_and_after_saving(tmp_path):
    result = o3plot.detect(ROOT / "tests/data/queried.csv", decisions=ROOT / "tests/data/queries.xlsx")
    result.save(tmp_path / "run.o3")
    for candidate in (result, o3plot.load(tmp_path / "run.o3")):
        assert candidate.annotated().dtypes[["age", "weight"]].tolist() == [np.int64, np.float64]
        assert candidate.cleaned().age.dtype == np.int64
