"""How far the scores of the replicates are from a normal law."""

from typing import Any

import numpy as np
import xarray as xr

from partsim_dask.analysis.plots.style import PALETTE
from partsim_dask.analysis.stats import wording
from partsim_dask.analysis.stats.parameters import ignores
from partsim_dask.analysis.stats.results import DONE, labels
from partsim_dask.analysis.stats.rounding import rounding_noise
from partsim_dask.analysis.stats.traits import traits
from partsim_dask.reporting.sections.material import Material, point_at, select
from partsim_dask.reporting.sections.phrases import at, measure_labels
from partsim_dask.reporting.sections.section import Chart, Rank, Section, TextTable

FEWEST_REPLICATES = 200
# Means and SDs are settled long before this, so a sweep that runs so many is after the shape.
_MANY_REPLICATES = 10_000
_SKEWNESS, _KURTOSIS = 0.5, 1.0
_MOST_BINS = 40


def section(material: Material) -> Section | None:
    stats = material.stats
    judged = material.distinct & (stats["count"] >= FEWEST_REPLICATES)
    judged = judged & np.isfinite(stats["kurtosis"]) & ~rounding_noise(stats, "kurtosis")
    if not judged.any():
        return None
    departure = (
        (abs(stats["skewness"]) / _SKEWNESS)
        .clip(min=abs(stats["kurtosis"]) / _KURTOSIS)
        .where(judged)
    )
    worst = point_at(departure, int(np.nanargmax(departure.values)))
    row, near = select(stats, worst), departure < 1
    subject = f"{traits(stats, worst['measure']).label}{_place(stats, worst)}"
    finding = (
        f"The scores are close to normal in {int(near.sum()):,} of the {int(judged.sum()):,} "
        f"combinations of measure and grid point that have a spread. Farthest from normal is "
        f"{subject}, with a skewness of {wording.number(float(row['skewness']))} and an excess "
        f"kurtosis of {wording.number(float(row['kurtosis']))}."
    )
    leads = stats["count"].where(judged).min() >= _MANY_REPLICATES and not stats.attrs.get(
        "precision"
    )
    content: list[str | TextTable | Chart] = []
    for share in material.shares[:2] if leads else ():
        for statistic in ("skewness", "kurtosis") if share.dims else ():
            view = share.view(labels(stats, "measure")[:4], share.dims[0], statistic=statistic)
            title = f"{share.name}: {statistic} against {wording.symbol(share.dims[0])}"
            content.append(Chart(title.removeprefix(": "), "A normal law has 0.", view))
    caption = f"The replicates of {subject}. The line is the normal law with their mean and SD."
    histogram = _histogram(select(material.results, worst))
    content += [
        Chart("The least normal scores", caption, plot=histogram),
        _table(stats, judged, near),
    ]
    method = (
        "Skewness measures how lopsided the scores of the replicates are, and excess kurtosis how "
        f"heavy their tails are. Both are 0 for a normal law. “Close” means a skewness within "
        f"±{_SKEWNESS:g} and an excess kurtosis within ±{_KURTOSIS:g}, from at least "
        f"{FEWEST_REPLICATES} replicates."
    )
    findings = [finding, *(_where_normal(material, judged, near) if leads else ())]
    rank = Rank.QUESTION if leads else Rank.ASIDE
    return Section("shape", "How far the scores are from normal", rank, findings, method, content)


def _where_normal(material: Material, judged: xr.DataArray, near: xr.DataArray) -> list[str]:
    """A sentence on the values of the longest dimension at which scores are most often normal."""
    if not (dims := material.shares[0].dims):
        return []
    others = [other for other in judged.dims if other != dims[0]]
    close, total = (marks.sum(others).values for marks in (near, judged))
    shares = np.where(total, close / np.maximum(total, 1), np.nan)
    if np.nanmin(shares) == np.nanmax(shares):
        return []
    least, most = (
        f"{close[i]:,} of {total[i]:,} at {at(dims[0], labels(judged, dims[0])[i])}"
        for i in (np.nanargmin(shares), np.nanargmax(shares))
    )
    return [f"The number that are close to normal ranges from {least} to {most}."]


def _place(stats: xr.Dataset, point: dict[str, Any]) -> str:
    row = select(stats, point)
    dims = [d for d in point if d != "measure" and stats.sizes[d] > 1 and not ignores(row, d)]
    varied = {dim: point[dim] for dim in dims}
    return f" ({wording.setting(varied)})" if varied else ""


def _histogram(replicates: xr.Dataset) -> dict[str, Any]:
    values = replicates["value"].where(replicates["status"] == DONE).values
    values = values[np.isfinite(values)]
    # In SDs from the mean, since scores that crowd against 1 differ only in their last digits.
    shifted = values - np.median(values)
    standard = (shifted - shifted.mean()) / shifted.std(ddof=1)
    counts, edges = np.histogram(standard, min(_MOST_BINS, round(len(values) ** 0.5)))
    x = np.linspace(min(edges[0], -3), max(edges[-1], 3), 200)
    normal = len(values) * (edges[1] - edges[0]) * np.exp(-(x**2) / 2) / np.sqrt(2 * np.pi)
    bars = {"type": "bar", "x": ((edges[:-1] + edges[1:]) / 2).tolist(), "y": counts.tolist()}
    line = {"x": x.round(4).tolist(), "y": normal.round(4).tolist(), "hoverinfo": "skip"}
    yaxis: dict[str, Any] = {"title": {"text": "replicates"}}
    if counts.max() > 0.75 * len(values):
        # Beside one bar that holds nearly all the replicates, the tail would not be seen.
        reach = [-0.5, float(np.log10(2 * counts.max()))]
        yaxis = {"title": {"text": "replicates, log scale"}, "type": "log", "range": reach}
        yaxis["dtick"] = 1
    return {
        "traces": [
            bars
            | {"marker": {"color": PALETTE[0]}, "hovertemplate": "%{y} replicates<extra></extra>"},
            line | {"mode": "lines", "line": {"color": "#444", "width": 1.5}},
        ],
        "layout": {
            "xaxis": {"title": {"text": "score, in SDs from the mean"}},
            "yaxis": yaxis,
        },
    }


def _table(stats: xr.Dataset, judged: xr.DataArray, near: xr.DataArray) -> TextTable:
    rows = []
    for i, label in enumerate(measure_labels(stats)):
        kept = judged.values[..., i]
        if kept.any():
            shapes = (stats[name].values[..., i][kept] for name in ("skewness", "kurtosis"))
            spans = (f"{wording.number(x.min())} to {wording.number(x.max())}" for x in shapes)
            rows.append([label, f"{near.values[..., i].sum():,} of {kept.sum():,}", *spans])
    columns = ["measure", "close to normal", "skewness", "excess kurtosis"]
    return TextTable("The shape of each measure's scores, over all grid points", columns, rows)
