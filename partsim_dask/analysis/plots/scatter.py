"""One measure against another, with a point for each table."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from partsim_dask.analysis.plots.layout import PlotLayout, along
from partsim_dask.analysis.plots.panels import Frame, Panels, mark_empty
from partsim_dask.analysis.plots.scales import Scale
from partsim_dask.analysis.plots.series import Series
from partsim_dask.analysis.stats.results import DONE, labels
from partsim_dask.analysis.stats.traits import traits
from partsim_dask.errors import InputError

MAX_POINTS = 4_000_000
# With more points in a figure, a PDF holds them as an image and stays small.
_MOST_VECTOR_POINTS = 20_000


def draw_scatter(ds: xr.Dataset, layout: PlotLayout, frame: Frame, marks: dict[str, Any]) -> Figure:
    """`ds` holds two measures, the one for x first."""
    points = ds["value"].size // 2
    if points > MAX_POINTS:
        raise InputError(
            f"this scatter would have {points:,} points, and the limit is {MAX_POINTS:,}; "
            "narrow it with .sel() or .isel(replicate=slice(1000))"
        )
    values = ds["value"].where(ds["status"] == DONE).compute()
    xs, ys = (values.isel(measure=i) for i in range(2))
    measures = [traits(ds, name) for name in labels(ds, "measure")]
    # No panel belongs to one measure, so none takes a measure's title or colour.
    rest = ds.isel(measure=0, drop=True)
    dots = {"linestyle": "", "markeredgewidth": 0} | marks
    series, panels = Series(rest, layout, dots), Panels(rest, layout, frame)
    for ax, panel in panels:
        for which, measure in zip("xy", measures, strict=True):
            label = measure.label if len(measure.label) <= 24 else measure.short
            label += f" ({measure.unit})" if measure.unit else ""
            panels.value_axis(ax, which, Scale(getattr(frame, f"{which}scale") or "linear"), label)
        shown = 0
        for index, look in series.within(panel):
            x, y = along(xs, index), along(ys, index)
            both = ~np.isnan(x) & ~np.isnan(y)
            alpha = float(np.clip(20 / np.sqrt(1 + both.sum()), 0.15, 0.8))
            look = {"alpha": alpha, "rasterized": points > _MOST_VECTOR_POINTS, **look}
            ax.plot(x[both], y[both], **look)
            shown += both.sum()
        if not shown:
            mark_empty(ax)
    return panels.finish(series.keys())
