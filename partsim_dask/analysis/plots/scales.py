"""Choosing an axis's scale from the values that it shows."""

import math
from typing import NamedTuple

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from partsim_dask.analysis.plots.layout import Index, spaced_by_ratios

# A scale that is logarithmic in the distance from 1, for similarities that close in on it.
GAP = "gap"
# Anything closer to 1 is rounding, and is drawn at this distance.
SMALLEST_GAP = 1e-15
# Asks for a logarithmic scale in each panel whose values are positive and not all alike.
LOG_IF_POSSIBLE = "log if possible"
_WIDE = 1000


def _to_nines(y: np.ndarray) -> np.ndarray:
    return -np.log10(np.maximum(1 - y, SMALLEST_GAP))


def _from_nines(nines: np.ndarray) -> np.ndarray:
    return 1 - 10.0**-nines


GAP_FUNCTIONS = (_to_nines, _from_nines)


class Scale(NamedTuple):
    name: str = "linear"
    # For "symlog": how far from zero the scale is linear, and how many decades lie beyond that.
    threshold: float = 1.0
    decades: float = 1.0


def statistic_scale(
    stats: xr.Dataset, statistic: str, noise: xr.Variable, panel: Index, asked: str | None = None
) -> Scale:
    """The scale for one panel. Rounding errors count as zero, so that no scale magnifies them."""
    values = stats.variables[statistic].isel(panel).values.astype(float)
    rounded = noise.isel(panel).values & np.isfinite(values)
    if asked == LOG_IF_POSSIBLE:
        drawn = np.where(rounded, 0, values)[np.isfinite(values)]
        asked = "log" if drawn.size and 0 < 3 * drawn.min() < drawn.max() else None
    varies = stats.variables["std"].isel(panel).values > 0
    near_zero = stats.variables["cv_unreliable"].isel(panel).values & varies
    if statistic in ("mean", "median") and near_zero.sum() > varies.sum() / 2:
        # Most of these means are sampling noise round zero, which has no order of magnitude.
        asked = asked or "linear"
    return value_scale(np.where(rounded, 0, values), statistic, asked)


def value_scale(values: np.ndarray, statistic: str, asked: str | None = None) -> Scale:
    """A logarithmic scale where a linear one would flatten most of the values."""
    values = values[np.isfinite(values)]
    sizes = abs(values[values != 0])
    if not sizes.size:
        return Scale(asked or "linear")
    if asked:
        return _scale_from(asked, sizes.min(), sizes.max())
    low, high, gaps = values.min(), values.max(), 1 - values[values < 1 - SMALLEST_GAP]
    near_one = high <= 1 and (low > 0.5 or np.quantile(values, 0.05) > 0.9)
    # An exact 1 lies infinitely far out on that scale, unless the others lead up to it.
    near_one &= len(gaps) == len(values) or gaps.min(initial=1) < 1e-13
    if near_one and gaps.size and gaps.max() > _WIDE * gaps.min():
        return Scale(GAP)
    spread = statistic in ("std", "cv", "sem")
    if low > 0 and high > (10 if spread else _WIDE) * low and high > 3 * np.median(sizes):
        return Scale("log")
    if statistic in ("cv", "kurtosis") and low < 0 and sizes.max() > 30:
        return _scale_from("symlog", 1, sizes.max())
    wide = sizes.max() > 300 * np.median(sizes)
    return _scale_from("symlog", sizes.min(), sizes.max()) if wide else Scale()


def dimension_scale(places: np.ndarray, asked: str | None = None) -> Scale:
    """Logarithmic where that spreads the values more evenly, as in the explorer."""
    positive = places[places > 0]
    if len(positive) < 2:
        return Scale(asked or "linear")
    span = positive.max() / positive.min()
    wide = spaced_by_ratios(np.sort(positive)) if positive[2:].size else span >= 8
    # A zero takes a decade of the axis for itself, so the other values must fill more than one.
    wide &= places.min() > 0 or span >= 30
    own = "linear" if places.min() < 0 or not wide else "log" if places.min() > 0 else "symlog"
    return _scale_from(asked or own, positive.min(), positive.max())


def is_even(places: np.ndarray, ratio: float) -> bool:
    steps = np.diff(np.sort(places))
    return bool(steps.max() < ratio * steps.min())


def _scale_from(name: str, smallest: float, largest: float) -> Scale:
    threshold = 10.0 ** math.floor(math.log10(max(smallest, 1e-30 * largest)))
    return Scale(name, threshold, math.log10(largest / threshold))


def set_scale(ax: Axes, which: str, scale: Scale) -> None:
    setter = getattr(ax, f"set_{which}scale")
    if scale.name == GAP:
        setter("function", functions=GAP_FUNCTIONS)
    elif scale.name == "symlog":
        # The linear part widens with the axis, so that the tick at zero keeps its room.
        setter("symlog", linthresh=scale.threshold, linscale=max(1, scale.decades / 4))
    elif scale.name != getattr(ax, f"get_{which}scale")():
        setter(scale.name)
