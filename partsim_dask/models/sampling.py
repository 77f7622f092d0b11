"""Exact draws of tables and of counts, with estimates of what they cost."""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from partsim_dask.contingency import Contingency
from partsim_dask.contingency.dealt import Dealer, DealtTable
from partsim_dask.contingency.quantities import Block
from partsim_dask.kernels.crossing import draws_by_entries
from partsim_dask.kernels.sizes import weighted_sizes
from partsim_dask.models.dealing import (
    Sizes,
    cross,
    cross_in_blocks,
    cross_in_tiles,
    cross_kernels,
    tile_size,
)
from partsim_dask.models.seeds import Stream

# A table that may have more non-zero entries than this is dealt in blocks. No value depends on it.
HELD_ENTRIES = 2**21
# Tiles take over from these sizes: of elements, and of rows × columns. Every smaller table keeps
# the draws of release 0.1, which needed over 25 GB here. A change changes what a seed gives.
TILED_FROM = 2**31 - 1, 2**32


class Work(NamedTuple):
    """An estimate of what drawing a table takes."""

    seconds: float
    bytes: float
    entries: float  # the non-zero ones
    is_dealt: bool = False  # if so, `bytes` leaves out the entries, which are not held
    kernels: tuple[Callable[..., Any], ...] = ()  # those that it calls, to compile them ahead


def is_large(n: float, height: float, width: float) -> bool:
    """Whether a random table of this shape is dealt in blocks, and not held."""
    return min(n, height * width) > HELD_ENTRIES


def is_sparse(n: float, height: float, width: float) -> bool:
    """Whether a large table takes less time by its elements than by a draw for each entry."""
    return n < 16 * height * width


def is_tiled(n: float, height: float, width: float) -> bool:
    """Whether a random table of this shape is dealt by `cross_in_tiles`."""
    elements, grid = TILED_FROM
    return n >= elements and height * width >= grid and is_sparse(n, height, width)


def table_with_margins(stream: Stream, row_sums: Sizes, col_sums: Sizes, n: int) -> Contingency:
    """Two partitions of n elements with these positive cluster sizes, paired at random."""
    shape = n, len(row_sums), len(col_sums)
    if not is_large(*shape):
        return Contingency((*cross(stream.state, row_sums, col_sums, n), row_sums, col_sums), n)
    method = cross_in_tiles if is_tiled(*shape) else cross_in_blocks
    return DealtTable(replaying(method, stream.state, row_sums, col_sums, n), row_sums, col_sums, n)


def replaying(method: Callable[..., Iterator[Block]], state: NDArray, *arguments: Any) -> Dealer:
    """A dealer that calls `method(state, *arguments)`, each time from the state as it is now."""
    return functools.partial(_from_copy, method, state.copy(), arguments)


def _from_copy(
    method: Callable[..., Iterator[Block]], state: NDArray, arguments: tuple[Any, ...]
) -> Iterator[Block]:
    return method(state.copy(), *arguments)


def multinomial(stream: Stream, n: int, weights: ArrayLike) -> Sizes:
    """Counts of n independent draws, with chances in proportion to `weights`."""
    return weighted_sizes(stream.state, n, np.ascontiguousarray(weights, dtype=float))


def cross_work(n: float, height: float, width: float, tiled: bool | None = None) -> Work:
    """The work of pairing two partitions whose clusters are about equal in size."""
    grid = max(height * width, 1)
    entries, dealt = -grid * math.expm1(-n / grid), is_large(n, height, width)
    if is_tiled(n, height, width) if tiled is None else tiled:
        tile = tile_size(n, height, width)
        seconds = n * (1.4e-8 if tile < 2**20 else 2.5e-8 if tile < 2**23 else 5e-8)
        return Work(seconds, 40 * tile + 32 * (height + width), entries, True)
    kernels = cross_kernels(n, height, width)
    if draws_by_entries(n, height, width):
        seconds = grid * (1.2e-7 if n < 2**14 else 2e-7)
        return Work(seconds, 2e7 if dealt else 16 * entries, entries, dealt, kernels)
    # A larger deck, and more columns to count in, both mean longer waits for memory.
    shuffling = 4e-9 if n < 1e6 else 9e-9 if n < 2e7 else 2.5e-8 if n < 2e8 else 4e-8
    seconds = n * (shuffling + (2e-8 if width > 2e5 else 0)) + height * 1e-8
    return Work(seconds, 4 * n + (2e7 if dealt else 12 * entries), entries, dealt, kernels)
