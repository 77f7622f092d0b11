"""Shrinking a matching problem by its leaves, which are the rows and columns with a single entry.

A leaf's entry is taken whenever its other end would stay unmatched. So it can be set aside, if its
weight is taken off every other entry of that end. Entries that are left with no weight drop out,
which makes more leaves. With equal weights, this is the first rule of Karp and Sipser's algorithm.
"""

import numpy as np
from numpy.typing import NDArray

from partsim_dask.kernels.assignment import grouped
from partsim_dask.kernels.jit import INDICES, INT, INTS, OUT_FLOATS, allocating, kernel

# The leaves of a row or column with more entries stay, since each would go through them all.
_MOST_ENTRIES = 64


@kernel(INDICES, OUT_FLOATS, INT)
@allocating
def prune_leaves(ends: NDArray, weights: NDArray, lines: int) -> NDArray:
    """Lower the whole `weights` in place, and return the entries that were set aside, in order.

    Rows and columns are numbered together, as lines. Entry i joins ends[2i] and ends[2i + 1].
    """
    starts, places = grouped(ends, lines)
    degrees, leaves, count = np.zeros(lines, np.int32), np.empty(lines + 1, np.int64), 0
    for line in range(lines):
        for i in range(starts[line], starts[line + 1]):
            degrees[line] += weights[places[i] >> 1] > 0
        leaves[count] = line
        count += degrees[line] == 1
    aside, used, turn = np.empty(lines, np.int64), 0, 0
    while turn < count:
        leaf, turn = leaves[turn], turn + 1
        if degrees[leaf] != 1:
            continue
        at = starts[leaf]
        while weights[places[at] >> 1] <= 0:
            at += 1
        entry, hub = places[at] >> 1, ends[places[at] ^ 1]
        if starts[hub + 1] - starts[hub] > _MOST_ENTRIES:
            continue
        aside[used], used, weight = entry, used + 1, weights[entry]
        for i in range(starts[hub], starts[hub + 1]):
            other = places[i] >> 1
            if 0 < weights[other] <= weight:
                for line in ends[2 * other], ends[2 * other + 1]:
                    degrees[line] -= 1
                    leaves[count] = line
                    count += degrees[line] == 1
            weights[other] = max(weights[other] - weight, 0.0)
    return aside[:used]


@kernel(INDICES, INTS, INT)
@allocating
def take_where_free(ends: NDArray, entries: NDArray, lines: int) -> NDArray:
    """Go through these entries, and keep each that shares no end with one that was kept before."""
    is_taken, kept, used = np.zeros(lines, np.bool_), np.empty(len(entries), np.int64), 0
    for entry in entries:
        row, col = ends[2 * entry], ends[2 * entry + 1]
        if not (is_taken[row] or is_taken[col]):
            is_taken[row] = is_taken[col] = True
            kept[used], used = entry, used + 1
    return kept[:used]
