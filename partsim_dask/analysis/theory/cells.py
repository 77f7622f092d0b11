"""Finding, for each grid point of some results, the laws and formulas that apply to it."""

import functools
import math
import tomllib
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from partsim_dask.analysis.stats.parameters import setting
from partsim_dask.analysis.stats.results import checked, require_values
from partsim_dask.analysis.stats.summary import STATISTICS, free_names
from partsim_dask.analysis.stats.traits import Traits, all_traits, without_traits
from partsim_dask.analysis.theory.formulas import (
    INFORMATION,
    Moments,
    information_moments,
    pair_moments,
)
from partsim_dask.analysis.theory.laws import LAWS, SizeLaw, unknown_sizes
from partsim_dask.models import MODELS
from partsim_dask.scoring import MEASURES

# The formulas count separate pairs of elements, so they need four.
_FEWEST_ELEMENTS = 4
_UNKNOWN = (math.nan, math.nan)


def theory(ds: xr.Dataset) -> xr.Dataset:
    """The exact `mean` and `std` beside those of `stats()`. See `Dataset.partsim.theory`."""
    ds = checked(ds)
    require_values(ds)
    readings = {name: _reading(name, measure) for name, measure in all_traits(ds).items()}
    given = {name: value for name in _setting_names() if (value := setting(ds, name)) is not None}
    sizes = {dim: size for value in given.values() for dim, size in value.sizes.items()}
    found = np.full((*sizes.values(), len(readings), 2), np.nan)
    if not _dropped_settings(ds, given):
        grids = {name: v.set_dims(sizes).values.astype(object) for name, v in given.items()}
        moments = _MomentFinder(ds.attrs.get("reference"), any(n in INFORMATION for n in readings))
        for index in np.ndindex(*sizes.values()):
            known = moments.at({name: grid[index] for name, grid in grids.items()})
            found[index] = [known.get(name, _UNKNOWN) for name in readings]
    offset, sign = np.array(list(readings.values())).T
    first = without_traits(ds)["value"].isel(replicate=0, missing_dims="ignore")
    like = first.drop_vars("replicate", errors="ignore")
    arrays = {"mean": offset + sign * found[..., 0], "std": abs(sign) * found[..., 1]}
    variables = {}
    for name, array in arrays.items():
        variable = xr.Variable([*sizes, "measure"], array)
        variable = variable if "measure" in ds.dims else variable.isel(measure=0)
        variables[name] = variable.set_dims(like.sizes).copy()
    like = like.rename(free_names(like, STATISTICS))
    return type(ds)({n: (like.dims, v.values) for n, v in variables.items()}, like.coords, ds.attrs)


def _reading(name: str, measure: Traits) -> tuple[float, float]:
    """The offset and sign that turn a built-in score into these values, or NaN if none do."""
    entry = MEASURES.find(name)
    if entry is None or not entry.builtin or measure.derived not in ("", "distance"):
        return _UNKNOWN
    if measure.direction == entry.direction:
        return 0.0, 1.0
    return _UNKNOWN if entry.best is None else (entry.best, -1.0)


def _setting_names() -> list[str]:
    of_a = ["n_clusters", "model", *(p for name in LAWS for p in MODELS[name].parameters)]
    return ["experiment", "n_elements", "factor", *of_a, *(f"{name}_b" for name in of_a)]


def _dropped_settings(ds: xr.Dataset, given: Mapping[str, Any]) -> bool:
    """Whether a selection with drop=True lost a setting, which must not pass for its default."""
    runs = ds.attrs.get("runs", ())
    swept = {name for run in runs for name in tomllib.loads(run.get("sweep", "")).get("grid", ())}
    needed = {"experiment", "n_elements", "n_clusters", "model"} | swept & {*_setting_names()}
    return not needed <= given.keys()


class _MomentFinder:
    """Works out each distinct law, and each distinct pair of laws, once."""

    def __init__(self, reference: Mapping[str, Any] | None, with_information: bool) -> None:
        self._has_reference, self._with_information = bool(reference), with_information
        self._law = functools.cache(self._find_law)
        self._moments = functools.cache(self._find_moments)

    def at(self, point: Mapping[str, Any]) -> Moments:
        second = {**point, **{n[:-2]: value for n, value in point.items() if n.endswith("_b")}}
        sides = [_side(point), _side(second)]
        if self._has_reference:
            sides[0] = (None, point["n_elements"], point["n_clusters"])
        if point["experiment"] not in ("random", "duplication") or None in sides:
            return {}
        found = self._moments(*sides)
        if point["experiment"] == "duplication":
            return _duplicated(found, point["n_elements"], point.get("factor", 2))
        return found

    def _find_law(self, model: str | None, n: int, k: int, *parameters: float) -> SizeLaw:
        return unknown_sizes(n, k) if model is None else LAWS[model](n, k, *parameters)

    def _find_moments(self, side_a: tuple, side_b: tuple) -> Moments:
        n, a, b = side_a[1], self._law(*side_a), self._law(*side_b)
        return pair_moments(n, a, b) | (
            information_moments(n, a, b) if self._with_information else {}
        )


def _side(point: Mapping[str, Any]) -> tuple | None:
    """A model's name with its arguments, or None if it has no law at this point."""
    if point["model"] not in LAWS:
        return None
    model = MODELS[point["model"]]
    n, k = point["n_elements"], point["n_clusters"] if "n_clusters" in model.arguments else 1
    values = [point.get(name, default) for name, default in model.parameters.items()]
    # A difference along a dimension leaves a text, such as "20 − 10", in its place.
    if any(isinstance(value, str) for value in (n, k, *values)) or not _FEWEST_ELEMENTS <= n >= k:
        return None
    return model.name, int(n), int(k), *values


def _duplicated(found: Moments, n: int, factor: Any) -> Moments:
    """Repeating each element leaves entropies alone, and multiplies disagreements by factor²."""
    if isinstance(factor, str):
        return {}
    kept: Moments = {name: found[name] for name in ("mi", "vi", "nmi", "nvi") if name in found}
    if "mirkin" in found:
        mean, std = (factor**2 * moment for moment in found["mirkin"])
        pairs = n * factor * (n * factor - 1)
        kept |= {"mirkin": (mean, std), "rand_distance": (mean / pairs, std / pairs)}
        kept["ri"] = (1 - mean / pairs, std / pairs)
    return kept
