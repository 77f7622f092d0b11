"""The information that it takes to send a table, which the reduced mutual informations subtract.

Results are in nats. Each side of a table comes as its distinct sizes and the number of each.
"""

import math

import numpy as np
from numpy.typing import NDArray

from partsim_dask.kernels.jit import FLOAT, FLOATS, INT, INTS, allocating, as_helper, helper, kernel
from partsim_dask.kernels.mutual_information import factorial_remainder, gamma_remainder

_GOLDEN_SHARE = (3 - math.sqrt(5)) / 2
# The search for a concentration α goes in steps of log α, and ends in an interval of log α.
_STEP = 1.5
_INTERVAL = 1e-6


@kernel(INTS, FLOATS, nogil=False)
def sum_remainders(sizes: NDArray, repeats: NDArray) -> float:
    """Σ log x! − (x·log x − x): what is left of the log-factorials after their leading terms."""
    total = 0.0
    for i in range(len(sizes)):
        total += repeats[i] * factorial_remainder(sizes[i])
    return total


@kernel(INTS, FLOATS, FLOAT, nogil=False)
def sum_log_multisets(sizes: NDArray, repeats: NDArray, kinds: float) -> float:
    """Σ log C(x + kinds − 1, x), the ways to share x things among a real number of kinds.

    The leading terms of the log-factorials are combined by hand, since they would cancel.
    """
    total, of_kinds = 0.0, gamma_remainder(kinds)
    for i in range(len(sizes)):
        x = sizes[i]
        leading = x * math.log1p(kinds / x) + (kinds - 1) * math.log1p(x / kinds)
        remainder = gamma_remainder(x + kinds) - factorial_remainder(x) - of_kinds
        total += repeats[i] * (leading + remainder)
    return total


_sum_log_multisets = as_helper(sum_log_multisets)


@helper
def _code_length(problem: tuple, log_alpha: float) -> float:
    entries, entry_repeats, totals, total_repeats, height = problem
    alpha = math.exp(log_alpha)
    of_columns = _sum_log_multisets(totals, total_repeats, height * alpha)
    return of_columns - _sum_log_multisets(entries, entry_repeats, alpha)


@helper
def _golden_section(problem: tuple, middle: float, least: float) -> float:
    """The least code length within a step of `middle`, where the length is `least`."""
    low, high = middle - _STEP, middle + _STEP
    while high - low > _INTERVAL:
        farther = high if high - middle > middle - low else low
        trial = middle + _GOLDEN_SHARE * (farther - middle)
        length = _code_length(problem, trial)
        if length < least:
            middle, trial, least = trial, middle, length
        if trial < middle:
            low = trial
        else:
            high = trial
    return least


@kernel(INTS, FLOATS, INTS, FLOATS, INT, INT)
@allocating
def shortest_dirichlet_code(
    entries: NDArray,
    entry_repeats: NDArray,
    totals: NDArray,
    total_repeats: NDArray,
    height: int,
    n: int,
) -> float:
    """−log of the chance of the entries given their column totals, at the best finite α.

    Each column is Dirichlet-multinomial over `height` rows, with one concentration α for all.
    The length can have several minima, so a coarse scan finds each before it is refined.
    """
    problem = entries, entry_repeats, totals, total_repeats, height
    # Unless every column is pure, the best α is above 1 / (height·n). From 1e6·n it acts as ∞.
    lowest = -math.log(float(height) * n) - _STEP
    lengths = np.empty(int((math.log(1e6 * n) - lowest) / _STEP) + 2)
    for i in range(len(lengths)):
        lengths[i] = _code_length(problem, lowest + i * _STEP)
    least = lengths[-1]
    for i in range(1, len(lengths) - 1):
        if lengths[i - 1] > lengths[i] <= lengths[i + 1]:
            least = min(least, _golden_section(problem, lowest + i * _STEP, lengths[i]))
    return least
