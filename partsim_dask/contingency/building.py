"""The arrays of a table, built from entries, weighted labels or a matrix of counts."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from partsim_dask.errors import LabelError

MAX_ELEMENTS = 10**15


class SparseCounts(NamedTuple):
    """The non-zero entries of a table, and its margins. No row or column is empty."""

    rows: NDArray[np.int32]
    cols: NDArray[np.int32]
    counts: NDArray[np.int64]
    row_sums: NDArray[np.int64]
    col_sums: NDArray[np.int64]


def from_entries(rows: NDArray, cols: NDArray, counts: NDArray) -> SparseCounts:
    """Drop the zeros from distinct entries, and number the rows and columns that remain from 0."""
    kept = counts > 0
    counts = np.ascontiguousarray(counts[kept], dtype=np.int64)
    (rows, row_sums), (cols, col_sums) = (_numbered(side[kept], counts) for side in (rows, cols))
    return SparseCounts(rows, cols, counts, row_sums, col_sums)


def from_weights(a: NDArray, b: NDArray, weights: NDArray) -> SparseCounts:
    """Add up the weights of the elements that have the same pair of integer labels."""
    check_total(weights)
    if not weights.all():
        a, b, weights = (array[weights > 0] for array in (a, b, weights))
    (rows, row_sums), (cols, col_sums) = _numbered(a, weights), _numbered(b, weights)
    places = rows * np.int64(len(col_sums)) + cols
    if len(row_sums) * len(col_sums) <= 2 * len(places):
        counts = np.bincount(places, weights)
        places = np.flatnonzero(counts)
        counts = counts[places]
    else:
        order = np.argsort(places)
        places = places[order]
        firsts = np.flatnonzero(np.diff(places, prepend=-1))
        places, counts = places[firsts], np.add.reduceat(weights[order], firsts)
    rows, cols = (side.astype(np.int32) for side in np.divmod(places, len(col_sums)))
    return SparseCounts(rows, cols, counts.astype(np.int64), row_sums, col_sums)


def _numbered(labels: NDArray, counts: NDArray) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    """The rank of each label among the distinct ones, and the total count of each of those."""
    if labels.min() < 0 or labels.max() > 4 * len(labels):
        labels = np.unique(labels, return_inverse=True)[1]
    # This is exact, since float64 holds every whole number up to MAX_ELEMENTS.
    sizes = np.bincount(labels, weights=counts).astype(np.int64)
    return (np.cumsum(sizes > 0, dtype=np.int32) - 1)[labels], sizes[sizes > 0]


def check_total(counts: NDArray[np.int64]) -> None:
    # The float sum guards the integer sum against overflow.
    if counts.sum(dtype=float) > 2 * MAX_ELEMENTS or counts.sum() > MAX_ELEMENTS:
        raise LabelError(
            f"the counts sum to more than the limit of {MAX_ELEMENTS:.0e}; scale them down"
        )
    if not counts.any():
        raise LabelError("the table is empty; give at least one count above 0")


def matrix_entries(matrix: Any) -> tuple[NDArray, NDArray, NDArray[np.int64]]:
    """The rows, columns and counts of the non-zero entries of a dense or sparse matrix."""
    if hasattr(matrix, "tocoo") and matrix.ndim == 2:
        sparse = matrix.tocoo(copy=True)
        sparse.data = whole_counts(sparse.data)
        sparse.sum_duplicates()
        return sparse.row, sparse.col, sparse.data
    dense = dense_counts(matrix)
    rows, cols = np.nonzero(dense)
    return rows, cols, dense[rows, cols]


def dense_counts(matrix: Any) -> NDArray[np.int64]:
    try:
        dense = np.ma.filled(matrix, -1) if np.ma.is_masked(matrix) else np.asarray(matrix)
    except ValueError:
        raise LabelError("the rows of counts differ in length; give a matrix") from None
    if dense.ndim != 2:
        raise LabelError(f"the counts have {dense.ndim} dimensions; give a matrix, with 2")
    return whole_counts(dense)


def whole_counts(values: NDArray, holder: str = "the table") -> NDArray[np.int64]:
    if values.dtype == np.int64 and (values.view(np.uint64) <= MAX_ELEMENTS).all():
        return values
    try:
        if values.dtype.kind not in "iubfO":
            raise TypeError
        numbers = values.astype(float)
    except (TypeError, ValueError, OverflowError):
        raise LabelError(f"{holder} holds something other than counts; use whole numbers") from None
    wrong = ~((numbers >= 0) & (numbers <= MAX_ELEMENTS) & (numbers == np.floor(numbers)))
    if wrong.any():
        raise LabelError(
            f"{values[wrong][0]} in {holder} is not a count; use whole numbers from 0 to "
            f"{MAX_ELEMENTS:.0e}"
        )
    return numbers.astype(np.int64)


def checked_weights(labels: Any, weights: Any, count: int) -> NDArray[np.int64]:
    """One whole number for each of `count` labels, in the labels' order."""
    own: Any = getattr(weights, "index", None)
    theirs = getattr(labels, "index", None)
    if hasattr(own, "equals") and hasattr(theirs, "equals") and not own.equals(theirs):
        raise LabelError("the indexes of weights and a differ; pass weights.reindex(a.index)")
    values = np.ma.filled(weights, -1) if np.ma.is_masked(weights) else np.asarray(weights)
    if values.shape != (count,):
        raise LabelError(f"weights has shape {values.shape}; give one for each of {count:,} labels")
    return whole_counts(values, "weights")
