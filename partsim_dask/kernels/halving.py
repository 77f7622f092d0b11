"""A fair coin for each element, counted by cluster. One random word holds 64 coins."""

import numpy as np
from numpy.typing import NDArray

from partsim_dask.kernels.bits import advance
from partsim_dask.kernels.jit import INTS, OUT_INTS, STATE, helper, kernel
from partsim_dask.kernels.variates import binomial

_U = np.uint64
# For a larger cluster, one binomial draw is cheaper. A change here changes what a seed gives.
_MOST_COINS = 4096


@helper
def _count_ones(bits: np.uint64) -> int:
    """The set bits, added in pairs, then fours, then bytes."""
    bits -= (bits >> _U(1)) & _U(0x5555555555555555)
    bits = (bits & _U(0x3333333333333333)) + ((bits >> _U(2)) & _U(0x3333333333333333))
    bits = (bits + (bits >> _U(4))) & _U(0x0F0F0F0F0F0F0F0F)
    return np.int64((bits * _U(0x0101010101010101)) >> _U(56))  # type: ignore[return-value]


@kernel(STATE, INTS, OUT_INTS)
def toss_coins(state: NDArray, sizes: NDArray, heads: NDArray) -> int:
    """Write each cluster's number of heads, and return their total."""
    total = 0
    for cluster in range(len(sizes)):
        left, count = sizes[cluster], 0
        if left > _MOST_COINS:
            count = binomial(state, left, 1.0, 1.0)
        else:
            words = state[0], state[1], state[2], state[3]
            while left > 0:
                bits, words = advance(words)
                count += _count_ones(bits >> _U(max(64 - left, 0)))
                left -= 64
            state[0], state[1], state[2], state[3] = words
        heads[cluster] = count
        total += count
    return total
