"""From two arrays of integer labels to the non-zero entries of their table.

Indices are unsigned in the inner loops, which spares Numba's test for a negative index.
"""

import numpy as np
from numpy.typing import NDArray

from partsim_dask.kernels.jit import (
    INDICES,
    INT,
    INTS,
    OUT_INDICES,
    OUT_INTS,
    allocating,
    as_helper,
    helper,
    kernel,
)

# Kernels return a table as plain arrays: rows, cols, counts, row_sums and col_sums.
TableArrays = tuple[NDArray, NDArray, NDArray, NDArray, NDArray]

_PARTS, _AT_ONCE = 4, 128
_SMALL_GRID = 2**15
# This many elements of each part are too few to overflow a counter of 16 bits.
_CARRY_EVERY = 2**16 // _PARTS - _AT_ONCE


@kernel(INTS, INT)
def extent(labels: NDArray, step: int) -> tuple[int, int]:
    """The least and the greatest of every `step`-th label."""
    low = high = labels[0]
    if step == 1:
        for i in range(len(labels)):
            low, high = min(low, labels[i]), max(high, labels[i])
    else:
        for i in range(0, len(labels), step):
            low, high = min(low, labels[i]), max(high, labels[i])
    return low, high


@helper
def _count_places(places: NDArray, length: int, counters: NDArray) -> None:
    for i in range(length):
        for part in range(_PARTS):
            counters[places[part, i]] += 1


@kernel(INTS, INTS, INT, INT, INT, INT, OUT_INDICES)
@allocating
def count_dense(
    a: NDArray, b: NDArray, low_a: int, span_a: int, low_b: int, span_b: int, grid: NDArray
) -> bool:
    """Count into a flat span_a × span_b grid of zeros. False if a label lies outside the spans.

    The places of a few hundred elements are found in a loop that the compiler can vectorise, and
    then counted. They come in turn from four distant parts of the arrays, because sorted labels
    would otherwise make each increment wait for the one before it.
    """
    height, width = np.uint64(span_a), np.uint64(span_b)
    places = np.empty((_PARTS, _AT_ONCE), np.uint32)
    # A small grid is counted in 16 bits, which keeps it in the processor's nearest cache.
    counters = np.zeros(len(grid) if len(grid) <= _SMALL_GRID else 0, np.uint16)
    part_length = len(a) // _PARTS
    for start in range(0, part_length, _AT_ONCE):
        length, outside = min(_AT_ONCE, part_length - start), False
        for part in range(_PARTS):
            for i in range(length):
                element = np.uint64(part * part_length + start + i)
                row, col = np.uint64(a[element] - low_a), np.uint64(b[element] - low_b)
                outside |= (row >= height) | (col >= width)  # type: ignore[assignment]
                places[part, i] = np.uint32(row) * np.uint32(width) + np.uint32(col)
        if outside:
            return False
        if len(counters):
            _count_places(places, length, counters)
        else:
            _count_places(places, length, grid)
        if start % _CARRY_EVERY == 0 or start + length == part_length:
            for place in range(len(counters)):
                grid[place] += counters[place]
                counters[place] = 0
    for last in range(_PARTS * part_length, len(a)):
        row, col = np.uint64(a[last] - low_a), np.uint64(b[last] - low_b)
        if row >= height or col >= width:
            return False
        grid[row * width + col] += 1
    return True


@kernel(OUT_INTS, OUT_INDICES, OUT_INTS, nogil=False)
def drop_empty(sizes: NDArray, indices: NDArray, renumbered: NDArray) -> int:
    """Move the non-zero sizes to the front, and count them. `indices` are renumbered to match.

    `renumbered` is working space, with a place for each size.
    """
    used = 0
    for i in range(len(sizes)):
        size = sizes[i]
        sizes[np.uint64(used)], renumbered[i] = size, used
        used += size > 0
    if used < len(sizes):
        for i in range(len(indices)):
            indices[i] = renumbered[np.uint32(indices[i])]
    return used


_drop_empty = as_helper(drop_empty)


@helper
@allocating
def _non_empty(sizes: NDArray, indices: NDArray) -> NDArray:
    kept = sizes.copy()
    return kept[: _drop_empty(kept, indices, np.empty(len(sizes), np.int64))]


@kernel(INDICES, INT, INT)
@allocating
def sum_dense(grid: NDArray, height: int, width: int) -> tuple[NDArray, NDArray, int]:
    """The row sums, the column sums and the sum of squares of a flat grid."""
    row_sums, col_sums = np.empty(height, np.int64), np.zeros(width, np.int64)
    squares = 0
    for row in range(height):
        line, total = grid[row * width : (row + 1) * width], 0
        for col in range(width):
            total += line[col]
            col_sums[col] += line[col]
            squares += line[col] * line[col]
        row_sums[row] = total
    return row_sums, col_sums, squares


