"""Colors, text measurement and matplotlib settings that the figures share."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from threading import RLock
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.colors import is_color_like, to_rgb, to_rgba
from matplotlib.font_manager import FontProperties

from ..errors import InputError

type Color = tuple[float, float, float]

DPI = 300  # for print
POINTS_PER_MM = 72 / 25.4
FIGURE_MARGIN = 1.5 * POINTS_PER_MM  # around a figure that o3plot creates
MIN_FONT_SIZE = 6.0
LINE_HEIGHT = 1.22  # in font sizes
# User text is never parsed as TeX. New text follows the rcParams; existing Axes labels need the kwargs.
NO_TEX_RC_PARAMS: dict[str, Any] = {
    "text.parse_math": False,
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
}
PLAIN_TEXT_KWARGS: dict[str, Any] = {"parse_math": False, "usetex": False}
_MIN_TRUNCATED_LENGTH = 7  # characters
_MAX_LABEL_LENGTH = 90  # characters
_MIN_GLYPH_WIDTH = 0.25  # in font sizes: a lower bound on any letter's width
_LINE_BREAK_PATTERN = re.compile(r"(?<!=)\s+(?!=)")  # does not split "alpha = 0.05"
_MATPLOTLIB_LOCK = RLock()


@contextmanager
def override_rc_params(overrides: Mapping[str, Any]) -> Iterator[None]:
    """Apply `overrides` to rcParams temporarily. All drawing and saving happens in this context.

    rcParams are global and matplotlib is not thread-safe, so the context holds a lock. Unlike
    `rc_context`, it restores only the keys that it changed.
    """
    with _MATPLOTLIB_LOCK:
        previous_values = {name: mpl.rcParams[name] for name in overrides}
        try:
            mpl.rcParams.update(overrides)
            yield
        finally:
            mpl.rcParams.update(previous_values)


@dataclass(frozen=True)
class Palette:
    """The colors of a figure, derived from its background and foreground."""

    background: Color
    foreground: Color
    monochrome: bool = False

    @classmethod
    def from_axes(cls, ax: Axes | None, theme: str = "color") -> Palette:
        """Return the palette for the background of `ax`, or for the style's if `ax` is None."""
        rc = mpl.rcParams
        face_colors = [ax.get_facecolor(), ax.figure.get_facecolor()] if ax else [rc["figure.facecolor"]]
        background = next((color for color in face_colors if to_rgba(color)[3] > 0), "white")
        return cls(to_rgb(background), to_rgb(rc["text.color"]), theme == "bw")

    @property
    def is_dark(self) -> bool:
        return get_contrast_color(self.background) == "white"

    def get_tint(self, fraction: float) -> Color:
        """Blend `fraction` of the foreground into the background; more on a dark one, to stay visible."""
        return blend_colors(self.background, self.foreground, fraction**0.75 if self.is_dark else fraction)

    @property
    def accent(self) -> Color:
        return self.foreground if self.monochrome else to_rgb("#ff8a5c" if self.is_dark else "#b5202e")

    @property
    def blue(self) -> Color:
        return self.foreground if self.monochrome else to_rgb("#6db3f2" if self.is_dark else "#1660b8")

    def get_flag_colors(self, scheme: str, count: int, user_colors: Any = None) -> list[Color]:
        """Return one color for each of `count` flag codes: `user_colors`, or the defaults of `scheme`.

        The defaults differ in lightness, so they stay distinct in grayscale and under color blindness.
        All contrast more with the background than the gray that marks a subset's variables.
        """
        if user_colors is not None:
            return _parse_colors(user_colors, count)
        if count == 1:
            return [self.accent]
        if self.monochrome:
            fractions = np.linspace(0.55 if count == 2 else 0.42, 1, count)
            return [self.get_tint(fraction) for fraction in fractions]
        if scheme == "pair":
            colors = ["#f2ae2e", "#3585d6", "#faf7f0"] if self.is_dark else ["#d97b00", "#1f5a9e", "#30091f"]
            return list(map(to_rgb, colors))
        light_range = (0.66, 0.3) if count == 2 else (0.7, 0.1)
        stops = np.linspace(*((0.612, 1.0) if self.is_dark else light_range), count)
        return [to_rgb(mpl.colormaps["inferno"](stop)) for stop in stops]


def _parse_colors(value: Any, count: int) -> list[Color]:
    """Convert the option `colors` to RGB. Raise InputError unless it has exactly `count` colors."""
    colors = [value] if is_color_like(value) else list(value) if np.iterable(value) else []
    if len(colors) != count or not all(map(is_color_like, colors)):
        raise InputError(
            f"colors must be {count} matplotlib colour(s), in the legend's order; got {value!r}."
        )
    return [to_rgb(color) for color in colors]


