"""How the curves within a panel are told apart, and the legend that says so."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from partsim_dask.analysis.plots.layout import Index, PlotLayout, combinations, measure_at, point
from partsim_dask.analysis.plots.panels import Key
from partsim_dask.analysis.plots.settings import ink, palette, preferred
from partsim_dask.analysis.plots.style import DASHES, MARKERS, distinct_colours, measure_colour
from partsim_dask.analysis.stats import wording
from partsim_dask.analysis.stats.results import is_numeric, labels

_MOST_ORDERED_KEYS = 12
# Curves coincide if they are never further apart than this share of the panel's height.
_SAME_PLACE = 0.006
# In points: how much wider each coinciding curve is than the next, and the most that is added.
_WIDER, _WIDEST = 2.6, 8.0


class Series:
    """The colour, marks and dashes of each curve. `overrides` are the user's own keywords."""

    def __init__(self, ds: xr.Dataset, layout: PlotLayout, overrides: dict[str, Any]) -> None:
        self._ds, self._layout, self._overrides = ds, layout, overrides
        self._hues = combinations(ds, layout.hue)
        self._styles = combinations(ds, layout.style)
        self._ordered = len(layout.hue) == 1 and is_numeric(ds, layout.hue[0])
        self._palette, self._size = palette(), preferred("lines.markersize", 3.5)
        self._measure_colours = distinct_colours(labels(ds, "measure"), self._palette)

    def within(self, panel: Index) -> list[tuple[Index, dict[str, Any]]]:
        """Each curve's full index, and its keywords for Matplotlib."""
        return [
            (panel | hue | style, self._hue(i, panel) | self._style(j) | self._overrides)
            for i, hue in enumerate(self._hues)
            for j, style in enumerate(self._styles)
        ]

    def keys(self) -> list[Key]:
        shown = list(range(len(self._hues))) if self._layout.hue else []
        if self._ordered and len(shown) > _MOST_ORDERED_KEYS:
            # The colours run in order, so a few of them give the scale.
            shown = np.linspace(0, len(shown) - 1, 8).round().astype(int).tolist()
        looks = [(self._hue(i, {}), self._hues[i]) for i in shown]
        if self._layout.style:
            plain = {"color": ink(), "marker": ""}
            looks += [(plain | self._style(j), style) for j, style in enumerate(self._styles)]
        return [
            (Line2D([], [], **look | self._overrides), wording.setting(point(self._ds, index)))
            for look, index in looks
        ]

    def _hue(self, i: int, panel: Index) -> dict[str, Any]:
        look: dict[str, Any] = {"marker": "o", "markersize": self._size}
        if self._ordered:
            shade = 0.85 * i / max(1, len(self._hues) - 1)
            return look | {"color": colormaps["viridis"](shade)}
        name = measure_at(self._ds, panel | self._hues[i])
        colour = self._palette[i % len(self._palette)]
        if self._layout.hue == ["measure"]:
            colour = self._measure_colours[i]
        elif name is not None and not self._layout.hue:
            colour = measure_colour(str(name), self._palette)
        dash = DASHES[i % len(DASHES)]
        return look | {"color": colour, "marker": MARKERS[i % len(MARKERS)], "linestyle": dash}

    def _style(self, j: int) -> dict[str, Any]:
        if not self._layout.style:
            return {}
        look: dict[str, Any] = {"linestyle": DASHES[j % len(DASHES)]}
        if not self._layout.hue:
            # A cross still shows where it lies on a dot.
            marker = ("o", "x", "+", *MARKERS[1:])[j % 13]
            look |= {"marker": marker, "markersize": self._size * (1.8 if j else 1)}
        return look


def reveal_coinciding(ax: Axes, lines: Sequence[Line2D]) -> bool:
    """Widen each curve that later ones would hide, so that it shows round them.

    Returns whether any curves coincide.
    """
    if len(lines) < 2:
        return False
    place = ax.yaxis.get_transform().transform
    with np.errstate(all="ignore"):
        low, high = place(np.array(ax.get_ylim()))
        heights = np.array([place(np.asarray(line.get_ydata(), float)) for line in lines])
    heights = heights.reshape(len(lines), -1) / abs(high - low)
    left, found = np.flatnonzero(np.isfinite(heights).any(axis=1)), False
    while len(left) > 1:
        apart = abs(heights[left] - heights[left[0]])
        same = (apart < _SAME_PLACE).any(axis=1) & ~(apart >= _SAME_PLACE).any(axis=1)
        same[0] = True
        group, left = left[same], left[~same]
        for depth, i in enumerate(group[-2::-1], 1):
            found, line = True, lines[i]
            extra = depth * min(_WIDER, _WIDEST / (len(group) - 1))
            line.set(lw=line.get_linewidth() + extra, ms=line.get_markersize() + 1.3 * extra)
            # Dashes grow with the width, into blobs.
            line.set_linestyle("-")
            if line.get_color() == lines[group[-1]].get_color():
                line.set_alpha(0.35)
    return found


def coinciding_key() -> Key:
    wide = Line2D([], [], color=ink(), alpha=0.35, linewidth=2 * _WIDER)
    return (wide, Line2D([], [], color=ink())), "curves that coincide"  # type: ignore[return-value]
