"""The exact variance of MI over all shuffles of two partitions whose cluster sizes are given.

Up to a constant, N·MI is Σ g(X) over the entries X, with g(x) = x·log x. Summing the covariance of
every two entries directly takes a time of order N³. Here each g(X) is instead expanded in the
orthonormal (Hahn) polynomials p_r of its own hypergeometric law. Polynomials of different degrees
are uncorrelated even between entries. Those of one degree r have a correlation that is the product
of a factor for the rows and a factor for the columns. The factor is 1 for a cluster with itself.
For two clusters of sizes a and a' it is (−1)^r·u(a)·u(a'), where

    u(a)² = a (a − 1) … (a − r + 1) / ((n − a)(n − a − 1) … (n − a − r + 1)).

Each degree therefore takes one pass over the pairs of distinct sizes, and the coefficients fall
below rounding within DEGREES of them. `expected_information` defines narrow and wide laws.
"""

import decimal
import functools
import itertools
import math

import numpy as np
from numpy.typing import NDArray

from partsim_dask.kernels.expected_information import NEGLIGIBLE, REACH, WIDE, likeliest_overlap
from partsim_dask.kernels.jit import FLOATS, INT, INTS, allocating, helper, kernel

DEGREES = 64


@functools.cache
def differences_of_x_log_x() -> NDArray:
    """The r-th forward difference of g at x, at the place r·REACH + x."""
    # The last difference is about 1e-81, and is taken between numbers of about 1e3.
    with decimal.localcontext(decimal.Context(prec=125)):
        row = [x * decimal.Decimal(max(x, 1)).ln() for x in range(REACH + DEGREES)]
        rows = []
        for _ in range(DEGREES):
            rows.append(row[:REACH])
            row = [after - before for before, after in itertools.pairwise(row)]
    return np.array(rows, float).ravel()


@helper
def _off_diagonal(r: int, a: int, b: int, n: int) -> float:
    """The weight of p_r in X·p_(r − 1)."""
    rest = n - 2.0 * r
    sizes = (a - r + 1.0) * (b - r + 1.0) * (n - a - r + 1.0) * (n - b - r + 1.0)
    return math.sqrt(r * sizes * (n - r + 2) / ((rest + 1) * (rest + 3))) / (rest + 2)


@helper
def _expand_narrow(
    a: int, b: int, n: int, differences: NDArray, weights: NDArray, coefficients: NDArray
) -> tuple[float, int]:
    """Fill in the coefficients of g(X). Return its slope on X, and the highest degree filled.

    By Rodrigues's formula, the coefficient of p_r is a multiple of the mean r-th difference of g
    under a law that is X's with r elements taken from each cluster. No term of that mean cancels.
    """
    rest, low = n - a - b, likeliest_overlap(a, b, n)
    high, weights[low] = low, 1.0
    while high < min(a, b, REACH - 1) and weights[high] > NEGLIGIBLE:
        ratio = float(a - high) * (b - high) / ((high + 1.0) * (rest + high + 1))
        weights[high + 1], high = weights[high] * ratio, high + 1
    # The later laws lie lower, where the differences are larger too, so this side goes far.
    while low > max(0, -rest) and weights[low] > 1e-150:
        ratio = float(low) * (rest + low) / ((a - low + 1.0) * (b - low + 1))
        weights[low - 1], low = weights[low] * ratio, low - 1
    slope, multiple, mass, r = 0.0, 1.0, 1.0, 0
    for r in range(1, min(a, b, n - a, n - b, DEGREES - 1) + 1):
        rescale, mass, total = 1 / mass, 0.0, 0.0
        for x in range(low, high + 1):
            weights[x] *= (a - x - r + 1.0) * (b - x - r + 1.0) * rescale
            mass += weights[x]
            total += weights[x] * differences[r * REACH + x]
        multiple *= _off_diagonal(r, a, b, n) / r
        coefficients[r] = multiple * total / mass
        if r == 1:
            slope = total / mass
        elif abs(coefficients[r]) < 1e-13 * coefficients[2]:
            break
    return slope, r


