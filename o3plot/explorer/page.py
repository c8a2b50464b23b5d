"""Assembly of the explorer page: the template `static/page.html` with its text, data, style and scripts."""

import json
from base64 import b64encode
from dataclasses import dataclass
from html import escape
from importlib.resources import files
from string import Template

import numpy as np

from ..plots.options import FigureOptions
from ..report.headline import format_headline, format_selection_line
from ..report.notes import build_alerts
from ..report.summary import build_summary_sections, render_html
from ..results.result import ScreeningResult
from .page_data import PageData

# The scripts are concatenated into one scope. Each depends only on those before it.
_SCRIPTS = (
    "dom",
    "model",
    "state",
    "layout",
    "list",
    "grid",
    "legend",
    "cursor",
    "axes",
    "plot",
    "detail",
    "main",
)


@dataclass(frozen=True, repr=False)
class Explorer:
    """The interactive view. A notebook shows it; `html` is the whole page."""

    html: str

    def _repr_html_(self) -> str:
        frame = 'title="O3 explorer" sandbox="allow-scripts" style="width: 100%; height: 760px; border: 0"'
        return f'<div><iframe {frame} srcdoc="{escape(self.html)}"></iframe></div>'

    def __repr__(self) -> str:
        return '<The O3 explorer. Outside a notebook, use result.save("o3.html") and open that file.>'


def build_explorer(screening: ScreeningResult, options: FigureOptions) -> Explorer:
    """Return the self-contained page for `screening`."""
    page_data = PageData(screening, options).to_dict()
    data_json = json.dumps(page_data, separators=(",", ":"), allow_nan=False, default=_encode_array)
    page = Template(_read_static("page.html")).substitute(
        title=escape(options["title"] or "O3 plot"),
        headline=escape(f"{format_headline(screening)} {format_selection_line(screening)}".strip()),
        alerts="".join(f'<p class="alert">{escape(alert)}</p>' for alert in build_alerts(screening)),
        summary=render_html(build_summary_sections(screening, omit_file_notes=True)),
        data=data_json.replace("<", r"\u003c"),  # so that no label can close the script element
        style=_read_static("page.css"),
        script="\n".join(_read_static(f"{name}.js") for name in _SCRIPTS),
    )
    return Explorer(page)


def _encode_array(values: np.ndarray) -> dict[str, str]:
    """Encode floats or non-negative integers as the base64 bytes of a JavaScript typed array."""
    dtype = np.dtype("f4") if values.dtype.kind == "f" else np.min_scalar_type(int(values.max(initial=0)))
    return {
        "dtype": dtype.name,
        "bytes": b64encode(values.astype(dtype.newbyteorder("<")).tobytes()).decode(),
    }


def _read_static(name: str) -> str:
    return (files(__package__) / "static" / name).read_text(encoding="utf-8")
