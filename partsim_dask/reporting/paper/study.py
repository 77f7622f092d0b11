"""The part of any results that comes nearest to the paper's study."""

import math
from dataclasses import dataclass
from typing import Any

import xarray as xr

from partsim_dask.analysis.stats import wording
from partsim_dask.analysis.stats.parameters import ignores
from partsim_dask.analysis.stats.results import DONE, labels
from partsim_dask.scoring import PAPER_MEASURES

EXPERIMENTS = ("random", "perturbation", "duplication")
N_ELEMENTS = 10_000
SETTING = {"n_elements": N_ELEMENTS, "model": "fixed_k", "moves": 1, "factor": 2}
_DISTANCE_FORMS = ("rand_distance", "ari_distance")
_CORE = ("experiment", "n_clusters", "replicate", "measure")


@dataclass(frozen=True)
class Study:
    """Results over experiment, n_clusters, replicate and measure, and the rest's `setting`."""

    results: xr.Dataset
    setting: dict[str, Any]

    def differs(self, name: str) -> bool:
        return self.setting.get(name, SETTING[name]) != SETTING[name]

    @property
    def draws_alike(self) -> bool:
        """Whether both partitions are random, with clusters of about one size, as in the paper."""
        models = {self.setting.get(name, "fixed_k") for name in ("model", "model_b")}
        return models <= {"fixed_k", "uniform"} and not self.results.attrs.get("reference")

    @property
    def departures(self) -> list[str]:
        """How the setting differs from the paper's."""
        found = [
            f"{wording.setting({name: self.setting[name]})}, not {wording.label(value)}"
            for name, value in SETTING.items()
            if self.differs(name)
        ]
        if self.setting.get("model_b", "fixed_k") != "fixed_k":
            found.append(f"{wording.setting({'model_b': self.setting['model_b']})}, not fixed_k")
        if self.results.attrs.get("reference"):
            found.append("the first partition is a given one, not a random one")
        return found


def paper_study(ds: xr.Dataset) -> Study | None:
    """The slice of the results that is nearest to the paper's setting.

    It is None unless the results hold values of one of the paper's experiments and measures.
    """
    if not all(labels(ds, dim) for dim in _CORE):
        return None
    if "n_clusters" not in ds.dims and ds["n_clusters"].dims:
        # The number of clusters follows from N, so it cannot be varied with N held.
        return None
    ds = ds.expand_dims([dim for dim in _CORE if dim not in ds.dims])
    if not set(PAPER_MEASURES) & set(labels(ds, "measure")):
        return None
    for dim, wanted in ("experiment", EXPERIMENTS), ("measure", PAPER_MEASURES + _DISTANCE_FORMS):
        known = labels(ds, dim)
        ds = ds.isel({dim: [known.index(name) for name in wanted if name in known]})
    ds = _equal_cluster_counts(ds.sortby("n_clusters"))
    if ds is None or not ds["value"].size:
        return None
    done = (ds["status"] == DONE).any(["replicate", "measure"]).compute()
    if not done.any():
        return None
    for dim in [str(dim) for dim in ds["value"].dims if dim not in _CORE]:
        # Choose the value nearest to the paper's among those that were run. An experiment that
        # ignores the dimension has copies at every value, so it does not show which ones were.
        scores = [_distance(dim, value) for value in labels(ds, dim)]
        telling = done & ~ignores(ds, dim)
        held = (telling if telling.any() else done).any([d for d in done.dims if d != dim]).values
        nearest = {dim: min(range(len(scores)), key=lambda i: (not held[i], scores[i]))}
        ds, done = ds.isel(nearest), done.isel(nearest)
    ds = ds.isel(n_clusters=done.any("experiment").values, experiment=done.any("n_clusters").values)
    scalars = {str(name): ds[name].item() for name in ds.coords if not ds[name].dims}
    return Study(ds.transpose(*_CORE), scalars | _fixed(ds, scalars))


def _fixed(ds: xr.Dataset, scalars: dict[str, Any]) -> dict[str, Any]:
    fixed = ds.attrs.get("fixed_parameters", {})
    return {name: value for name, value in fixed.items() if name not in scalars}


def _equal_cluster_counts(ds: xr.Dataset) -> Any:
    """The results in which both partitions have the same k, as in the paper, or None if none do."""
    fixed = ds.attrs.get("fixed_parameters", {}).get("n_clusters_b")
    others = labels(ds, "n_clusters_b") or ([fixed] if fixed else [])
    if not others or ignores(ds, "n_clusters_b").all():
        return ds
    shared = [k for k in labels(ds, "n_clusters") if k in others]
    if not shared:
        return None
    parts = [ds.sel(n_clusters=[k]) for k in shared]
    if "n_clusters_b" in ds.dims:
        parts = [part.sel(n_clusters_b=k) for part, k in zip(parts, shared, strict=True)]
    return xr.concat(
        [part.drop_vars("n_clusters_b", errors="ignore") for part in parts], "n_clusters"
    )


def _distance(dim: str, value: Any) -> float:
    """How far a value is from the paper's."""
    wanted: Any = {**SETTING, "target": "existing", "model_b": "fixed_k"}.get(dim)
    if isinstance(wanted, int) and value > 0:
        return abs(math.log(value / wanted))
    return 0 if value == wanted else 1 if (dim, value) == ("model", "uniform") else math.inf
