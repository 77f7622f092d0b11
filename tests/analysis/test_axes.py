"""Analyses along k as a function of N, a second model and a measure's parameter, and of grid
points that have different numbers of replicates."""

import json

import numpy as np
import pandas as pd
import pytest

import partsim_dask as ps
from partsim_dask.analysis.plots.dispatch import draw
from partsim_dask.analysis.stats.parameters import ignores
from tests.analysis.stats.datasets import run

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def saved(path, experiments="random", measures="ri", replicates=4, **grid):
    sweep = ps.Sweep(experiments=experiments, measures=measures, replicates=replicates, grid=grid)
    return ps.run(sweep, path, client="threads", progress=False)


@pytest.mark.parametrize(
    ("dim", "values", "k"),
    [("cluster_size", [5, 20], [20, 5, 80, 20]), ("cluster_exponent", [0, 0.5], [1, 10, 1, 20])],
)
def test_k_follows_n_into_rows_files_and_plots(tmp_path, partsim, dim, values, k):
    ds = saved(store := tmp_path / "s.zarr", n_elements=[100, 400], **{dim: values}).load()
    rows = json.loads(partsim("stats", store, "--theory", "--format", "json")[1])
    assert [row["n_clusters"] for row in rows] == k
    assert [row["mean"] for row in rows] == pytest.approx([r["exact_mean"] for r in rows], abs=0.01)
    partsim("export", store, tmp_path / "s.csv")
    assert pd.read_csv(tmp_path / "s.csv")["n_clusters"].tolist() == np.repeat(k, 4).tolist()
    assert ds.partsim.stats(["replicate", dim])["count"].values.ravel().tolist() == [8, 8]

    assert draw(ds).axes[0].lines[0].get_xdata().tolist() == values
    assert draw(ds, kind="heatmap").axes[0].collections[0].get_array().shape == (2, 2)
    one = ds.isel({dim: [1]})
    assert draw(one, x="n_clusters").axes[0].lines[0].get_xdata().tolist() == k[1::2]
    law = one.partsim.distances().partsim.scaling("mean", "n_clusters")
    assert law["exponent"].item() == pytest.approx(-0.9, abs=0.1)
    with pytest.raises(ps.InputError, match=f"follows from n_elements and {dim}"):
        draw(ds, x="n_clusters")


@pytest.mark.parametrize(
    "grid",
    [
        {"model": ["balanced", "zipf", "all"], "model_b": ["uniform", "zipf"], "skew": [1, 2]},
        {"model": "balanced", "model_b": ["all", "zipf"], "skew": [1, 2], "n_clusters_b": [3, 5]},
        {"model": ["uniform", "zipf"], "skew": [1, 2], "skew_b": [0, 3]},
        {"model": ["all", "zipf"], "model_b": ["all", "zipf"], "skew": [1, 2], "skew_b": [0, 3]},
    ],
)
def test_a_dimension_counts_as_ignored_just_where_its_values_are_copies(grid):
    ds = run(["random", "shuffle"], "vi", 2, n_elements=300, n_clusters=[4, 6], **grid)
    for dim in set(ds.dims) - {"experiment", "n_elements", "replicate", "measure"}:
        same = (ds["value"] == ds["value"].isel({dim: 0})).all([dim, "replicate"])
        assert (ignores(ds, dim) == same).all(), dim


def test_candidates_of_a_second_model_meet_the_same_reference():
    grid = {"model": "balanced", "model_b": ["balanced", "zipf"], "skew_b": 3}
    ds = run("random", "ri", 20, n_elements=200, n_clusters=5, **grid)
    assert ds.partsim.selection_bias("model_b").values.ravel().tolist() == [1, 0]
    exact, stats = ds.partsim.theory(), ds.partsim.stats()
    assert (abs(stats["mean"] - exact["mean"]) < 4 * stats["sem"]).all()
    assert "model = balanced" in draw(ds).get_suptitle()


def test_a_measures_parameter_is_paired_and_repeats_count_once():
    ds = run(["random", "shuffle"], "tsallis_ami,ari", 5, n_elements=60, n_clusters=3, q=[1, 2, 3])
    assert ds.partsim.stats(["replicate", "q"])["count"].squeeze().values.tolist() == [[15, 5]] * 2
    assert (ds.partsim.difference(3, 1, "q")["value"].sel(measure="ari") == 0).all()
    tau = ds.partsim.agreement().sel(measure="ari", measure_b="tsallis_ami", q=2)
    assert tau.min() == pytest.approx(1)
    assert draw(ds).axes[0].get_xlabel() == "q"


def test_grid_points_with_different_numbers_of_replicates(tmp_path, partsim):
    precision = {"min": 16, "max": 300, "sem": 1e-3}
    grid = {"n_elements": [30, 100, 3000], "n_clusters": 3}
    with pytest.warns(RuntimeWarning, match="precision unmet"):
        ds = saved(store := tmp_path / "s.zarr", "random", ["ri", "ari"], precision, **grid).load()
    stats = ds.partsim.stats()
    counts = stats["count"].isel(measure=0).values.ravel()
    assert (counts[0], counts[-1], stats["undefined"].sum()) == (300, 16, 0)
    np.testing.assert_allclose(stats["std"], ds["value"].std("replicate", ddof=1))
    law = ds.partsim.scaling("std")
    slopes = np.polyfit(np.log(grid["n_elements"]), np.log(stats["std"].squeeze()), 1)[0]
    np.testing.assert_allclose(law["exponent"].squeeze(), slopes)
    assert (abs(law["ci_high"] - law["ci_low"] - 0.25) < 0.15).all()
    assert ds.partsim.agreement().notnull().all()
    assert [len(line.get_xdata()) for line in draw(ds, kind="scatter").axes[0].lines] == [*counts]
    assert "short of the precision" in partsim("stats", store)[2]
    partsim("export", store, tmp_path / "s.parquet")
    assert len(pd.read_parquet(tmp_path / "s.parquet")) == 2 * counts.sum()
