"""The simulation beside the means that are known exactly."""

import itertools

import xarray as xr

from partsim_dask.analysis.explorer.views import by_interest
from partsim_dask.analysis.stats import wording
from partsim_dask.analysis.stats.results import labels
from partsim_dask.reporting.sections.material import Material
from partsim_dask.reporting.sections.phrases import listed, measure_labels
from partsim_dask.reporting.sections.section import Chart, Rank, Section


def _by_measure(marked: xr.DataArray) -> list[bool]:
    """For each measure, whether any of its rows is marked."""
    return marked.any([dim for dim in marked.dims if dim != "measure"]).values.tolist()


def section(material: Material) -> Section | None:
    stats = material.stats
    if "guide_mean" not in stats:
        return None
    exact = stats["guide_mean"]
    compared = (
        material.distinct & exact.notnull() & (stats["sem"] > 0) & ~stats["spread_unresolved"]
    )
    if not compared.any():
        return None
    inside = compared & (stats["ci_low"] <= exact) & (exact <= stats["ci_high"])
    known = _by_measure(compared)
    finding = (
        f"The exact mean is known for {listed(itertools.compress(measure_labels(stats), known))}, "
        f"and lies in the simulation's 95% interval in {int(inside.sum()):,} of "
        f"{int(compared.sum()):,} cases."
    )
    charts: list[Chart] = []
    for share in material.shares:
        own = _by_measure(share.stats["guide_mean"].notnull())
        if share.dims and any(own) and not charts:
            measures = [labels(stats, "measure")[i] for i in by_interest(stats) if own[i]][:3]
            title = (
                f"{share.name}: simulated and exact means against {wording.symbol(share.dims[0])}"
            )
            view = share.view(measures, share.dims[0], guide=True)
            charts.append(Chart(title.removeprefix(": "), "", view))
    method = (
        "For some measures, the mean under the random model follows from a formula. A sound "
        "simulation holds it in about 95% of its intervals. Measures of one grid point share "
        "their tables, so they tend to miss together, and very lopsided scores miss more often."
    )
    return Section("theory", "Theory beside simulation", Rank.ASIDE, [finding], method, charts)
