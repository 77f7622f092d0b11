"""Whether the measures put the same pairs of partitions in the same order."""

from typing import Any

import numpy as np
import xarray as xr

from partsim_dask.analysis.explorer.document import plotly_text
from partsim_dask.analysis.plots.layout import measure_title
from partsim_dask.analysis.plots.style import PALETTE
from partsim_dask.analysis.stats import wording
from partsim_dask.analysis.stats.agreement import agreement
from partsim_dask.analysis.stats.results import DONE, labels
from partsim_dask.analysis.stats.rounding import rounding_noise
from partsim_dask.analysis.stats.traits import traits
from partsim_dask.reporting.sections.material import ExperimentShare, Material, select
from partsim_dask.reporting.sections.phrases import measure_labels
from partsim_dask.reporting.sections.section import Chart, Rank, Section, TextTable

_FEWEST_REPLICATES = 20
# This many give tau to about ±0.07, and as many points as a scatter can show apart.
_MOST_REPLICATES = 400
_MOST_IN_MAP = 9


def section(material: Material) -> Section | None:
    return next(filter(None, (_within(material, share) for share in material.shares)), None)


def _within(material: Material, share: ExperimentShare) -> Section | None:
    held = share.held()
    stats = select(share.stats, held)
    varies = (stats["count"] >= _FEWEST_REPLICATES) & (stats["std"] > 0)
    ranking = (varies & ~rounding_noise(stats, "std")).values
    ranking = ranking & [traits(stats, name).known for name in labels(stats, "measure")]
    if ranking.sum() < 2:
        return None
    ds = select(material.results, share.at | held)
    ds = ds.squeeze([dim for dim in ds.dims if dim not in ("replicate", "measure")])
    ds = ds.isel(measure=ranking, replicate=slice(_MOST_REPLICATES)).compute()
    taus, names = agreement(ds).values, measure_labels(ds)
    pairs = np.where(np.tri(len(names), dtype=bool), np.nan, taus)
    if np.isnan(pairs).all():
        return None
    worst = [int(i) for i in np.unravel_index(np.nanargmin(pairs), pairs.shape)]
    first, second = (names[i] for i in worst)
    tau = f"Kendall's τ = {_two_places(np.nanmin(pairs))}"
    least = (
        f"{first} and {second} agree least ({tau})"
        if names[2:]
        else f"{first} and {second} have {tau}"
    )
    if np.nanmin(pairs) >= 0.995:
        nearly = "" if np.nanmin(pairs) > 1 - 1e-9 else "nearly "
        least = f"all the measures that vary give {nearly}the same order"
    finding = f"In ranking the replicates of {share.where(held)}, {least}."
    shown = _most_unlike(taus, worst)
    some = f", for {len(shown)} of the {len(names)} measures" if len(shown) < len(names) else ""
    short = [traits(ds, name).short for name in labels(ds, "measure")]
    shades = [[None if np.isnan(x) else float(x) for x in taus[i, shown]] for i in shown]
    rows = [[short[i], *map(_two_places, taus[i, shown])] for i in shown]
    heat_map = TextTable(f"Kendall's τ{some}", ["", *(short[i] for i in shown)], rows, shades)
    caption = "Each point is one replicate: one pair of partitions, scored by both."
    titles = [measure_title(ds, labels(ds, "measure")[i]) for i in worst]
    scatter = Chart(
        f"{titles[1]} against {titles[0]}", caption, plot=_scatter(ds.isel(measure=worst))
    )
    method = (
        "Kendall's τ is 1 if two measures put the replicates in the same order, 0 if their orders "
        "are unrelated and −1 if they are opposite. Distances are turned round first. It is taken "
        f"at one grid point, from up to {_MOST_REPLICATES} replicates, for the measures that vary."
    )
    heading = "Where the measures disagree"
    return Section("agreement", heading, Rank.ASIDE, [finding], method, [heat_map, scatter])


def _most_unlike(taus: np.ndarray, worst: list[int]) -> list[int]:
    """The measures for the heat map: the first ones, then each that is least like those chosen."""
    chosen = list(dict.fromkeys([*worst, 0, 1]))
    while len(chosen) < min(len(taus), _MOST_IN_MAP):
        likeness = np.nan_to_num(taus[chosen], nan=1).max(axis=0)
        likeness[chosen] = np.inf
        chosen.append(int(likeness.argmin()))
    return sorted(chosen)


def _two_places(tau: float) -> str:
    return "" if np.isnan(tau) else f"{round(tau, 2) + 0.0:.2f}".replace("-", "−")


def _scatter(pair: xr.Dataset) -> dict[str, Any]:
    values = pair["value"].where(pair["status"] == DONE).transpose("replicate", "measure").values
    kept = np.isfinite(values).all(axis=1)
    names = [plotly_text(traits(pair, name).short) for name in labels(pair, "measure")]
    texts = [
        f"replicate {plotly_text(wording.label(replicate))}<br>{names[0]}: {x}<br>{names[1]}: {y}"
        for replicate, (x, y), finite in zip(labels(pair, "replicate"), values, kept, strict=True)
        if finite
    ]
    x, y = values[kept].T.tolist()
    marker = {"color": PALETTE[0], "size": 6, "opacity": 0.6}
    trace = {"x": x, "y": y, "mode": "markers", "marker": marker, "hoverinfo": "text"}
    layout = {
        f"{axis}axis": {"title": {"text": name}} for axis, name in zip("xy", names, strict=True)
    }
    return {"traces": [trace | {"hovertext": texts}], "layout": layout}
