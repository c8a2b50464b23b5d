"""The manual's code runs, its links resolve, and its reference matches the package."""

import doctest
import inspect
import re
import runpy
import shlex

import pytest

import o3plot
from o3plot.api.reports import Explanation, Refit
from o3plot.cli import main

from ..support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def get_code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.S)


@pytest.fixture(autouse=True)
def _use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_code_runs_and_links_exist(page):
    exec(compile("\n".join(get_code_blocks(page, "python")), page.name, "exec"), {})
    for line in "".join(get_code_blocks(page, "sh")).replace("\\\n", "").splitlines():
        if line.startswith("o3plot ") and page.name != "README.md":  # The README's file is the reader's own.
            assert main(shlex.split(line)[1:]) == 0
    for target, anchor in re.findall(r'(?:\]\(|src=")([^)"#]+)#?([^)"]*)', page.read_text("utf-8")):
        assert (page.parent / target).exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", (page.parent / target).read_text("utf-8"), re.M)
            assert anchor in [heading.lower().replace(" ", "-").rstrip("?") for heading in headings]


@pytest.mark.parametrize("script", sorted((ROOT / "gallery").glob("*.py")), ids=lambda script: script.name)
def test_gallery_script_writes_its_figure(script, tmp_path):
    runpy.run_path(script)
    assert (tmp_path / f"{script.stem}.png").stat().st_size > 10_000
    assert f'src="{script.stem}.png"' in (ROOT / "gallery/README.md").read_text("utf-8")
    assert script.with_suffix(".png").exists()


def iter_public_objects():
    for name in o3plot.__all__:
        if not name.endswith("Error"):
            yield name, getattr(o3plot, name)
    for owner in (o3plot.O3Result, Explanation, Refit):
        for name in dir(owner):
            member = getattr(owner, name)
            if (
                not name.startswith("_")
                and name != "of"
                and (callable(member) or isinstance(member, property))
            ):
                yield f"{owner.__name__}.{name}", member


@pytest.mark.parametrize(
    ("name", "member"), [pytest.param(*pair, id=pair[0]) for pair in iter_public_objects()]
)
def test_a_docstring_names_every_parameter_and_has_an_example_that_runs(name, member):
    text = inspect.getdoc(member)
    if callable(member) and name != "O3Result":
        signature = inspect.signature(member)
        described = text.partition("Parameters\n")[2].partition("Examples\n")[0]
        assert [
            p for p in signature.parameters if p != "self" and not re.search(rf"\b{p}\b", described)
        ] == []
        assert inspect.isclass(member) or signature.return_annotation is None or "Returns\n" in text
    failed, attempted = doctest.DocTestRunner().run(
        doctest.DocTestParser().get_doctest(text, {}, name, None, 0)
    )
    assert attempted and not failed


def test_the_reference_has_every_public_name():
    reference = (ROOT / "docs/python.md").read_text("utf-8")
    names = [*o3plot.__all__, *(name for name in dir(o3plot.O3Result) if not name.startswith("_"))]
    assert [name for name in names if not re.search(rf"[`.]{name}\b", reference)] == []


def test_reference_signatures_match_the_code():
    text = (ROOT / "docs/python.md").read_text("utf-8")
    checked_count = 0
    for name, shown in re.findall(r"(?m)^\| (?:`\w+`(?:, `\w+`)? \| )?`(?:O3Result\.)?(\w+)\((.*?)\)`", text):
        written = inspect.signature(eval(f"lambda {shown}: None")).parameters.values()
        candidates = [getattr(owner, name) for owner in (o3plot, o3plot.O3Result) if hasattr(owner, name)]
        real = [
            [(p.name, p.default) for p in inspect.signature(c).parameters.values() if p.name != "self"]
            for c in candidates
        ]
        if name != "refit":  # Its `exclude` has a default only so that leaving it out gets an explanation.
            assert [(p.name, p.default) for p in written] in real, name
        checked_count += 1
    assert checked_count > 30
