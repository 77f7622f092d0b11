"""Selection bias: which of several unrelated candidates a measure prefers by chance."""

from collections import defaultdict

import numpy as np
import xarray as xr
from scipy.special import betaincinv

from partsim_dask.analysis.explorer.sources import Source
from partsim_dask.analysis.explorer.views import View
from partsim_dask.analysis.stats import derived, wording
from partsim_dask.analysis.stats.pairing import is_paired
from partsim_dask.analysis.stats.results import labels
from partsim_dask.analysis.stats.summary import summarise
from partsim_dask.analysis.stats.traits import traits
from partsim_dask.reporting.sections.material import (
    CERTAINTY,
    ExperimentShare,
    Material,
    select,
    shares_of,
    varied_choice,
)
from partsim_dask.reporting.sections.phrases import at, listed, measure_labels, percent
from partsim_dask.reporting.sections.section import Chart, Rank, Section, TextTable

_MOST_MEASURES = 9
_MOST_CANDIDATES = 12
# The page opens with a few findings only, so further sentences share one.
_MOST_APART = 2


def section(material: Material) -> Section | None:
    share = material.share_of("random")
    if share is None:
        return None
    ds = select(material.results, share.at)
    ds = ds.isel(measure=[traits(ds, name).known for name in labels(ds, "measure")])
    # The settings of the second partition end in _b, and leave the reference as it is.
    dims = [dim for dim in share.dims if dim.endswith("_b") and is_paired(ds, dim)]
    if not dims or not ds.sizes["measure"]:
        return None
    dim = "n_clusters_b" if "n_clusters_b" in dims else dims[0]
    stats = summarise(derived.wins(ds, dim), lazy=False)
    if not stats["count"].any():
        return None
    stats["guide_mean"] = derived.fair_share(stats["mean"], dim)
    (wins,) = shares_of(stats)
    held = wins.held(dim)
    findings, groups = _findings(wins, dim, held)
    chosen = [labels(ds, "measure")[i] for i in varied_choice(groups, _MOST_MEASURES)]
    view = View(chosen, dim, held, source="wins", apart=True, guide=True, yscale="linear")
    chart = Chart("Selection bias", "How often each candidate scores best by chance.", view)
    method = (
        "In each replicate, one reference partition meets several candidates that are all "
        "unrelated to it, and the candidate with the best score wins. Ties share the win. A fair "
        "measure gives every candidate the same share of wins. A measure favours a candidate if "
        f"the {CERTAINTY:.1%} interval of its share lies above that fair share."
    )
    source = Source("wins", "Selection bias", stats, "share of wins", "fair share")
    content: list[Chart | TextTable] = [chart, _table(wins, dim, held)]
    asked = dim == "n_clusters_b" and share is material.shares[0]
    rank = Rank.QUESTION if asked else Rank.MAIN
    return Section("selection", "Selection bias", rank, findings, method, content, [source])


def _along(wins: ExperimentShare, dim: str, held: dict) -> xr.Dataset:
    stats = select(wins.stats, held)
    return stats.isel({dim: (stats["count"] > 0).any("measure").values}).transpose(dim, "measure")


def _findings(wins: ExperimentShare, dim: str, held: dict) -> tuple[list[str], list[list[int]]]:
    """The sentences, and the positions of the measures grouped by what they favour."""
    stats = _along(wins, dim, held)
    names, candidates = measure_labels(stats), labels(stats, dim)
    shares = stats["mean"].fillna(-1).values
    # Clopper and Pearson's lower limit, which stays honest where one candidate always wins.
    won = stats["mean"] * stats["count"]
    lowest = betaincinv(won, stats["count"] - won + 1, (1 - CERTAINTY) / 2)
    favoured = (lowest > stats["guide_mean"]).values
    tops = shares.max(axis=0)
    groups: dict[int | None, list[int]] = defaultdict(list)
    for i in np.argsort(-tops, kind="stable")[: (tops >= 0).sum()]:
        top = int(shares[:, i].argmax())
        groups[top if favoured[top, i] else None].append(int(i))
    sentences: list[str] = []
    for best, group in groups.items():
        verb = "favour" if group[1:] else "favours"
        if best is None:
            sentences.append(f"No favourite is clear for {listed(names[i] for i in group)}.")
        else:
            texts = [f"{names[i]} ({percent(tops[i])})" for i in group]
            quoted = listed(texts, 4).replace("%)", "% of wins)", 0 if sentences else 1)
            sentences.append(f"{quoted} {verb} {at(dim, candidates[best])}.")
    found = [
        f"In {wins.where(held)}, {len(candidates)} unrelated candidates differ in "
        f"{wording.symbol(dim)}. A fair measure would pick each in "
        f"{percent(1 / len(candidates))} of replicates.",
        *sentences[:_MOST_APART],
        *filter(None, [" ".join(sentences[_MOST_APART:])]),
    ]
    if len(groups.keys() - {None}) and (tops >= 0).sum() > 1:
        fairest = int(np.where(tops >= 0, tops, np.inf).argmin())
        found.append(
            f"Nearest to fair is {names[fairest]}, which gives no candidate more than "
            f"{percent(tops[fairest])} of wins."
        )
    return found, list(groups.values())


def _table(wins: ExperimentShare, dim: str, held: dict) -> TextTable:
    stats = _along(wins, dim, held)
    fair = percent(1 / stats.sizes[dim])
    stats = stats.isel({dim: slice(None, None, -(-stats.sizes[dim] // _MOST_CANDIDATES))})
    columns = [at(dim, value) for value in labels(stats, dim)]
    shares = zip(measure_labels(stats), stats["mean"].values.T, strict=True)
    rows = [[name, *map(percent, row)] for name, row in shares]
    rows.append(["a fair share", *[fair] * len(columns)])
    return TextTable(f"Shares of wins in {wins.where(held)}", ["measure", *columns], rows)
