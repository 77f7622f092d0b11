"""How far two measures agree in the order that they give to the same tables."""

import itertools
import math
from collections.abc import Iterable

import numpy as np
import xarray as xr

from partsim_dask.analysis.stats.results import checked, labels, require_dimensions
from partsim_dask.analysis.stats.summary import whole_cells
from partsim_dask.analysis.stats.traits import TRAIT_COORDINATES, scores
from partsim_dask.errors import InputError

# Up to this many tables, comparing every two of them for all measures in one matrix product is
# faster than sorting them for each pair of measures.
_FEW_TABLES = 400


def agreement(ds: xr.Dataset, dim: str | Iterable[str] = "replicate") -> xr.DataArray:
    """Kendall's tau-b along `dim` for each pair of measures. See `Dataset.partsim.agreement`."""
    ds = checked(ds)
    ranked = list(dict.fromkeys([dim] if isinstance(dim, str) else dim))
    require_dimensions(ds, [*ranked, "measure"])
    if not ranked or "measure" in ranked:
        raise InputError("name the dimension whose tables the measures rank, such as 'replicate'")
    if math.prod(ds.sizes[name] for name in ranked) < 2:
        raise InputError(
            f"there is nothing to rank, since {' and '.join(ranked)} has fewer than two values; "
            "name another dimension"
        )
    core = [*ranked, "measure"]
    tau = xr.apply_ufunc(
        _taus_of_block,
        scores(whole_cells(ds, core)).drop_vars(TRAIT_COORDINATES, errors="ignore"),
        input_core_dims=[core],
        output_core_dims=[["measure", "measure_b"]],
        kwargs={"ranked": len(ranked)},
        dask="parallelized",
        keep_attrs="drop_conflicts",
        dask_gufunc_kwargs={
            "output_sizes": {"measure_b": ds.sizes["measure"]},
            "meta": np.empty(0),
        },
    )
    # xarray's own `plot` takes NumPy's strings as coordinates, but not Python's.
    names = np.array(labels(ds, "measure"), str)
    tau = tau.assign_coords(measure=names, measure_b=names).rename("agreement")
    tau.attrs = {"long_name": "Kendall's τ-b", "over": ranked}
    return tau


def _taus_of_block(values: np.ndarray, ranked: int) -> np.ndarray:
    outer, measures = values.shape[: -ranked - 1], values.shape[-1]
    taus = np.empty((*outer, measures, measures))
    for index in np.ndindex(outer):
        sample = values[index].reshape(-1, measures)
        sample = sample[~np.isnan(sample).all(axis=1)]
        taus[index] = _by_counting(sample) if len(sample) <= _FEW_TABLES else _by_sorting(sample)
    return taus


def _by_counting(sample: np.ndarray) -> np.ndarray:
    """Tau-b of each two columns, from the rows in which neither is NaN."""
    first, second = (sample[rows] for rows in np.triu_indices(len(sample), 1))
    # Sums of this few ones and zeros are exact in float32, which halves the work.
    order = (first > second).astype(np.float32) - (first < second)
    present = (~np.isnan(first) & ~np.isnan(second)).astype(np.float32)
    untied = (abs(order).T @ present).astype(float)
    with np.errstate(invalid="ignore"):
        return (order.T @ order) / np.sqrt(untied * untied.T)


def _by_sorting(sample: np.ndarray) -> np.ndarray:
    from scipy.stats import kendalltau

    taus = np.full((sample.shape[1],) * 2, np.nan)
    for i, j in itertools.combinations_with_replacement(range(len(taus)), 2):
        x, y = sample[~np.isnan(sample[:, [i, j]]).any(axis=1)][:, [i, j]].T
        if len(x) > 1 and x.min() < x.max() and y.min() < y.max():
            taus[i, j] = taus[j, i] = 1.0 if i == j else kendalltau(x, y).statistic
    return taus
