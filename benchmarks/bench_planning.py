"""The plan's estimates of time and memory, against real runs."""

import partsim_dask as ps
from benchmarks.harness import duration, heading, row, run
from partsim_dask.scoring import PAPER_MEASURES

SHIPPED = (
    "paper",
    "many-n",
    "unequal-counts",
    "uneven-sizes",
    "growing-noise",
    "shape",
    "small-clusters",
)


def random_pairs(replicates, n_elements, n_clusters):
    grid = {"n_elements": n_elements, "n_clusters": n_clusters}
    return ps.Sweep(experiments="random", measures=PAPER_MEASURES, replicates=replicates, grid=grid)


def main():
    heading("The plan against real runs")
    sweeps = {f"`{name}`": ps.Sweep.from_toml(name) for name in SHIPPED} | {
        "20,000 grid points, 1 replicate": random_pairs(1, range(1000, 1200), range(2, 102)),
        "N = 1e8, k = 1e5, 4 tables": random_pairs(4, 1e8, 1e5),
        "N = 5e8, k = 1e6, by a deck": random_pairs(1, 5e8, 1e6),
        "N = 2.5e9, k = 1e6, by tiles": random_pairs(1, 2.5e9, 1e6),
    }
    for name, sweep in sweeps.items():
        plan, usage = ps.plan(sweep), run(sweep)
        megabytes = plan.peak_memory_bytes / 1e6
        ratios = plan.estimated_seconds / usage.seconds, megabytes / usage.total_mb
        row(
            name,
            f"the plan: {duration(plan.estimated_seconds)}, {megabytes:,.0f} MB",
            f"{duration(usage.seconds)}, {usage.total_mb:,.0f} MB",
            "plan / real: {:.2f}, {:.2f}".format(*ratios),
            "within 3×",
            all(1 / 3 <= ratio <= 3 for ratio in ratios),
        )
