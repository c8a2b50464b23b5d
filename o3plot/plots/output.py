"""Saving figures as publication-ready PNG, SVG and PDF files."""

import io
import os
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from ..errors import InputError
from ..io.provenance import get_inputs
from ..io.write import FIGURE_FORMATS, validate_output_path, write_files
from .style import DPI, override_rc_params

_SAVE_RC_PARAMS = {
    "pdf.fonttype": 42,  # TrueType, not Type 3
    "svg.fonttype": "none",  # text, not outlines
    "svg.hashsalt": "o3plot",  # deterministic element ids, for reproducible bytes
    "savefig.bbox": None,  # no cropping, so the width is exact
}
_METADATA_WITHOUT_DATE = {".svg": {"Date": None}, ".pdf": {"CreationDate": None}}


def save_figure(figure: Figure | SubFigure | Axes, path: str | os.PathLike[str]) -> None:
    """Save any matplotlib figure for print, at its exact size.

    Parameters
    ----------
    figure : Figure or Axes
        For an Axes, the whole figure is saved.
    path : path
        `.png` (300 dpi), or `.svg` or `.pdf`, whose text can be edited.

    Examples
    --------
    >>> import o3plot
    >>> result = o3plot.detect(o3plot.load_example())
    >>> o3plot.save_figure(result.plot_cases(), "cases.pdf")
    """
    if not isinstance(figure, Figure | SubFigure | Axes):
        raise InputError(f"figure must be a matplotlib Figure or Axes; got {type(figure).__name__}.")
    target = validate_output_path(path, FIGURE_FORMATS, get_inputs(figure.figure.figure))
    write_files({target: render_figure(figure, target.suffix.lower())})


def render_figure(artist: Figure | SubFigure | Axes, suffix: str, dpi: int = DPI) -> bytes:
    """Return the figure that contains `artist` as the bytes of a file with this `suffix`."""
    figure = artist.figure.figure  # from an Axes, through its SubFigure, to the Figure
    kwargs: dict[str, Any] = {"metadata": _METADATA_WITHOUT_DATE.get(suffix)}
    with override_rc_params(_SAVE_RC_PARAMS):
        size = figure.get_size_inches()
        buffer = io.BytesIO()
        try:
            if suffix == ".png":  # Matplotlib would round the pixels down.
                figure.set_size_inches(((size * dpi).round() + 1e-6) / dpi, forward=False)
                kwargs["pil_kwargs"] = {"compress_level": 3}
            figure.savefig(buffer, format=suffix[1:], dpi=dpi, **kwargs)
        finally:
            figure.set_size_inches(size, forward=False)
    return buffer.getvalue()