@kernel(INDICES, INTS, INTS, INT)
@allocating
def compress_dense(grid: NDArray, row_sums: NDArray, col_sums: NDArray, n: int) -> TableArrays:
    """The non-zero entries of a flat grid that holds n elements."""
    room, width = min(n, len(grid)) + 1, len(col_sums)
    rows, cols = np.empty(room, np.int32), np.empty(room, np.int32)
    counts = np.empty(room, np.int64)
    used = np.uint64(0)
    for row in range(len(row_sums)):
        line = grid[row * width : (row + 1) * width]
        for col in range(width):
            rows[used], cols[used], counts[used] = row, col, line[col]
            used += np.uint64(line[col] > 0)
    rows, cols = rows[:used], cols[:used]
    return rows, cols, counts[:used], _non_empty(row_sums, rows), _non_empty(col_sums, cols)


@kernel(INTS, INT, OUT_INDICES, OUT_INDICES, OUT_INDICES, OUT_INTS)
def tally_rows(
    row_sums: NDArray, first_row: int, seen: NDArray, rows: NDArray, cols: NDArray, counts: NDArray
) -> int:
    """Merge elements into entries, and return the number of entries.

    `cols` holds each element's column, row after row, and is overwritten by the entries' columns.
    `seen` holds a zero for each column. The loops have no branch that is hard to predict.
    """
    one = np.uint64(1)
    start = used = np.uint64(0)
    for row in range(len(row_sums)):
        first, stop = used, start + np.uint64(row_sums[row])
        for i in range(start, stop):
            col = np.uint32(cols[i])
            before = seen[col]
            seen[col] = before + 1
            cols[used] = col
            used += np.uint64(before == 0)
        entry = first
        while entry < used:
            col = np.uint32(cols[entry])
            rows[entry], counts[entry] = first_row + row, seen[col]
            seen[col] = 0
            entry += one
        start = stop
    return np.int64(used)  # type: ignore[return-value]


@kernel(INTS, INT, OUT_INDICES, OUT_INDICES, OUT_INDICES, OUT_INTS)
def tally_sparse_rows(
    row_sums: NDArray, first_row: int, seen: NDArray, rows: NDArray, cols: NDArray, counts: NDArray
) -> int:
    """The same as `tally_rows`, and faster where a row seldom meets a column twice.

    `seen` keeps the place of each column's latest entry. It may start with any numbers, since a
    place is believed only if it lies in the current row and holds that column.
    """
    i = used = np.uint64(0)
    one = np.uint64(1)
    for row in range(len(row_sums)):
        first, stop = used, i + np.uint64(row_sums[row])
        while i < stop:
            col = cols[i]
            place = np.uint64(np.uint32(seen[np.uint32(col)]))
            if place - first < used - first and cols[place] == col:
                counts[place] += 1
            else:
                rows[used], cols[used], counts[used] = first_row + row, col, 1
                seen[np.uint32(col)] = used
                used += one
            i += one
    return np.int64(used)  # type: ignore[return-value]


def has_sparse_rows(n: float, height: float, width: float) -> bool:
    """Whether `tally_sparse_rows` is the faster of the two. They give the same entries."""
    return 4 * n < height * width


_tally_rows = as_helper(tally_rows)


@kernel(INTS, INTS, INT, INT, INT, INT, OUT_INDICES, OUT_INDICES, OUT_INTS)
@allocating
def count_sorted(
    a: NDArray,
    b: NDArray,
    low_a: int,
    span_a: int,
    low_b: int,
    span_b: int,
    rows: NDArray,
    cols: NDArray,
    counts: NDArray,
) -> TableArrays:
    """Count by sorting the elements into rows, in memory that follows N and never k²."""
    row_sums, col_sums = np.zeros(span_a, np.int64), np.zeros(span_b, np.int64)
    for i in range(len(a)):
        row_sums[np.uint64(a[i] - low_a)] += 1
    next_free = np.empty(span_a, np.uint32)
    total = 0
    for row in range(span_a):
        next_free[row] = total
        total += row_sums[row]
    for i in range(len(a)):
        place = np.uint64(a[i] - low_a)
        cols[next_free[place]] = b[i] - low_b
        next_free[place] += 1
    used = _tally_rows(row_sums, 0, np.zeros(span_b, np.int32), rows, cols, counts)
    rows, cols = rows[:used], cols[:used]
    for i in range(used):
        col_sums[np.uint32(cols[i])] += counts[i]
    return rows, cols, counts[:used], _non_empty(row_sums, rows), _non_empty(col_sums, cols)
