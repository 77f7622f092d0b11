"""The parameters of some results: their values, and which experiments and measures use them."""

from typing import Any

import numpy as np
import xarray as xr

from partsim_dask.analysis.stats.results import CLUSTER_DIMENSIONS, labels


def setting(ds: xr.Dataset, name: str) -> xr.Variable | None:
    """A parameter's values, whether it is swept, selected or fixed. None if it is not given."""
    if name in ds.coords:
        return ds.variables[name].to_base_variable()
    fixed = ds.attrs.get("fixed_parameters", {})
    return xr.Variable((), fixed[name]) if name in fixed else None


def fixed_for(ds: xr.Dataset, kind: str, name: str) -> dict[str, Any]:
    """The fixed parameters that one of the "experiments" or "models" takes, apart from a model."""
    taken = ds.attrs.get(kind, {}).get(name, {}).get("parameters", ())
    fixed = ds.attrs.get("fixed_parameters", {})
    return {key: fixed[key] for key in taken if key in fixed and key not in ("model", "model_b")}


def measure_parameters(ds: xr.Dataset) -> set[str]:
    """The parameters of the sweep that belong to measures, and so change no table."""
    records = ds.attrs.get("measures", {}).values()
    return {name for record in records for name in record.get("parameters", ())}


def ignores(ds: xr.Dataset, dim: str) -> xr.DataArray:
    """Whether the values along `dim` are copies, for each experiment, model and measure."""
    if dim in measure_parameters(ds):
        return ~_lists(ds, "measure", "measures", dim)
    if dim in ("experiment", "replicate", "measure") or not labels(ds, "experiment"):
        return xr.DataArray(False)
    name = "n_clusters" if dim in CLUSTER_DIMENSIONS else dim
    if name not in ("n_elements", "n_clusters") and not _is_recorded(ds, "experiments", name):
        # The user made this dimension, by concat for example.
        return xr.DataArray(False)
    used = _lists(ds, "experiment", "experiments", name)
    if name == "n_elements" and any(other in ds.coords for other in CLUSTER_DIMENSIONS[1:]):
        return ~(used | _lists(ds, "experiment", "experiments", "n_clusters"))
    # A model draws one partition, so it knows `skew_b` as `skew`.
    plain = name if _is_recorded(ds, "models", name) else name.removesuffix("_b")
    if not _is_recorded(ds, "models", plain):
        return ~used
    first = _lists(ds, "model", "models", plain)
    second = first if setting(ds, "model_b") is None else _lists(ds, "model_b", "models", plain)
    if plain != name:
        by_models = second
    elif setting(ds, f"{name}_b") is None:
        by_models = first | (second & _lists(ds, "experiment", "experiments", "model_b"))
    else:
        by_models = first
    return ~(used & (by_models | ~_lists(ds, "experiment", "experiments", "model")))


def _is_recorded(ds: xr.Dataset, kind: str, parameter: str) -> bool:
    return any(parameter in r.get("parameters", ()) for r in ds.attrs.get(kind, {}).values())


def _lists(ds: xr.Dataset, name: str, kind: str, parameter: str) -> xr.DataArray:
    """For each part along `name`: whether its record lists the parameter. True if unrecorded."""
    if (parts := setting(ds, name)) is None:
        return xr.DataArray(True)
    records, unrecorded = ds.attrs.get(kind, {}), {"parameters": [parameter]}
    found = [
        parameter in records.get(part, unrecorded).get("parameters", ())
        for part in parts.values.ravel().tolist()
    ]
    return xr.DataArray(np.array(found, bool).reshape(parts.shape), dims=parts.dims)
