"""A deck with one card for each element, marked with its column: laying it out, and shuffling it.

Dealing a shuffled deck to the rows pairs two partitions at random.
"""

import numpy as np
from numpy.typing import NDArray

from partsim_dask.kernels.bits import advance, scale_halves
from partsim_dask.kernels.jit import INT, INTS, OUT_INDICES, STATE, allocating, kernel, prefetch

_U = np.uint64
# Cards are laid this many at a time, so a deck needs that much spare room at its end.
SPARE_CARDS = 8
_SWAPS_AHEAD = 512


@kernel(INTS, INT, OUT_INDICES)
def lay_deck(col_sums: NDArray, first_col: int, deck: NDArray) -> None:
    """Write each column's number as many times as it has elements."""
    stop = 0
    for col in range(len(col_sums)):
        place = stop
        stop += col_sums[col]
        while place < stop:
            for offset in range(SPARE_CARDS):
                deck[_U(place + offset)] = first_col + col
            place += SPARE_CARDS


@kernel(STATE, OUT_INDICES, INT)
def shuffle_small(state: NDArray, deck: NDArray, n: int) -> None:
    """Fisher and Yates's shuffle of the first n cards, from the last, two cards to a draw."""
    words, left, one = (state[0], state[1], state[2], state[3]), _U(n), _U(1)
    while left > one:
        bits, words = advance(words)
        first, second, is_fair = scale_halves(bits, left, left - one)
        if is_fair:
            left -= one
            deck[left], deck[first] = deck[first], deck[left]
            left -= one
            deck[left], deck[second] = deck[second], deck[left]
    state[0], state[1], state[2], state[3] = words


@kernel(STATE, OUT_INDICES, INT, INT)
@allocating
def shuffle_large(state: NDArray, deck: NDArray, start: int, stop: int) -> None:
    """The same swaps as `shuffle_small`, for the cards from `start` - 1 down to `stop`.

    A deck that outgrows the processor's cache makes each swap wait for memory. Here many places
    are drawn and requested before any is swapped, so that the waits overlap.
    """
    words, left, one = (state[0], state[1], state[2], state[3]), _U(start), _U(1)
    places = np.empty(_SWAPS_AHEAD, np.uint32)
    while left > _U(stop) + one:
        wanted, drawn = min(_U(_SWAPS_AHEAD), left - _U(stop)) & ~one, _U(0)
        while drawn < wanted:
            bits, words = advance(words)
            first, second, is_fair = scale_halves(bits, left - drawn, left - drawn - one)
            if is_fair:
                prefetch(deck.ctypes.data + first * _U(deck.itemsize))
                prefetch(deck.ctypes.data + second * _U(deck.itemsize))
                places[drawn], places[drawn + one] = first, second
                drawn += _U(2)
        for i in range(wanted):
            left -= one
            deck[left], deck[places[i]] = deck[places[i]], deck[left]
    state[0], state[1], state[2], state[3] = words
