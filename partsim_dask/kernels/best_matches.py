"""What became of each reference cluster, and of each element, in another clustering."""

import math

import numpy as np
from numpy.typing import NDArray

from partsim_dask.kernels.jit import FLOATS, INDICES, INT, INTS, allocating, helper, kernel

OUT_FLOATS = FLOATS.copy(readonly=False)


@helper
def _keep_largest_two(top: NDArray, line: int, count: int, partner: int) -> None:
    """A row of `top` is (count, partner, count, partner). Ties go to the lower partner."""
    if count > top[line, 2] or (count == top[line, 2] and partner < top[line, 3]):
        if count > top[line, 0] or (count == top[line, 0] and partner < top[line, 1]):
            top[line, 2], top[line, 3] = top[line, 0], top[line, 1]
            top[line, 0], top[line, 1] = count, partner
        else:
            top[line, 2], top[line, 3] = count, partner


@kernel(INDICES, INDICES, INTS, INTS, INTS)
@allocating
def match_rows(
    rows: NDArray, cols: NDArray, counts: NDArray, row_sums: NDArray, col_sums: NDArray
) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    """Four arrays that describe the rows of a table, in time that is linear in its entries.

    They are each row's (best column by Jaccard index, count there, number of entries); its
    (Jaccard index, part of N·VI in nats, disagreeing pairs); and the two largest entries of each
    row and of each column, where a count of 0 stands for none.
    """
    matches, sums = np.zeros((len(row_sums), 3), np.int64), np.zeros((len(row_sums), 3))
    row_top = np.zeros((len(row_sums), 4), np.int64)
    col_top = np.zeros((len(col_sums), 4), np.int64)
    row_logs, col_logs = np.empty(len(row_sums)), np.empty(len(col_sums))
    for row in range(len(row_sums)):
        row_logs[row] = math.log(row_sums[row])
    for col in range(len(col_sums)):
        col_logs[col] = math.log(col_sums[col])
    for entry in range(len(counts)):
        row, col, count = rows[entry], cols[entry], counts[entry]
        left, joined = row_sums[row] - count, col_sums[col] - count
        jaccard = count / (count + left + joined)
        if jaccard > sums[row, 0] or (
            jaccard == sums[row, 0] and (count, -col) > (matches[row, 1], -matches[row, 0])
        ):
            matches[row, 0], matches[row, 1], sums[row, 0] = col, count, jaccard
        matches[row, 2] += 1
        if count == 1:
            # Most entries of a large table are 1, and need no logarithm of their own.
            sums[row, 1] += row_logs[row] + col_logs[col]
        else:
            sums[row, 1] += count * (math.log1p(left / count) + math.log1p(joined / count))
        sums[row, 2] += 0.5 * count * (left + joined)
        _keep_largest_two(row_top, row, count, col)
    # A loop of its own, so that the processor can overlap these scattered reads.
    for entry in range(len(counts)):
        _keep_largest_two(col_top, cols[entry], counts[entry], rows[entry])
    return matches, sums, row_top, col_top


@kernel(OUT_FLOATS, INDICES, INDICES, INT, INT)
@allocating
def add_company_kept(
    total: NDArray, a: NDArray, b: NDArray, a_clusters: int, b_clusters: int
) -> None:
    """Add to each element what its two clusters share, over the size of the larger one.

    An element with the label -1 on either side is left out.
    """
    starts, b_sizes = np.zeros(a_clusters + 1, np.int64), np.zeros(b_clusters, np.int64)
    for element in range(len(a)):
        if min(a[element], b[element]) >= 0:
            starts[a[element] + 1] += 1
            b_sizes[b[element]] += 1
    for cluster in range(a_clusters):
        starts[cluster + 1] += starts[cluster]
    # The labels of b, grouped by the clusters of a, in the order of the elements.
    grouped, free = np.empty(len(a), np.int32), starts.copy()
    for element in range(len(a)):
        if min(a[element], b[element]) >= 0:
            grouped[free[a[element]]] = b[element]
            free[a[element]] += 1
    shares, shared = np.empty(len(a)), np.zeros(b_clusters, np.int64)
    for cluster in range(a_clusters):
        start, stop = starts[cluster], starts[cluster + 1]
        for place in range(start, stop):
            shared[grouped[place]] += 1
        for place in range(start, stop):
            shares[place] = shared[grouped[place]] / max(stop - start, b_sizes[grouped[place]])
        for place in range(start, stop):
            shared[grouped[place]] = 0
    for element in range(len(a)):
        if min(a[element], b[element]) >= 0:
            total[element] += shares[starts[a[element]]]
            starts[a[element]] += 1
