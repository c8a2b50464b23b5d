"""The dependencies between packages, and the layout of the tests."""

import ast
from graphlib import TopologicalSorter

import pytest

from ..support import ROOT

PACKAGES = [
    "_utils",
    "errors",
    "io",
    "stats",
    "schema",
    "dataset",
    "detectors",
    "results",
    "sweep",
    "attribution",
    "screening",
    "serialization",
    "analysis",
    "report",
    "plots",
    "explorer",
    "api",
    "cli",
    "__main__",
]
PARAMETERS = "o3plot.screening.parameters"


def read_imports(directory):
    """Return each module under `directory`, with the modules there that it imports."""
    paths = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
        for path in (ROOT / directory).rglob("*.py")
    }
    del paths[directory]  # The package's root only exports the public names.
    imports = {module: set() for module in paths}
    for module, path in paths.items():
        package = path.relative_to(ROOT).parts[:-1]
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom):
                parent = package[: len(package) + 1 - node.level] if node.level else ()
                base = ".".join([*parent, *filter(None, [node.module])])
                names = [f"{base}.{alias.name}" for alias in node.names]
                imports[module] |= {name if name in paths else base for name in names} & set(paths)
    return imports


@pytest.fixture(scope="module")
def imports():
    return read_imports("o3plot")


def test_packages_import_only_earlier_packages(imports):
    pairs = {
        (module.split(".")[1], imported.split(".")[1])
        for module, imported_modules in imports.items()
        for imported in imported_modules - {PARAMETERS}
    }
    assert ("sweep", "results") in pairs
    assert [pair for pair in pairs if PACKAGES.index(pair[1]) > PACKAGES.index(pair[0])] == []
    assert ("plots", "analysis") not in pairs


def test_parameters_module_imports_nothing(imports):
    assert imports[PARAMETERS] == imports["o3plot.screening"] == set()


def test_sweep_imports_no_gross_error_or_panel_code(imports):
    imported = set().union(*(imports[module] for module in imports if module.startswith("o3plot.sweep.")))
    assert "o3plot.detectors.base" in imported
    assert [module for module in imported if "gross_errors" in module or "design" in module] == []


def test_imports_have_no_cycle(imports):
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports)  # A cycle would raise.


def test_no_test_module_imports_another():
    imports = read_imports("tests")
    imported = set().union(*imports.values())
    assert "tests.support" in imported
    assert [module for module in imported if not module.startswith("tests.support")] == []


def test_every_test_module_is_in_a_subdirectory():
    assert list((ROOT / "tests").glob("test_*.py")) == []