@helper
def _expand_wide(a: int, b: int, n: int, work: NDArray, coefficients: NDArray) -> tuple[float, int]:
    """As `_expand_narrow`, from Taylor's series of g in t = (X − mean) / mean.

    Horner's rule sums the series, and the three-term recurrence of the p_r multiplies by t.
    """
    mean, power = float(a) * b / n, 4
    while (power - 2) * math.log(power / (math.e * mean)) > -66:
        power += 2
    top = min(power, n - a, n - b)
    diagonal, beside = work[:DEGREES], work[DEGREES:]
    skew, shift = (n - 2.0 * a) * (n - 2.0 * b) / (2 * n), 0.0
    for r in range(top + 1):
        before, shift = shift, r * skew / (n - 2 * r)
        diagonal[r] = ((r + 1) * shift - r * before) / mean
        beside[r] = _off_diagonal(r + 1, a, b, n) / mean if r < top else 0.0
        coefficients[r] = 0.0
    coefficients[top + 1] = 0.0
    for order in range(power, 0, -1):
        if order > 1:
            coefficients[0] += (-mean if order % 2 else mean) / (order * (order - 1))
        from_below = 0.0
        for r in range(min(top, power - order + 1) + 1):
            own = coefficients[r]
            coefficients[r] = from_below + diagonal[r] * own + beside[r] * coefficients[r + 1]
            from_below = beside[r] * own
    return math.log(mean) + 1 + coefficients[1] / (beside[0] * mean), top


@helper
def _fill_factors(size: int, n: int, factors: NDArray) -> None:
    """u(size) at each degree. It is capped only where every coefficient that it meets is 0."""
    factor = 1.0
    for r in range(1, DEGREES):
        factor *= (
            math.sqrt((size - r + 1) / (n - size - r + 1)) if r <= min(size, n - size) else 0.0
        )
        factors[r] = factor = min(factor, 1e100)


@helper
def _row_share(
    r: int,
    factor: float,
    repeats: float,
    own: NDArray,
    earlier: NDArray,
    factors: NDArray,
    repeats_b: NDArray,
) -> float:
    """What the rows of one size add at degree r: among themselves, and with the earlier rows.

    `earlier` holds the earlier rows' coefficients, weighted by their factors, and is updated.
    Running sums over earlier rows and columns avoid subtracting each one's product with itself.
    """
    sign = -1.0 if r % 2 else 1.0
    alike = 1 + sign * (repeats - 1) * factor * factor
    total = own_so_far = partner_so_far = 0.0
    for j in range(len(repeats_b)):
        x, u, times = own[j, r], factors[j, r], repeats_b[j]
        partner = alike * x + 2 * sign * factor * earlier[j, r]
        across = (times - 1) * u * x * partner + x * partner_so_far + partner * own_so_far
        total += times * (x * partner + sign * u * across)
        own_so_far += times * u * x
        partner_so_far += times * u * partner
        earlier[j, r] += repeats * factor * x
        own[j, r] = 0.0
    return repeats * total


@kernel(INTS, FLOATS, INTS, FLOATS, INT, FLOATS)
@allocating
def information_variance(
    sizes_a: NDArray,
    repeats_a: NDArray,
    sizes_b: NDArray,
    repeats_b: NDArray,
    n: int,
    differences: NDArray,
) -> float:
    """Var MI in bits², for two or more clusters a side. Memory follows the distinct sizes of b."""
    width = len(sizes_b)
    own, earlier = np.zeros((width, DEGREES)), np.zeros((width, DEGREES))
    row_factors, col_factors = np.empty(DEGREES), np.empty((width, DEGREES))
    slopes, mean_slopes, work = np.empty(width), np.zeros(width), np.empty(REACH)
    for j in range(width):
        _fill_factors(sizes_b[j], n, col_factors[j])
    linear = curved = elements_so_far = 0.0
    for i in range(len(sizes_a)):
        a, top, row_slope = sizes_a[i], 0, 0.0
        for j in range(width):
            b = sizes_b[j]
            if float(a) * b >= float(WIDE) * n:
                slopes[j], degree = _expand_wide(a, b, n, work, own[j])
            else:
                slopes[j], degree = _expand_narrow(a, b, n, differences, work, own[j])
            top = max(top, degree)
            row_slope += repeats_b[j] * b / n * slopes[j]
        # The margins are fixed, so degree 1 adds only what is left of the slopes once the means of
        # their row and column are taken off. Welford's update takes off the column's.
        elements = repeats_a[i] * a
        share = elements / (elements_so_far + elements)
        for j in range(width):
            left = slopes[j] - row_slope - mean_slopes[j]
            linear += repeats_b[j] * sizes_b[j] * elements_so_far * share * left * left
            mean_slopes[j] += share * left
        elements_so_far += elements
        _fill_factors(a, n, row_factors)
        for r in range(2, top + 1):
            curved += _row_share(
                r, row_factors[r], repeats_a[i], own, earlier, col_factors, repeats_b
            )
    return (linear / (n - 1) + curved) / (n * math.log(2)) ** 2
