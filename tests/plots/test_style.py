"""The flag colors under color vision deficiency."""

import numpy as np
import pytest

from o3plot.plots.o3.marks import CLEAR_CELL_TINT, get_variable_color
from o3plot.plots.style import Palette

# Machado, Oliveira and Fernandes (2009), severity 1, in linear RGB.
COLOR_VISION_MATRICES = {
    "normal": np.eye(3),
    "protan": [
        [0.152286, 1.052583, -0.204868],
        [0.114503, 0.786281, 0.099216],
        [-0.003882, -0.048116, 1.051998],
    ],
    "deutan": [
        [0.367322, 0.860646, -0.227968],
        [0.280085, 0.672501, 0.047413],
        [-0.011820, 0.042940, 0.968881],
    ],
    "tritan": [
        [1.255528, -0.076749, -0.178779],
        [-0.078411, 0.930809, 0.147602],
        [0.004733, 0.691367, 0.303900],
    ],
}


@pytest.mark.parametrize("vision", COLOR_VISION_MATRICES)
@pytest.mark.parametrize("dark", [False, True])
@pytest.mark.parametrize(
    ("scheme", "color_count"),
    [("levels", 1), ("levels", 2), ("levels", 3), ("levels", 4), ("pair", 3), ("votes", 6)],
)
@pytest.mark.parametrize("bw", [False, True])
def test_flag_colors_differ_in_lightness(vision, dark, scheme, color_count, bw):
    palette = Palette((0, 0, 0), (1, 1, 1), bw) if dark else Palette((1, 1, 1), (0, 0, 0), bw)
    flags = palette.get_flag_colors(scheme, color_count)
    rgb = np.array([palette.get_tint(CLEAR_CELL_TINT), get_variable_color(palette, flags), *flags])
    linear = np.where(rgb > 0.04045, ((rgb + 0.055) / 1.055) ** 2.4, rgb / 12.92)
    luminance = np.clip(linear @ np.transpose(COLOR_VISION_MATRICES[vision]), 0, 1) @ [0.2126, 0.7152, 0.0722]
    lightness = 116 * np.cbrt(luminance) - 16
    assert np.diff(np.sort(lightness)).min() >= {4: 7, 6: 6}.get(
        color_count, 12
    )  # Vote cells also show digits.
    assert np.abs(lightness[2:] - lightness[1]).min() >= 10
