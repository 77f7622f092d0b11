"""What every section starts from: the results, their statistics, and each experiment's share."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import stdtrit

from partsim_dask.analysis.explorer.sources import with_exact_values, with_measures
from partsim_dask.analysis.explorer.views import View, fullest
from partsim_dask.analysis.plots.layout import varying
from partsim_dask.analysis.stats import wording
from partsim_dask.analysis.stats.parameters import ignores
from partsim_dask.analysis.stats.results import CLUSTER_DIMENSIONS, labels
from partsim_dask.analysis.stats.rounding import RESOLUTION, rounding_noise
from partsim_dask.reporting.paper.claims import Claim, judge
from partsim_dask.reporting.paper.study import Study

# A report makes many comparisons, so each must pass a strict test before a sentence states it.
CERTAINTY = 0.999
# Two equal values by chance would give an interval of no width.
FEWEST_TO_TEST = 3
MOST_CURVES = 6


@dataclass(frozen=True)
class ExperimentShare:
    """One experiment's statistics, without the dimensions that it ignores."""

    name: str
    stats: xr.Dataset
    # The labels that select it from all the results.
    at: dict[str, Any]

    @cached_property
    def dims(self) -> list[str]:
        """The dimensions along which it varies, the one best suited to an axis first."""
        return [dim for dim in varying(self.stats) if dim != "measure"]

    def held(self, *free: str) -> dict[str, Any]:
        """A typical value for each dimension but the `free` ones."""
        return fullest(self.stats, [dim for dim in self.dims if dim not in free], free)

    def where(self, held: Mapping[str, Any]) -> str:
        """Such as "the experiment random (N = 100, k = 10)"."""
        sizes = ["n_elements", *CLUSTER_DIMENSIONS]
        sizes = [dim for dim in sizes if dim not in self.at and dim in self.stats.coords]
        single = {dim: self.stats[dim].item() for dim in sizes if not self.stats[dim].dims}
        point = {dim: (single | dict(held)).get(dim) for dim in [*sizes, *held]}
        setting = wording.setting({dim: v for dim, v in point.items() if v is not None})
        subject = f"the experiment {self.name}" if self.name else "these results"
        return f"{subject} ({setting})" if setting else subject

    def view(self, measures: Sequence[str], x: str, **options: Any) -> View:
        """A panel for each measure along `x`, with curves for as many other dimensions as fit."""
        free, curves = [x], 1
        for dim in self.dims:
            if dim != x and curves * self.stats.sizes[dim] <= MOST_CURVES:
                free.append(dim)
                curves *= self.stats.sizes[dim]
        return View(measures, x, self.at | self.held(*free), apart=True, **options)


@dataclass(frozen=True)
class Material:
    """Results with a measure and a replicate dimension, and their computed statistics."""

    results: xr.Dataset
    stats: xr.Dataset
    study: Study | None
    claims: Sequence[Claim]

    @cached_property
    def shares(self) -> list[ExperimentShare]:
        """One for each experiment that has values."""
        return shares_of(self.stats)

    def share_of(self, experiment: str) -> ExperimentShare | None:
        return next((share for share in self.shares if share.name == experiment), None)

    @cached_property
    def distinct(self) -> xr.DataArray:
        """The rows that have values and are no copies along a dimension that they ignore."""
        kept = self.stats["count"] > 0
        for dim in [str(dim) for dim in kept.dims if kept.sizes[dim] > 1]:
            kept = kept & ~(ignores(self.stats, dim) & (kept.cumsum(dim) > 1))
        return kept


def material_of(ds: xr.Dataset, stats: xr.Dataset, study: Study | None) -> Material:
    """Add the exact values and the verdicts to prepared results and their statistics."""
    stats = with_measures(with_exact_values(stats, ds))
    return Material(with_measures(ds), stats, study, judge(study) if study else [])


def shares_of(stats: xr.Dataset) -> list[ExperimentShare]:
    found = []
    for name in labels(stats, "experiment") or [""]:
        at = {"experiment": name} if "experiment" in stats.dims else {}
        own = select(stats, at)
        dims = [str(dim) for dim in own["count"].dims if dim != "measure"]
        ignored = fullest(own, [dim for dim in dims if ignores(own, dim).all()])
        if own["count"].any():
            own = select(own, ignored)
            own = own.isel({dim: 0 for dim in dims if own.sizes.get(dim) == 1})
            found.append(ExperimentShare(str(name), own, at | ignored))
    return found


def select(ds: xr.Dataset, point: Mapping[str, Any]) -> xr.Dataset:
    """Like `sel`, but it also serves dimensions that have no coordinate or are not there."""
    return ds.isel({dim: labels(ds, dim).index(v) for dim, v in point.items() if dim in ds.dims})


def point_at(rows: xr.DataArray, position: int) -> dict[str, Any]:
    """The labels of a position in a flattened array."""
    index = np.unravel_index(position, rows.shape)
    return {str(dim): labels(rows, str(dim))[i] for dim, i in zip(rows.dims, index, strict=True)}


def margin_of(stats: xr.Dataset) -> xr.DataArray:
    """Half the width of a mean's interval at `CERTAINTY`. Too few replicates make it endless."""
    critical = stdtrit(np.maximum(stats["count"] - 1, 1), (1 + CERTAINTY) / 2)
    size = abs(stats["mean"])
    rounding = size.where(rounding_noise(stats, "mean"), RESOLUTION * size)
    margin = critical * stats["sem"] + rounding
    return margin.where(stats["count"] >= FEWEST_TO_TEST).fillna(np.inf)


def about_zero(stats: xr.Dataset) -> xr.DataArray:
    """The means that are noise round 0. A few replicates of one sign are not enough for that."""
    both_signs = stats["cv_unreliable"] & (stats["min"] < 0) & (stats["max"] > 0)
    return (both_signs | rounding_noise(stats, "mean")) & (stats["mean"] != 0)


def varied_choice(groups: Iterable[Sequence[int]], most: int) -> list[int]:
    """Up to `most` positions in their own order, taken from each group in turn."""
    turns = sorted((turn, item) for group in groups for turn, item in enumerate(group))
    return sorted(item for _, item in turns[:most])
