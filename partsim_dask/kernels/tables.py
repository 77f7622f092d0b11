"""Random changes to a partition, drawn from its cluster sizes with no array of labels."""

import numpy as np
from numpy.typing import NDArray

from partsim_dask.kernels.bits import below
from partsim_dask.kernels.jit import INT, INTS, OUT_INDICES, OUT_INTS, STATE, allocating, kernel
from partsim_dask.kernels.sizes import spread_evenly


@kernel(STATE, INTS, INTS, INT, INT, OUT_INTS, OUT_INTS, OUT_INDICES, OUT_INDICES, OUT_INTS)
def move_elements(
    state: NDArray,
    sizes: NDArray,
    moved: NDArray,
    first_row: int,
    alone: int,
    arrivals: NDArray,
    col_sums: NDArray,
    rows: NDArray,
    cols: NDArray,
    counts: NDArray,
) -> int:
    """Move elements out of some rows, add the entries to `col_sums`, and count the entries.

    Each element goes to another cluster. If `alone`, or if there is no other, it gets a new one
    of its own. `arrivals` holds a zero for each of the k - 1 other clusters.
    """
    others = len(arrivals)
    alone |= others == 0
    used, opened = 0, others + 1
    for i in range(len(sizes)):
        row, leaving = first_row + i, moved[i]
        if leaving < sizes[i]:
            rows[used], cols[used], counts[used] = row, row, sizes[i] - leaving
            col_sums[row] += sizes[i] - leaving
            used += 1
        if not leaving:
            continue
        entry = used
        if alone:
            used += leaving
        elif leaving > others:
            spread_evenly(state, leaving, arrivals)
            for other in range(others):
                if arrivals[other]:
                    cols[used] = other
                    used += 1
        else:
            for _ in range(leaving):
                other = below(state, others)
                if not arrivals[other]:
                    cols[used] = other
                    used += 1
                arrivals[other] += 1
        while entry < used:
            if alone:
                col, count = opened, 1
                opened += 1
            else:
                other = cols[entry]
                col, count = other + (other >= row), arrivals[other]
                arrivals[other] = 0
            rows[entry], cols[entry], counts[entry] = row, col, count
            col_sums[col] += count
            entry += 1
    return used


@kernel(STATE, INTS, INT)
@allocating
def split_clusters(state: NDArray, sizes: NDArray, steps: int) -> tuple[NDArray, NDArray]:
    """Halve a random cluster of two or more, `steps` times. Gives each piece's origin and size."""
    room = len(sizes) + steps
    origins, splittable = np.empty(room, np.int32), np.empty(room, np.int32)
    pieces = np.empty(room, np.int64)
    used, waiting = len(sizes), 0
    for piece in range(used):
        origins[piece], pieces[piece], splittable[waiting] = piece, sizes[piece], piece
        waiting += sizes[piece] > 1
    while waiting and used < len(pieces):
        place = below(state, waiting)
        piece = splittable[place]
        origins[used], pieces[used] = origins[piece], pieces[piece] // 2
        pieces[piece] -= pieces[used]
        if pieces[piece] == 1:
            waiting -= 1
            splittable[place] = splittable[waiting]
        splittable[waiting] = used
        waiting += pieces[used] > 1
        used += 1
    return origins[:used], pieces[:used]


@kernel(STATE, INT, INT)
@allocating
def merge_clusters(state: NDArray, k: int, steps: int) -> NDArray:
    """Merge two random clusters, `steps` times. Gives the group that each of the k ends in."""
    alive, group, absorbed = np.empty(k, np.int32), np.empty(k, np.int32), np.empty(k, np.int32)
    for cluster in range(k):
        alive[cluster] = group[cluster] = cluster
    steps = min(steps, k - 1)
    for step in range(steps):
        left = k - step - 1
        place = below(state, left + 1)
        absorbed[step], alive[place] = alive[place], alive[left]
        group[absorbed[step]] = alive[below(state, left)]
    for step in range(steps - 1, -1, -1):
        group[absorbed[step]] = group[group[absorbed[step]]]
    return group
