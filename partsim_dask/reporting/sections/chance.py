"""What unrelated partitions score."""

import numpy as np

from partsim_dask.analysis.stats import wording
from partsim_dask.analysis.stats.parameters import setting
from partsim_dask.analysis.stats.results import labels
from partsim_dask.analysis.stats.traits import traits
from partsim_dask.reporting.sections.material import Material, about_zero, margin_of, point_at
from partsim_dask.reporting.sections.phrases import listed, score
from partsim_dask.reporting.sections.section import Rank, Section, TextTable

_NEAR = 0.01


def section(material: Material) -> Section | None:
    share = material.share_of("random")
    if share is None or not share.dims:
        return None
    stats = share.stats
    means = stats["mean"].where(np.isfinite(stats["mean"]))
    n, k = setting(stats, "n_elements"), setting(stats, "n_clusters")
    everywhere = "at every grid point"
    if n is not None and k is not None and not (room := (k > 1) & (k < n)).all():
        means, everywhere = means.where(room), "wherever 1 < k < N"
    # A mean counts against a measure only if it is clearly beyond the mark.
    beyond, zeros = abs(means) - margin_of(stats) > _NEAR, about_zero(stats)
    rows, corrected, inflated = [], [], []
    for i, name in enumerate(labels(stats, "measure")):
        own, measure = means.isel(measure=i), traits(stats, name)
        if own.isnull().all():
            continue
        ends = [int(end(own.values)) for end in (np.nanargmin, np.nanargmax)]
        values = own.values.flat[ends]
        zero = zeros.isel(measure=i).transpose(*own.dims).values.flat[ends]
        texts = ["about 0" if z else score(x) for x, z in zip(values, zero, strict=True)]
        places = [wording.setting(point_at(own, end)) for end in ends]
        # Where the noise round 0 happens to be largest says nothing.
        entries = (t if z else f"{t} at {p}" for t, p, z in zip(texts, places, zero, strict=True))
        rows.append([measure.label, *entries])
        if measure.direction != "similarity" or not measure.known:
            continue
        if abs(values).max() <= _NEAR:
            corrected.append(measure.label)
        elif beyond.isel(measure=i).any() and values[1] > _NEAR:
            inflated.append(
                (values[1] / (measure.best or np.inf), f"{texts[1]} for {measure.label}")
            )
    clauses = []
    if corrected:
        clauses.append(f"stays within {_NEAR} of 0 {everywhere} for {listed(corrected)}")
    if inflated:
        quoted = [text for _, text in sorted(inflated, reverse=True)]
        if quoted[4:]:
            quoted[3:] = [f"over {_NEAR} for {len(quoted) - 3} more"]
        clauses.append(f"reaches {listed(quoted)}")
    if not clauses:
        return None
    method = (
        "The experiment random draws the two partitions independently, so any likeness between "
        "them is chance. A similarity that stays near 0 is corrected for that chance. Grid points "
        "with one cluster, or with as many clusters as elements, are left out."
    )
    finding = f"For unrelated partitions, the mean {', but '.join(clauses)}."
    table = TextTable("The means of unrelated partitions", ["measure", "lowest", "highest"], rows)
    return Section("chance", "What chance alone scores", Rank.MAIN, [finding], method, [table])
