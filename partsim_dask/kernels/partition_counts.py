"""The laws of uniformly drawn partitions, in a time that does not grow with n.

A ratio of Stirling or Bell numbers is the chance that two given elements share a cluster.
"""

import math

import numpy as np
from numpy.typing import NDArray

from partsim_dask.kernels.jit import INT, allocating, helper, kernel
from partsim_dask.kernels.mutual_information import deviance, factorial_remainder


@helper
def _poisson_rate(surplus: float) -> float:
    """The rate at which a zero-truncated Poisson count has the mean 1 + surplus."""
    rate = min(2 * surplus, 1 + surplus)
    if surplus < 1e-4:
        return rate * (1 - surplus / 3 + 2 * surplus**2 / 9)
    for _ in range(8):
        filled = -math.expm1(-rate)
        rate -= (rate / filled - 1 - surplus) * filled**2 / (filled - rate * (1 - filled))
    return rate


@kernel(INT, INT)
@allocating
def stirling_ratio(n: int, k: int) -> float:
    """S(n − 1, k) / S(n, k), for 1 < k < n and n / k up to a few hundred.

    It equals rate/n · P(T = n − 1) / P(T = n), where T sums k zero-truncated Poisson counts of
    any rate. Both chances are Fourier integrals. With T centred on n, the trapezoid rule is
    exact to rounding, and all but the first few points are negligible.
    """
    surplus = (n - k) / k
    rate = _poisson_rate(surplus)
    chances = np.empty(int(rate + 12 * math.sqrt(rate)) + 20)  # of a count of 1, 2, ...
    chances[0] = rate / math.expm1(rate)
    variance = chances[0] * surplus**2
    for j in range(1, len(chances)):
        chances[j] = chances[j - 1] * rate / (j + 1)
        variance += chances[j] * (j - surplus) ** 2
    half = int(6 * math.sqrt(k * variance)) + 24
    at_n = below_n = 0.5
    for point in range(1, min(half, 80) + 1):
        angle = 2 * math.pi * point / (2 * half + 1)
        # One centred count's characteristic function, less 1, so that its k-th power is accurate.
        real = imaginary = 0.0
        for j in range(len(chances)):
            real -= 2 * chances[j] * math.sin((j - surplus) * angle / 2) ** 2
            imaginary += chances[j] * math.sin((j - surplus) * angle)
        modulus = math.exp(k / 2 * math.log1p(max(real * (2 + real) + imaginary**2, -1.0)))
        phase = k * math.atan2(imaginary, 1 + real)
        at_n += modulus * math.cos(phase)
        below_n += modulus * math.cos(phase + angle)
    return rate / n * below_n / at_n


@kernel(INT)
def bell_ratio(n: int) -> float:
    """B(n − 1) / B(n) for n > 1: by Dobinski's formula, the mean of 1/j under weights j^n / j!.

    The weights form a smooth peak, so a stride of a third of its width changes no digit.
    """
    log_peak = math.log(n)
    for _ in range(40):
        log_peak -= (log_peak - n * math.exp(-log_peak)) / (1 + n * math.exp(-log_peak))
    peak = int(math.exp(log_peak) + 0.5)
    stride = max(1, int(math.sqrt(peak / (1 + log_peak)) / 3))
    mass = shift = 0.0
    for step in range(-80, 81):
        offset = step * stride
        j = peak + offset
        if j > 0:
            log_weight = (n - j) * math.log1p(offset / peak) - offset * (math.log(peak) - 1)
            weight = math.exp(log_weight - factorial_remainder(j))
            mass += weight
            shift += weight * offset / j
    return (1 - shift / mass) / peak


@kernel(INT, INT)
@allocating
def binomial_sizes(n: int, k: int) -> tuple[NDArray, NDArray]:
    """Sizes, and weights in proportion to their chances, for one of k clusters of 200 or more.

    The law is a smooth peak, so a stride of half its standard deviation changes no digit of a mean.
    """
    mean = n / k
    stride = int(math.sqrt(mean * (1 - 1 / k)) / 2)
    sizes, weights = np.empty(51, np.int64), np.empty(51)
    for i in range(51):
        size = n // k + (i - 25) * stride
        above = (size * k - n) / k
        surprise = deviance(float(size), mean, above) + deviance(float(n - size), n - mean, -above)
        surprise += factorial_remainder(size) + factorial_remainder(n - size)
        sizes[i], weights[i] = size, math.exp(-surprise)
    return sizes, weights
