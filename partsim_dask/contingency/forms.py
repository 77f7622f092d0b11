"""How a table is kept in memory, and how its quantities are computed from that form."""

from collections.abc import Callable, Collection, Iterator
from typing import Any, NoReturn, TypeVar

from numpy.typing import NDArray

from partsim_dask.contingency.building import SparseCounts
from partsim_dask.contingency.counting import DenseCounts
from partsim_dask.contingency.quantities import (
    Block,
    Entropy,
    Pairs,
    add_entropies,
    pairs_from_squares,
    read_only,
    square_total,
)
from partsim_dask.kernels.counting import TableArrays, compress_dense

T = TypeVar("T")


class SparseForm:
    """A table kept as its non-zero entries. Other forms override some of these methods."""

    __slots__ = ("_known", "n")
    n: int
    # What has been computed so far, by its name or by the function that computed it.
    _known: dict[Any, Any]

    def __init__(self, cells: TableArrays, n: int) -> None:
        self._start(n, arrays=SparseCounts._make(cells))

    def _start(self, n: int, **known: Any) -> None:
        object.__setattr__(self, "n", n)
        object.__setattr__(self, "_known", known)

    def __setattr__(self, name: str, value: Any = None) -> NoReturn:
        raise AttributeError(
            f"a table is immutable, so {name!r} cannot be changed; work on a copy of the value, "
            "or keep a result with table.shared(function)"
        )

    __delattr__ = __setattr__

    def _once(self, name: str, compute: Callable[[], T]) -> T:
        if name not in self._known:
            self._known[name] = compute()
        return self._known[name]

    def _arrays(self) -> SparseCounts:
        return self._known["arrays"]

    def _margins(self) -> tuple[NDArray, NDArray]:
        arrays = self._arrays()
        return arrays.row_sums, arrays.col_sums

    def _lock_margins(self) -> list[NDArray]:
        """Measures get fresh views of these, so that reshaping one changes nothing for others."""
        return [read_only(sizes) for sizes in self._margins()]

    def _blocks(self) -> Iterator[Block]:
        arrays = self._arrays()
        yield Block(arrays.rows, arrays.cols, arrays.counts)

    def _fold_all(self, steps: Collection[Callable[..., Any]]) -> None:
        states = dict.fromkeys(steps)
        for block in self._blocks():
            for step, state in states.items():
                seen = Block(read_only(block.rows), read_only(block.cols), read_only(block.counts))
                states[step] = step(self, seen, state)
        self._known.update(states)

    def _read_ahead(self, reads: Collection[Any]) -> None:
        """Compute together what is about to be read, where that is cheaper than one by one."""

    def _is_identical(self) -> bool:
        arrays = self._arrays()
        return len(arrays.counts) == len(arrays.row_sums) == len(arrays.col_sums)

    def _count_pairs(self) -> Pairs:
        arrays = self._arrays()
        parts = arrays.counts, arrays.row_sums, arrays.col_sums
        return pairs_from_squares(self.n, *[square_total(part, self.n) for part in parts])

    def _sum_entropies(self) -> Entropy:
        arrays = self._arrays()
        block = Block(arrays.rows, arrays.cols, arrays.counts)
        return add_entropies(self, block, None).in_bits(self.n)

    def __setstate__(self, state: tuple[None, dict[str, Any]]) -> None:
        """Load a pickle made by release 0.1, which holds the slots that a table had then."""
        _, slots = state
        if "_base" in slots:
            self._start(slots["n"], base=slots["_base"], factor=slots["_factor"])
        else:
            self._start(slots["n"], arrays=SparseCounts._make(slots["_cells"]))


class GridForm(SparseForm):
    """A table counted on a grid. Its entries are picked out only if a measure asks for them."""

    __slots__ = ()

    def __init__(self, grid: DenseCounts, n: int) -> None:
        rows, cols = (int(sums @ sums) for sums in (grid.row_sums, grid.col_sums))
        pairs = pairs_from_squares(n, grid.squares, rows, cols)
        self._start(n, grid=grid, pairs=pairs, identical=grid.squares == rows == cols)

    def _arrays(self) -> SparseCounts:
        return self._once("arrays", self._compress)

    def _margins(self) -> tuple[NDArray, NDArray]:
        grid = self._known["grid"]
        return self._once("margins", lambda: (_positive(grid.row_sums), _positive(grid.col_sums)))

    def __setstate__(self, state: tuple[None, dict[str, Any]]) -> None:
        _, slots = state
        self._start(slots["n"], grid=slots["_grid"])

    def _compress(self) -> SparseCounts:
        grid = self._known["grid"]
        return SparseCounts._make(compress_dense(grid.counts, grid.row_sums, grid.col_sums, self.n))


def _positive(sizes: NDArray) -> NDArray:
    return sizes[sizes > 0]
