"""The outputs of results and figures in a real notebook kernel."""

import base64
import io
import os
import re

import pytest
from PIL import Image

from ..support import ROOT

nbformat = pytest.importorskip("nbformat")
nbclient = pytest.importorskip("nbclient")

pytestmark = pytest.mark.slow

FIGURE_SOURCES = [
    "result.plot()",
    "result.plot_cases()",
    "result.explain('Hawaii').plot()",
    "result.refit('murder ~ poverty', 'anywhere').plot()",
    "result.plot_parallel()",
    "result.plot_scores()",
    "result.plot_cutoff()",
    "o3plot.plot(o3plot.load_example(), max_size=2)",
    "result.plot().figure",
    "figure = result.plot_cases()",
    "figure",
    "result.plot_cases();",
    "display(result.plot_cases())",
]


@pytest.fixture(scope="module")
def outputs():
    sources = [
        "import o3plot; result = o3plot.detect(o3plot.load_example(), 'mahalanobis')",
        "result",
        *FIGURE_SOURCES,
    ]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source) for source in sources])
    environment = {name: value for name, value in os.environ.items() if name != "MPLBACKEND"}
    nbclient.NotebookClient(notebook, timeout=120).execute(env=environment | {"PYTHONPATH": str(ROOT)})
    return {cell.source: [output.get("data", {}) for output in cell.outputs] for cell in notebook.cells}


def test_result_displays_plot_and_top_cases(outputs, crime_result):
    (output,) = outputs["result"]
    (image,) = re.findall(r'<img src="data:image/png;base64,([^"]+)"', output["text/html"])
    assert Image.open(io.BytesIO(base64.b64decode(image))).width > 600
    assert all(f"<li>{case}" in output["text/html"] for case in crime_result.cases.index[:3])


@pytest.mark.parametrize("source", FIGURE_SOURCES)
def test_figure_is_displayed_exactly_once(outputs, source):
    assert sum("image/png" in output for output in outputs[source]) == 1
