"""Scoring many random draws, as baselines, bootstraps and contrasts do."""

import functools
import math
import numbers
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from partsim_dask.comparing.tasks import PairBatch, run_batches, split
from partsim_dask.errors import InputError
from partsim_dask.models.seeds import Stream
from partsim_dask.scoring import Measure

if TYPE_CHECKING:
    import xarray as xr

DRAWS = 999
MAX_DRAWS = 10**6
# As a share of the standard deviation. A bias this large adds about 3% to the error.
TOLERABLE_BIAS = 0.25
_DRAWS_PER_BATCH = 50
# A few slow draws are cut into about this many batches. Each running batch holds a large table.
_SLOW_BATCHES = 8

# Draws once from a source, with the given random numbers, and gives a figure for each measure.
Draw = Callable[[list[Measure], Stream, Any], Any]


def check_draws(draws: Any, seed: Any, confidence: Any = 0.95) -> None:
    if not isinstance(draws, numbers.Real) or draws < 2 or not draws <= MAX_DRAWS or draws % 1:
        raise InputError(f"draws: {draws!r}; use a whole number from 2 to {MAX_DRAWS:,}")
    if not isinstance(seed, numbers.Integral):
        raise InputError(f"seed: {seed!r}; use a whole number")
    if not isinstance(confidence, numbers.Real) or not 0 < float(confidence) < 1:
        raise InputError(f"confidence: {confidence!r}; use a share between 0 and 1, such as 0.95")


def score_draws(
    measures: list[Measure],
    draw: Draw,
    source: Any,
    draws: int,
    stream: Stream,
    client: Any,
    slow: bool = False,
) -> NDArray:
    """A row of figures for each draw. A draw depends on its number alone, not on its batch.

    `slow` says that a single draw is worth a task, so that even a few use all the cores.
    """
    work = functools.partial(_score_batch, measures, draw, stream)
    size = min(int(draws) // _SLOW_BATCHES, _DRAWS_PER_BATCH) if slow else _DRAWS_PER_BATCH
    parts = split(np.arange(int(draws)), size)
    batches = [PairBatch(part, [0]) for part in parts]
    return run_batches(work, batches, [source], client)


def _score_batch(
    measures: list[Measure], draw: Draw, stream: Stream, draws: NDArray, inputs: Mapping[int, Any]
) -> NDArray:
    return np.array([draw(measures, stream.fork(i), inputs[0]) for i in draws.tolist()])


def moments(values: NDArray) -> tuple[float, float]:
    """The mean and the sample SD, exact for constant values, and NaN where there are none."""
    if len(values) < 2 or not np.isfinite(values).all():
        return math.nan, math.nan
    shifted = values - values[0]
    return float(values[0] + shifted.mean()), float(shifted.std(ddof=1))


def by_measure(measures: list[Measure], rows: list[dict[str, Any]], **attrs: Any) -> "xr.Dataset":
    """A Dataset over `measure`, with a variable for each key of the rows."""
    import xarray as xr

    variables = {key: ("measure", [row[key] for row in rows]) for key in rows[0]}
    return xr.Dataset(variables, {"measure": [measure.name for measure in measures]}, attrs)
