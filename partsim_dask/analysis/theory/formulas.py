"""The exact moments of scores of two independent partitions, from the laws of their sizes."""

import math
from fractions import Fraction

import numpy as np

from partsim_dask.analysis.theory.laws import OwnCluster, SizeLaw

# For each measure: its mean and its SD, which is NaN if it is not known.
Moments = dict[str, tuple[float, float]]
INFORMATION = ("mi", "expected_mi", "vi", "nmi", "nvi")
# From this mean on, three terms of a series give the mean logarithm of a count to eight digits.
_LARGE_COUNT = 1e4


def pair_moments(n: int, a: SizeLaw, b: SizeLaw) -> Moments:
    """The Rand index and its kin, and the scores that are corrected for chance."""
    # Given any cluster sizes, a corrected score averages 0. The exceptions are two single clusters
    # and two sets of singletons, which are identical and score 1.
    same = a.one_cluster * b.one_cluster + a.all_singletons * b.all_singletons
    found = {"ari": (same, math.nan), "ami": (same, math.nan)}
    if a.pair is not None and b.pair is not None:
        apart = a.pair * (1 - b.pair) + b.pair * (1 - a.pair)
        mean, std, pairs = float(apart), _rand_std(n, a, b), n * (n - 1)
        found |= {"ri": (float(1 - apart), std), "rand_distance": (mean, std)}
        found["mirkin"] = (mean * pairs, std * pairs)
        if a.fixed_sizes and b.fixed_sizes:
            found["ari"] = (same, std / mean if apart else 0.0)
    return found | {"ari_distance": (1 - same, found["ari"][1])}


def _rand_std(n: int, a: SizeLaw, b: SizeLaw) -> float:
    """The SD of RI, which is (1 + the mean over pairs of u·v) / 2.

    For a pair of elements, u is 1 if `a` joins them and −1 if not, and v is the same for `b`. Two
    pairs are the same, share one element, or share none, and each case has its own covariance.
    """
    mean = sharing = separate = Fraction(1)
    for law in (a, b):
        if law.pair is None or law.triple is None or law.two_pairs is None:
            return math.nan
        mean *= 2 * law.pair - 1
        sharing *= 4 * (law.triple - law.pair) + 1
        separate *= 4 * (law.two_pairs - law.pair) + 1
    products = 1 + 2 * (n - 2) * sharing + math.comb(n - 2, 2) * separate
    return math.sqrt(max(0.0, float(products / math.comb(n, 2) - mean**2))) / 2


def information_moments(n: int, a: SizeLaw, b: SizeLaw) -> Moments:
    """The means of MI and VI, in bits, and of their normalised forms where sizes are fixed.

    An entropy is the mean of log(N / s) over the elements, where s is the size of the element's
    cluster, or its entry of the table. So its mean needs only the law of one element's s.
    """
    if a.own_cluster is None or b.own_cluster is None:
        return {}
    whole = OwnCluster(1)
    in_a, in_b = (_log_excess(n, own, whole) for own in (a.own_cluster, b.own_cluster))
    mi = _log_excess(n, a.own_cluster, b.own_cluster) - in_a - in_b
    entropies = math.log2(a.own_cluster.k * b.own_cluster.k) - in_a - in_b
    means = {"mi": mi, "expected_mi": mi, "vi": entropies - 2 * mi}
    if a.fixed_sizes and b.fixed_sizes and entropies > 0:
        means |= {"nmi": 2 * mi / entropies, "nvi": 1 - 2 * mi / entropies}
    return {name: (mean, math.nan) for name, mean in means.items()}


def _log_excess(n: int, a: OwnCluster, b: OwnCluster) -> float:
    """The mean of log₂ of an element's entry of the table, over the even entry N / (k·k′).

    Leaving out the even entry keeps the digits of an MI that is tiny beside the entropies.
    """
    a, b = (b, a) if a.sizes is None else (a, b)
    total = 0.0
    for size, chance in zip([n] if a.sizes is None else a.sizes.tolist(), a.chances, strict=True):
        # The entry is the element itself, and those of `size − 1` others in its cluster of b.
        surplus_a = 0.0 if a.sizes is None else (a.k * (size - 1) - (n - 1)) / (n - 1)
        if b.sizes is None:
            share = 1 / b.k / (a.k if a.sizes is None else 1)
            surplus_b, logs = np.zeros(1), _mean_log(size - 1, np.array([share]))
        else:
            surplus_b = (b.k * (b.sizes - 1) - (n - 1)) / (n - 1)
            logs = _mean_log(size - 1, (b.sizes - 1) / (n - 1), n - 1)
        surplus = surplus_a + surplus_b + surplus_a * surplus_b
        total += chance * b.chances @ (logs + np.log1p((a.k * b.k - 1) / n + (1 - 1 / n) * surplus))
    return total / math.log(2)


def _mean_log(draws: int, shares: np.ndarray, population: float = math.inf) -> np.ndarray:
    """The mean of ln((1 + X) / (1 + mean X)), for the marked draws X at each share of marks.

    X is hypergeometric, or binomial where the population has no end.
    """
    step, mean = 1 / population, draws * shares
    variance = mean * (1 - shares) * (1 - draws * step) / (1 - step)
    if not variance.any():
        return np.zeros_like(mean)
    if mean.min() > _LARGE_COUNT:
        third = variance * (1 - 2 * shares) * (1 - 2 * draws * step) / (1 - 2 * step)
        spread = variance / (1 + mean) ** 2
        return -spread / 2 + third / (1 + mean) ** 3 / 3 - 3 * spread**2 / 4
    reach = 10 * math.sqrt(variance.max()) + 20
    fewest = np.round(draws - (1 - shares) * population) if step else draws * (shares == 1)
    first = np.maximum(np.floor(mean - reach), fewest).clip(min=0)
    x, share = first[:, None] + np.arange(2 * reach), shares[:, None]
    # Each chance follows from the one before, and the last possible count ends the products.
    marked, unmarked = share - x * step, 1 - share - (draws - x - 1) * step
    possible = (x < draws) & (marked > step / 2)
    ratios = np.divide((draws - x) * marked, (x + 1) * unmarked, where=possible, out=0 * x)
    weights = np.cumprod(np.insert(ratios[:, :-1], 0, 1, axis=1), axis=1)
    logs = np.log1p((x - mean[:, None]) / (1 + mean[:, None]))
    return (weights * logs).sum(axis=1) / weights.sum(axis=1)
