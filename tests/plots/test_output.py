"""Saving figures: file formats, TeX settings and thread safety."""

import re
import warnings
from concurrent.futures import ThreadPoolExecutor

import matplotlib as mpl
import matplotlib.pyplot as plt
import pytest
from PIL import Image

import o3plot

from ..support.tables import make_sites


def test_saved_files_have_exact_width_and_embedded_fonts(crime_result, tmp_path):
    with mpl.rc_context({"savefig.bbox": "tight", "savefig.dpi": 72}):
        for name in ("a.png", "a.svg", "b.svg", "a.pdf"):
            crime_result.save(tmp_path / name, width=85)
    with Image.open(tmp_path / "a.png") as image:
        assert image.width == round(85 / 25.4 * 300)
        assert image.info["dpi"] == pytest.approx((300, 300), abs=0.01)
    svg = (tmp_path / "a.svg").read_bytes()
    pdf = (tmp_path / "a.pdf").read_bytes()
    assert svg == (tmp_path / "b.svg").read_bytes()
    for pattern, content in [(rb'width="([\d.]+)pt"', svg), (rb"/MediaBox \[ 0 0 ([\d.]+)", pdf)]:
        assert float(re.search(pattern, content)[1]) / 72 * 25.4 == pytest.approx(85, abs=1e-3)
    assert b"/Type3" not in pdf
    assert b"/FontFile2" in pdf
    assert not plt.get_fignums()


@pytest.mark.slow
def test_no_figure_calls_latex(tmp_path, monkeypatch):
    monkeypatch.setattr(
        "matplotlib.texmanager.TexManager.make_dvi", lambda *_: pytest.fail("LaTeX was called")
    )
    result = o3plot.detect(make_sites(3), ["mcd", "ddc", "bacon"], by="site")
    with mpl.rc_context({"text.usetex": True}):
        result.save(tmp_path / "o3.png", counts=True, title="50%")
        result.save(tmp_path / "o3.svg", panels=True)
        figures = [
            result.plot_cases(2),
            result.explain(0).plot(),
            result.plot_parallel(),
            result.plot_scores(),
        ]
        for figure in [
            *figures,
            result.plot_cutoff(detector="mcd"),
            result.refit("a ~ b", "anywhere").plot(),
        ]:
            o3plot.save_figure(figure, tmp_path / "other.png")
    assert (tmp_path / "other.png").stat().st_size > 10_000


@pytest.mark.parametrize("suffix", [".svg", ".pdf", ".png"])
@pytest.mark.slow
def test_saving_is_thread_safe(crime_result, tmp_path, suffix):
    def save_figures(name):
        crime_result.save(tmp_path / f"o3 {name}{suffix}", width=85)
        o3plot.save_figure(crime_result.plot_cases(1), tmp_path / f"case {name}{suffix}")
        return [(tmp_path / f"{kind} {name}{suffix}").read_bytes() for kind in ("o3", "case")]

    serial_output = save_figures("alone")
    settings = dict(mpl.rcParams)
    filters = list(warnings.filters)
    with ThreadPoolExecutor(4) as pool:
        assert all(saved == serial_output for saved in pool.map(save_figures, range(4)))
    assert dict(mpl.rcParams) == settings
    assert warnings.filters == filters
