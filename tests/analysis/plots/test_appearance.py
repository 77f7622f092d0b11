"""Matplotlib's settings, the fonts in files, and axes that do not magnify rounding errors."""

import io
import pickle

import matplotlib
import numpy as np
import pytest
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.colors import to_hex
from matplotlib.text import Text

from partsim_dask.analysis.plots.dispatch import draw
from partsim_dask.analysis.plots.saving import save_figure
from tests.analysis.plots.figures import assert_legible, study, visible_text
from tests.analysis.stats.datasets import results

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("kind", ["line", "heatmap", "distribution", "agreement", "scatter"])
def test_every_text_follows_the_font_size(kind):
    ds = study(["ri", "vi"], n_elements=[10**4, 10**5]).isel(n_clusters=[0])

    def sizes(points):
        with matplotlib.rc_context({"font.size": points}):
            figure = draw(ds, kind=kind)
            return {t.get_fontsize() / points for t in figure.findobj(Text) if t.get_text()}

    assert sorted(sizes(7)) == pytest.approx(sorted(sizes(21)))


def test_a_users_style_wins_over_ours_and_a_large_font_gets_room():
    style = {
        "font.size": 18,
        "lines.linewidth": 4,
        "axes.prop_cycle": matplotlib.cycler(color=["#111111", "#eeeeee"]),
    }
    with matplotlib.rc_context(style):
        figure = draw(study(["ri", "ari"]))
        assert_legible(figure)
    lines = [ax.lines[0] for ax in figure.axes]
    assert [(to_hex(line.get_color()), line.get_lw()) for line in lines] == [
        ("#111111", 4),
        ("#eeeeee", 4),
    ]


def test_pdfs_embed_truetype_and_leave_the_settings_alone(tmp_path):
    ds = study(["ri"])
    ds.partsim.plot().savefig(tmp_path / "a.pdf")
    save_figure(pickle.loads(pickle.dumps(draw(ds, band=None))), [tmp_path / "b.pdf"])
    for name in "a.pdf", "b.pdf":
        data = (tmp_path / name).read_bytes()
        assert b"/FontFile2" in data and b"/Type3" not in data
    assert matplotlib.rcParams["pdf.fonttype"] == 3


def test_a_reports_pdf_leaves_out_the_fonts_shaping_tables(tmp_path):
    """This fails if fontTools or Matplotlib no longer reads the default that `save_figure` sets."""
    with matplotlib.rc_context({"pdf.compression": 0}):
        save_figure(figure := draw(study(["ri"])), [tmp_path / "lean.pdf"])
        figure.savefig(tmp_path / "whole.pdf")
    assert b"GPOS" not in (tmp_path / "lean.pdf").read_bytes()
    assert b"GPOS" in (tmp_path / "whole.pdf").read_bytes()


def test_a_page_of_a_larger_pdf_is_written_for_that_files_fonts():
    with matplotlib.rc_context({"pdf.compression": 0}), PdfPages(file := io.BytesIO()) as pages:
        pages.savefig(figure := draw(study(["ri"])))
        figure.savefig(alone := io.BytesIO(), format="pdf")
    # Type 3 text takes one byte a letter, and TrueType two.
    assert b"/Type3" in file.getvalue() and b"(\x00m" not in file.getvalue()
    assert b"(\x00m" in alone.getvalue()


def curve(means, measure="x", spread=0.0, n=10_000):
    values = np.array(means)[:, None] * (1 + spread * np.array([-1, 0, 1]))
    ds = results(values, n_clusters=range(2, 2 + len(means)), replicate=range(3), measure=[measure])
    return ds.assign_coords(n_elements=n)


def heights(figure):
    """Where the points of the first curve stand, as shares of the panel's height."""
    (ax,) = figure.axes
    ax.get_ylim()
    return (ax.transData + ax.transAxes.inverted()).transform(ax.lines[0].get_xydata())[:, 1]


NOISE = [1e-19, 3e-17, 2e-15, 4e-18]


def test_rounding_errors_alone_lie_flat():
    figure = draw(curve(NOISE))
    assert figure.axes[0].get_yscale() == "linear" and np.ptp(heights(figure)) < 0.02
    assert "only rounding error" in dict(visible_text(figure))


@pytest.mark.parametrize(
    ("ds", "statistic"),
    [
        (curve([*NOISE, 1e-6, 1e-3, 1]), "mean"),
        (curve(1 - np.array([1.2e-16, 3e-16, 9e-16, 5e-16, 1e-9, 1e-5, 0.1]), "ri"), "mean"),
        (curve([1] * 7, spread=np.array([[2e-16, 4e-15, 3e-16, 1e-15, 1e-7, 1e-4, 0.1]]).T), "std"),
    ],
)
def test_rounding_errors_beside_real_values_lie_flat(ds, statistic):
    assert np.ptp(heights(draw(ds, statistic))[:4]) < 0.01


def test_values_that_are_truly_tiny_keep_their_log_axis():
    figure = draw(curve([4e-19, 4e-17, 4e-15, 4e-13], "rand_distance", 0.01, n=10**12))
    assert figure.axes[0].get_yscale() == "log"
