"""Ticks for each scale. Matplotlib places them, and they are written as plain text."""

import math
import re
from typing import Any

import numpy as np
from matplotlib import rc_context, ticker
from matplotlib.axis import Axis, YAxis

from partsim_dask.analysis.plots.scales import GAP, SMALLEST_GAP, Scale
from partsim_dask.analysis.plots.settings import preferred
from partsim_dask.analysis.stats import wording

_OFFSET = re.compile(r"(1e-?\d+)?([+-].*)?")


class OffsetTicks(ticker.ScalarFormatter):
    """Matplotlib's ticks for a linear axis, with every digit of the offset.

    A narrow axis gets short ticks and one note such as "×10⁻⁷ + 8.25". Matplotlib rounds that
    offset to ten digits, which would misstate a score within 1e-10 of 1.
    """

    def __init__(self, upright: bool) -> None:
        # An upright axis has room for ticks such as 0.99996, which are plainer than an offset.
        key: Any = "axes.formatter.offset_threshold"
        with rc_context({key: preferred(key, 6)} if upright else {}):
            super().__init__(usetex=False, useMathText=False)
        self.set_powerlimits((-3, 6))

    def format_data(self, value: float) -> str:
        return f"{value:.15g}"

    def get_offset(self) -> str:
        found = _OFFSET.fullmatch(super().get_offset().replace("−", "-"))
        assert found is not None
        factor, offset = found.groups()
        parts = [f"×{wording.scientific(float(factor), 1)}"] if factor else []
        if offset:
            size = abs(float(offset))
            digits = f"{size:.15g}" if 1e-4 <= size < 1e15 else wording.scientific(size, 15)
            parts.append(f"{'−' if float(offset) < 0 else '+'} {digits}")
        return " ".join(parts)


def set_ticks(axis: Axis, scale: Scale, most: int = 5, whole: bool = False) -> None:
    """Give an axis about `most` ticks. Its limits must be final, since the choice rests on them."""
    low, high = sorted(axis.get_view_interval())
    axis.set_minor_locator(ticker.NullLocator())
    if scale.name == "linear":
        axis.set_major_locator(ticker.MaxNLocator(most, steps=[1, 2, 2.5, 5, 10], integer=whole))
        axis.set_major_formatter(OffsetTicks(isinstance(axis, YAxis)))
    elif scale.name == GAP:
        gaps = max(1 - high, SMALLEST_GAP), 1 - low
        places = 1 - np.array(_decades(*gaps, most).tick_values(*gaps))
        axis.set_major_locator(ticker.FixedLocator(places[places < 1 - SMALLEST_GAP / 2].tolist()))
        axis.set_major_formatter(_near_one)
    elif scale.name in ("log", "symlog"):
        if scale.name == "log":
            axis.set_major_locator(_decades(low, high, most))
        else:
            signed = ticker.SymmetricalLogLocator(linthresh=scale.threshold, base=10)
            signed.set_params(numticks=most + 1)
            axis.set_major_locator(signed)
        smallest = low if scale.name == "log" else scale.threshold
        as_powers = smallest < 2e-4 or max(high, -low) > 9000
        axis.set_major_formatter(_power if as_powers else _plain)


def _decades(low: float, high: float, most: int) -> ticker.LogLocator:
    """Powers of ten, with ticks between them where the axis spans only one or two."""
    span = math.log10(high / low)
    between = (1, 2, 5) if span < 1.4 else (1, 3) if span < 2 else (1,)
    return ticker.LogLocator(subs=between, numticks=most + 1)


def _plain(value: float, position: float | None = None) -> str:
    return wording.number(value, 6)


def _power(value: float, position: float | None = None) -> str:
    return _plain(value) if value == 0 or 1 <= abs(value) < 100 else wording.scientific(value, 6)


def _near_one(value: float, position: float | None = None) -> str:
    return f"1 − {wording.number(1 - value, 1)}" if 1 - value < 9e-4 else wording.number(value, 4)
