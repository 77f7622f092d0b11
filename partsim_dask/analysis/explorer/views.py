"""A view: what a chart and its table show of a source. `web/view.js` reads the same text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

import xarray as xr

from partsim_dask.analysis.plots.layout import varying
from partsim_dask.analysis.stats.parameters import ignores
from partsim_dask.analysis.stats.results import is_numeric, labels
from partsim_dask.analysis.stats.traits import traits
from partsim_dask.text import printable

SCORES = "scores"
_FIRST_MEASURES = 4


@dataclass(frozen=True)
class View:
    """A dimension that is neither `x` nor held by `at` gets a curve for each of its values."""

    measures: Sequence[str]
    x: str
    at: Mapping[str, Any] = field(default_factory=dict)
    statistic: str = "mean"
    source: str = SCORES
    # Whether each measure has a panel to itself.
    apart: bool = False
    interval: str = "ci"
    yscale: str = "auto"
    # Whether the source's guide is drawn.
    guide: bool = False

    @property
    def query(self) -> str:
        """The view as it stands after the # of the page's address."""
        pairs = [
            ("source", self.source),
            *(("measure", key_of(name)) for name in self.measures),
            ("statistic", self.statistic),
            ("x", key_of(self.x)),
            *((f"at.{key_of(dim)}", key_of(value)) for dim, value in self.at.items()),
            ("interval", self.interval),
            ("yscale", self.yscale),
            *((name, "on") for name in ("apart", "guide") if getattr(self, name)),
        ]
        return urlencode(pairs)


def key_of(value: object) -> str:
    """A label as an address names it. It is never empty, since the empty text means "all"."""
    text = str(value).lower() if isinstance(value, bool) else printable(value)
    return text.replace("\n", "\\n") or '""'


def first_view(
    stats: xr.Dataset, x: str | None = None, at: Mapping[str, Any] | None = None
) -> View:
    """The first few measures along the longest dimension, where the results are fullest."""
    at = dict(at or {})
    if x != "experiment" and stats.sizes.get("experiment", 0) > 1:
        axis = [x] if x else [dim for dim in varying(stats) if dim not in at][:1]
        at = fullest(stats, ["experiment"], axis) | at
    part = stats.isel({dim: labels(stats, dim).index(value) for dim, value in at.items()})
    dims = [dim for dim in varying(part) if dim != "measure"]
    x = x or next((dim for dim in dims if not ignores(part, dim).all()), "measure")
    at |= fullest(part, [dim for dim in dims if dim != x], [x])
    measures = labels(stats, "measure")
    return View(
        measures if x == "measure" else [measures[i] for i in by_interest(stats)[:_FIRST_MEASURES]],
        x,
        at,
    )


def by_interest(stats: xr.Dataset) -> list[int]:
    """The measures' positions, ending with the distance forms of others, which only mirror them."""
    names = labels(stats, "measure")
    forms = {traits(stats, name).distance_form for name in names}
    return sorted(range(len(names)), key=lambda i: names[i] in forms)


def fullest(stats: xr.Dataset, dims: Sequence[str], free: Sequence[str] = ()) -> dict[str, Any]:
    """A value for each of `dims`: where most rows have values, and near the middle of numbers.

    Rows that ignore one of the `free` dimensions count for little, since they are flat along it.
    """
    filled, point = (stats["count"] > 0).astype(int), {}
    for dim in free:
        filled = filled * xr.where(ignores(stats, dim), 1, 1000)
    for dim in dims:
        totals = filled.sum([other for other in filled.dims if other != dim]).values
        middle = (len(totals) - 1) / 2 if is_numeric(stats, dim) else 0
        best = max(range(len(totals)), key=lambda i: (totals[i], -abs(i - middle)))
        point[dim], filled = labels(stats, dim)[best], filled.isel({dim: best})
    return point
