"""The power of N by which the mean and the spread of each measure change."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import xarray as xr

from partsim_dask.analysis.explorer.views import by_interest
from partsim_dask.analysis.stats import wording
from partsim_dask.analysis.stats.results import labels
from partsim_dask.analysis.stats.scaling import scaling
from partsim_dask.reporting.sections.material import Material, select
from partsim_dask.reporting.sections.phrases import listed, measure_labels
from partsim_dask.reporting.sections.section import Chart, Rank, Section, TextTable

_DIM = "n_elements"
_FEWEST_POINTS = 3
_MOST_EXPERIMENTS = 4


class Law(NamedTuple):
    """A power law, and the N from which it holds if it does not hold over the whole range."""

    exponent: float
    low: float
    high: float
    start: float | None

    @property
    def reach(self) -> str:
        return "" if self.start is None else f" from N = {wording.label(self.start)} on"

    @property
    def quoted(self) -> str:
        exponent, low, high = (_signed(value, 3) for value in self[:3])
        interval = f" [{low}, {high}]" if np.isfinite(self.low) else ""
        return f"{exponent}{interval}{self.reach}"


def section(material: Material) -> Section | None:
    findings: list[str] = []
    content: list[str | TextTable | Chart] = []
    shares = [s for s in material.shares if s.stats.sizes.get(_DIM, 0) >= _FEWEST_POINTS]
    for share in shares[:_MOST_EXPERIMENTS]:
        held = share.held(_DIM)
        ds = select(material.results, share.at | held)
        ds = ds.squeeze([dim for dim in ds.dims if dim not in (_DIM, "replicate", "measure")])
        names, means, spreads = measure_labels(ds), _laws(ds, "mean"), _laws(ds, "std")
        clauses = [*_clauses("mean", names, means), *_clauses("SD", names, spreads)]
        if not clauses:
            continue
        findings.append(f"In {share.where(held)}, the {'. The '.join(clauses)}.")
        content.append(findings[-1])
        if any(spreads) and len(findings) == 1:
            chosen = [labels(ds, "measure")[i] for i in by_interest(ds) if spreads[i]][:4]
            view = share.view(chosen, _DIM, statistic="std", yscale="log")
            title = f"{share.name}: the SD against N".removeprefix(": ")
            content.append(
                Chart(title, "On logarithmic axes, a power law is a straight line.", view)
            )
        rows = [
            [name, *(law.quoted if law else "no power law" for law in laws)]
            for name, *laws in zip(names, means, spreads, strict=True)
        ]
        columns = ["measure", "of the mean", "of the SD"]
        content.append(TextTable(f"Exponents of N in {share.where(held)}", columns, rows))
    if not findings:
        return None
    method = (
        "An exponent of −1 means that ten times the elements give a tenth of the statistic. It is "
        "the slope on logarithmic axes, with a 95% interval in brackets. Where the points bend "
        "away from a line, the upper half of the range is tried. No law is given if that bends "
        "too, or if the points change sign or are lost in noise or in rounding."
    )
    rank = Rank.MAIN if shares[0].dims[0] == _DIM else Rank.ASIDE
    return Section("scaling", "How the scores scale with N", rank, findings, method, content)


def _laws(ds: xr.Dataset, statistic: str) -> list[Law | None]:
    """For each measure, the law over all N, or else over the larger half of them, or else None."""
    ds = ds.sortby(_DIM)
    sizes = labels(ds, _DIM)
    found: list[Law | None] = [None] * ds.sizes["measure"]
    for first in (0, len(sizes) // 2):
        # Over a short stretch, almost any curve is straight.
        if first and (len(sizes) - first <= _FEWEST_POINTS or sizes[-1] < 100 * sizes[first]):
            break
        laws = scaling(ds.isel({_DIM: slice(first, None)}), statistic, _DIM, warn=False)
        for i in np.flatnonzero(laws["fits"] & (laws["points"] >= _FEWEST_POINTS)):
            power, low, high = (float(laws[n].values[i]) for n in ("exponent", "ci_low", "ci_high"))
            found[i] = found[i] or Law(power, low, high, sizes[first] if first else None)
    return found


def _clauses(statistic: str, names: list[str], laws: list[Law | None]) -> list[str]:
    """The measures whose statistic changes with N, grouped by the rounded exponent."""
    groups = defaultdict(list)
    for name, law in zip(names, laws, strict=True):
        if law and round(law.exponent, 1) and not law.low <= 0 <= law.high:
            groups[_signed(law.exponent, 1), law.reach].append(name)
    parts = [
        f"{power} for {listed(group, 3)}{f' ({reach.strip()})' if reach else ''}"
        for (power, reach), group in groups.items()
    ]
    return [f"{statistic} goes as N to a power of about {'; '.join(parts)}"] if parts else []


def _signed(value: float, decimals: int) -> str:
    return f"{round(value, decimals) + 0.0:.{decimals}f}".replace("-", "−")
