"""How many replicates a sweep with a target precision needed, and where it missed the target."""

import numpy as np

from partsim_dask.analysis.explorer.views import View
from partsim_dask.analysis.stats import wording
from partsim_dask.analysis.stats.results import labels
from partsim_dask.analysis.stats.traits import traits
from partsim_dask.reporting.sections.material import Material, point_at
from partsim_dask.reporting.sections.section import Chart, Rank, Section, TextTable

_MOST_MISSES = 50


def section(material: Material) -> Section | None:
    stats, target = material.stats, material.stats.attrs.get("precision")
    if not target:
        return None
    aims = [wording.number(target["sem"])] if target.get("sem") else []
    aims += [f"{100 * target['relative_sem']:g}% of the mean"] if target.get("relative_sem") else []
    counts = stats["count"].where(material.distinct)
    span = " to ".join(dict.fromkeys(f"{int(end):,}" for end in (counts.min(), counts.max())))
    missed = stats["precision_missed"] & material.distinct
    aim = " or ".join(aims)
    finding = f"Aiming at a standard error of {aim}, the grid points took {span} replicates."
    content: list[str | TextTable | Chart] = []
    if missed.any():
        finding += (
            f" {int(missed.sum()):,} of {int(material.distinct.sum()):,} means still miss that "
            f"target at the limit of {target['max']:,}."
        )
        rows = []
        for position in np.flatnonzero(missed.values)[:_MOST_MISSES]:
            point = point_at(missed, position)
            measure = traits(stats, point.pop("measure")).label
            rows.append(
                [
                    measure,
                    wording.setting(point),
                    wording.number(stats["sem"].values.flat[position]),
                ]
            )
        caption = f"The {'first ' if len(rows) < missed.sum() else ''}means that miss the target"
        content.append(TextTable(caption, ["measure", "grid point", "standard error"], rows))
    share = material.shares[0]
    if share.dims:
        view = View(labels(stats, "measure")[:1], share.dims[0], share.at, "count")
        content.append(Chart("Replicates used", "All the measures have the same number.", view))
    method = (
        "Each grid point got replicates until the standard error of every measure met the target. "
        "In the explorer, the means that miss it are flagged “precision missed”."
    )
    return Section("precision", "How precise the means are", Rank.MAIN, [finding], method, content)