def blend_colors(start: Color, end: Color, fraction: float) -> Color:
    """Interpolate linearly from `start` (`fraction` 0) to `end` (`fraction` 1)."""
    red, green, blue = ((1 - fraction) * a + fraction * b for a, b in zip(start, end))
    return red, green, blue


def get_contrast_color(color: Color) -> str:
    """Return "black" or "white", whichever is more legible on `color`."""
    return "black" if np.dot(color, (0.299, 0.587, 0.114)) >= 0.5 else "white"


def get_axes_size(ax: Axes) -> np.ndarray:
    """Return the width and height of `ax` in points."""
    return ax.bbox.size * 72 / ax.figure.dpi


def get_font_size(rc_key: str) -> float:
    """Return an rcParam such as 'xtick.labelsize' in points, but at least MIN_FONT_SIZE."""
    return max(MIN_FONT_SIZE, FontProperties(size=mpl.rcParams[rc_key]).get_size_in_points())


def truncate_label(label: str, max_length: int = _MAX_LABEL_LENGTH) -> str:
    """Replace control characters with spaces, and elide the middle of a label beyond `max_length`."""
    label = "".join(char if char >= " " else " " for char in label)
    if len(label) <= max_length:
        return label
    suffix_length = max_length // 3
    return f"{label[: max_length - suffix_length - 1]}…{label[-suffix_length:]}"


class TextMetrics:
    """Measures text in points, allowing for the hinting that widens it at screen resolution."""

    def __init__(self, dpi: float) -> None:
        self.renderer = RendererAgg(1, 1, dpi)
        self._renderers = [self.renderer] if dpi == DPI else [self.renderer, RendererAgg(1, 1, DPI)]
        self._width_cache: dict[tuple[str, float, str], float] = {}

    def measure_width(self, text: str, font_size: float, weight: str = "normal") -> float:
        """Return the width of one line of text: the larger of its widths on screen and in print."""
        key = (text, font_size, weight)
        if key not in self._width_cache:
            font = FontProperties(size=font_size, weight=weight)
            self._width_cache[key] = max(
                renderer.get_text_width_height_descent(text, font, ismath=False)[0] * 72 / renderer.dpi
                for renderer in self._renderers
            )
        return self._width_cache[key]

    def measure_height(self, artist: Artist) -> float:
        """Return the height of the bounding box of `artist`."""
        return artist.get_window_extent(self.renderer).height * 72 / self.renderer.dpi

    def measure_max_width(self, texts: list[str], font_size: float, weight: str = "normal") -> float:
        """Return the width of the widest of `texts`, skipping those too short to be the widest."""
        max_length = max(map(len, texts), default=0)
        candidates = (text for text in texts if 4 * len(text) >= max_length)
        return max((self.measure_width(text, font_size, weight) for text in candidates), default=0)

    def truncate(self, text: str, font_size: float, max_width: float, weight: str = "normal") -> str:
        """Return `text` on one line, with its middle elided to fit `max_width` at `font_size`, `weight`."""
        truncated = truncate_label(text)
        while len(truncated) > _MIN_TRUNCATED_LENGTH:
            width = self.measure_width(truncated, font_size, weight)
            if width <= max_width:
                break
            length = min(len(truncated) - 1, int(len(truncated) * max_width / width))
            truncated = truncate_label(text, max(_MIN_TRUNCATED_LENGTH, length))
        return truncated

    def wrap(self, text: str, font_size: float, max_width: float, weight: str = "normal") -> str:
        """Break `text` into lines that fit `max_width` at `font_size`, `weight`. Truncate wider words."""
        text = truncate_label(text, len(text))
        may_fit = len(text) * _MIN_GLYPH_WIDTH * font_size < max_width
        if may_fit and self.measure_width(text, font_size, weight) <= max_width:
            return text
        lines = [""]
        line_width = 0.0
        space_width = self.measure_width("n n", font_size) - self.measure_width("nn", font_size)
        space_width += 0.04 * font_size
        for word in _LINE_BREAK_PATTERN.split(text.strip()):
            if (word_width := self.measure_width(word, font_size, weight)) > max_width:
                word = self.truncate(word, font_size, max_width, weight)
                word_width = self.measure_width(word, font_size, weight)
            if lines[-1] and line_width + space_width + word_width > 0.98 * max_width:
                lines.append("")
            line_width = line_width + space_width + word_width if lines[-1] else word_width
            lines[-1] = f"{lines[-1]} {word}".lstrip()
        return "\n".join(lines)
