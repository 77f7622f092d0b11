"""The quantities that measures read off a table, as records with named fields."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from partsim_dask.kernels.sums import LIMB_BITS, add_conditionals, margin_entropy, square_sum


class Pairs(NamedTuple):
    """Unordered pairs of elements, as exact Python integers."""

    n11: int  # together in both partitions
    n10: int  # together in a only
    n01: int  # together in b only
    n00: int  # apart in both


class Entropy(NamedTuple):
    """Entropies in bits, each summed directly so that none loses digits to a difference."""

    a: float
    b: float
    a_given_b: float
    b_given_a: float


class Histogram(NamedTuple):
    """The distinct non-zero counts in a table, rising, and how many entries have each."""

    counts: NDArray[np.int64]
    entries: NDArray[np.int64]


class Block(NamedTuple):
    """Some or all of the non-zero entries of a table: the row, column and count of each."""

    rows: NDArray[np.int32]
    cols: NDArray[np.int32]
    counts: NDArray[np.int64]

    def part(self, start: int, stop: int | None) -> "Block":
        return Block(self.rows[start:stop], self.cols[start:stop], self.counts[start:stop])

    def where(self, kept: NDArray[np.bool_]) -> "Block":
        return Block(self.rows[kept], self.cols[kept], self.counts[kept])


def empty_block(room: int) -> Block:
    """Room for entries. What is never written to takes no memory."""
    return Block(np.empty(room, np.int32), np.empty(room, np.int32), np.empty(room, np.int64))


def concatenated(blocks: Iterable[Block]) -> Block:
    return Block._make(map(np.concatenate, zip(*blocks, strict=True)))


def read_only(array: NDArray) -> NDArray:
    """A view of the array that cannot be written to, even by resetting its `writeable` flag."""
    return np.asarray(array.data.toreadonly())


def pairs_from_squares(n: int, entries: Any, rows: Any, cols: Any) -> Pairs:
    """The pair counts, from the sums of the squared entries, row sums and column sums.

    Given arrays of sums, it gives arrays of counts.
    """
    apart = n * n - rows - cols + entries
    return Pairs((entries - n) // 2, (rows - entries) // 2, (cols - entries) // 2, apart // 2)


def joined(high: Any, low: Any) -> Any:
    """A sum of squares, from the two parts in which a kernel gives it."""
    return (high << 2 * LIMB_BITS) + low


def repeated_pairs(n: int, pairs: Pairs, factor: int) -> Pairs:
    """The pair counts after each of the n elements is repeated `factor` times."""
    n11, n10, n01, n00 = pairs
    square, among_copies = factor * factor, n * factor * (factor - 1) // 2
    return Pairs(n11 * square + among_copies, n10 * square, n01 * square, n00 * square)


def square_total(counts: NDArray, n: int) -> int:
    """The exact sum of the squares of counts that add up to n or less."""
    return joined(*square_sum(counts, n))


def add_squares(table: Any, block: Block, total: int | None) -> int:
    """The step that sums the squares of a table's entries."""
    return (total or 0) + square_total(block.counts, table.n)


class EntropySums(NamedTuple):
    row_logs: NDArray
    col_logs: NDArray
    totals: Entropy  # in nats, times the number of elements

    def in_bits(self, n: int) -> Entropy:
        scale = n * math.log(2)
        return Entropy._make([total / scale for total in self.totals])


def add_entropies(table: Any, block: Block, sums: EntropySums | None) -> EntropySums:
    """The step that sums a table's entropies."""
    row_sums, col_sums = table._margins()
    if sums is None:
        row_logs, col_logs = np.empty(len(row_sums)), np.empty(len(col_sums))
        a, b = (
            margin_entropy(row_sums, table.n, row_logs),
            margin_entropy(col_sums, table.n, col_logs),
        )
        a_given_b = b_given_a = 0.0
    else:
        row_logs, col_logs, (a, b, a_given_b, b_given_a) = sums
    added = add_conditionals(*block, row_sums, col_sums, row_logs, col_logs, a_given_b, b_given_a)
    return EntropySums(row_logs, col_logs, Entropy(a, b, *added))


def add_to_histogram(table: Any, block: Block, so_far: Histogram | None) -> Histogram:
    """The step that builds a table's histogram."""
    if block.counts.max() <= len(block.counts):
        every = np.bincount(block.counts)
        counts = np.flatnonzero(every)
        entries = every[counts]
    else:
        counts, entries = np.unique(block.counts, return_counts=True)
    if so_far is None:
        return Histogram(counts, entries)
    distinct, places = np.unique(np.append(so_far.counts, counts), return_inverse=True)
    totals = np.zeros(len(distinct), np.int64)
    np.add.at(totals, places, np.append(so_far.entries, entries))
    return Histogram(distinct, totals)
