"""How a score compares with chance, and how far it would move with another sample."""

import functools
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from partsim_dask.comparing.draws import (
    DRAWS,
    TOLERABLE_BIAS,
    by_measure,
    check_draws,
    moments,
    score_draws,
)
from partsim_dask.comparing.pair import evaluate, table_of
from partsim_dask.contingency.dealt import read_ahead
from partsim_dask.contingency.table import Contingency, table_from_cells
from partsim_dask.models.sampling import is_large, multinomial, table_with_margins
from partsim_dask.models.seeds import Stream
from partsim_dask.scoring import Measure, select_measures

if TYPE_CHECKING:
    import xarray as xr


def baseline(
    a: Any,
    b: Any = None,
    measures: Any = None,
    *,
    parameters: Mapping[str, Any] | None = None,
    draws: int = DRAWS,
    seed: int = 0,
    weights: Any = None,
    missing: str = "error",
    noise: str | None = None,
    noise_label: Any = None,
    background: Any = None,
    client: Any = None,
) -> "xr.Dataset":
    """Set scores against those of random clusterings with the same cluster sizes.

    Parameters
    ----------
    a, b : clusterings, or a Contingency and nothing
        The reference and the candidate, as for `compare`.
    measures : str, callable or list of them, optional
        As for `compare`. The default is RI, ARI, VI and NVI.
    parameters : dict, optional
        Values for the parameters of the measures, such as ``{"q": 2}``.
    draws : int, default 999
        How many random pairs to score.
    seed : int, default 0
        The same seed gives the same draws, on any number of workers.
    weights, missing, noise, noise_label, background : optional
        As for `compare`.
    client : optional
        Where to compute, as for `run`. The default is threads in this process.

    Returns
    -------
    xarray.Dataset
        Over `measure`: the `score`; its `mean` and `std` by chance; `z`, which is
        (score - mean) / std; and `p_value`, the chance of agreeing at least this well, estimated
        as (1 + such draws) / (1 + draws). `mean_error`, `z_error` and `p_error` are the standard
        errors that come from the limited number of draws. `draws` counts the draws in which the
        measure was defined.

    Examples
    --------
    >>> import partsim_dask as ps
    >>> chance = ps.baseline([0] * 10 + [1] * 10, [0] * 10 + [1] * 10, "ri", draws=99)
    >>> chance["score"].item(), round(chance["mean"].item(), 1), chance["p_value"].item()
    (1.0, 0.5, 0.01)
    """
    check_draws(draws, seed)
    chosen = select_measures(measures, parameters)
    unassigned = {"missing": missing, "noise": noise, "noise_label": noise_label}
    table, dropped = table_of(a, b, **unassigned, background=background, weights=weights)
    # Sorted, so that the names of the clusters do not change the draws.
    margins = np.sort(table.row_sums), np.sort(table.col_sums)
    # With one cluster, or only singletons, every pairing gives the same table.
    fixed = any(len(sizes) in (1, table.n) for sizes in margins)
    draw, source = (_unchanged, table) if fixed else (_shuffled, (*margins, table.n))
    scores = evaluate(chosen, table)
    slow = is_large(table.n, *map(len, margins))
    drawn = score_draws(chosen, draw, source, draws, Stream(int(seed), "baseline"), client, slow)
    rows = list(map(_against_chance, chosen, scores, drawn.T))
    return by_measure(chosen, rows, n_elements=table.n, n_dropped=dropped, seed=int(seed))


def bootstrap(
    a: Any,
    b: Any = None,
    measures: Any = None,
    *,
    parameters: Mapping[str, Any] | None = None,
    draws: int = DRAWS,
    confidence: float = 0.95,
    seed: int = 0,
    weights: Any = None,
    missing: str = "error",
    noise: str | None = None,
    noise_label: Any = None,
    background: Any = None,
    client: Any = None,
) -> "xr.Dataset":
    """Give an interval for each score, from resampling the elements with their labels.

    A resample repeats some elements, and the copies of an element agree in both clusterings.
    Where clusters are small, resamples therefore score too well. The percentile interval is moved
    back by that bias, and is only rough where the bias is large.

    Parameters
    ----------
    a, b : clusterings, or a Contingency and nothing
        The reference and the candidate, as for `compare`.
    measures : str, callable or list of them, optional
        As for `compare`. The default is RI, ARI, VI and NVI.
    parameters : dict, optional
        Values for the parameters of the measures, such as ``{"q": 2}``.
    draws : int, default 999
        How many resamples to score.
    confidence : float, default 0.95
        The share of samples in which the interval should hold the true value.
    seed : int, default 0
        The same seed gives the same draws, on any number of workers.
    weights, missing, noise, noise_label, background : optional
        As for `compare`.
    client : optional
        Where to compute, as for `run`. The default is threads in this process.

    Returns
    -------
    xarray.Dataset
        Over `measure`: the `score`; the interval's ends, `low` and `high`; the resamples' `std`;
        `bias`, which is their mean less the score; `biased`, which marks a bias above a quarter
        of `std`; and `draws`, the number of resamples in which the measure was defined.

    Examples
    --------
    >>> import partsim_dask as ps
    >>> spread = ps.bootstrap(ps.Contingency.from_counts([[90, 10], [10, 90]]), measures="ari")
    >>> [round(spread[name].item(), 1) for name in ("low", "score", "high")]
    [0.5, 0.6, 0.8]
    """
    check_draws(draws, seed, confidence)
    chosen = select_measures(measures, parameters)
    unassigned = {"missing": missing, "noise": noise, "noise_label": noise_label}
    table, dropped = table_of(a, b, **unassigned, background=background, weights=weights)
    scores = evaluate(chosen, table)
    drawn = score_draws(chosen, _resampled, table, draws, Stream(int(seed), "bootstrap"), client)
    rows = list(map(functools.partial(_interval, float(confidence)), chosen, scores, drawn.T))
    counts = {"n_elements": table.n, "n_dropped": dropped}
    return by_measure(chosen, rows, **counts, seed=int(seed), confidence=confidence)


def _unchanged(measures: list[Measure], stream: Stream, table: Contingency) -> list[float]:
    return evaluate(measures, table)


def _shuffled(measures: list[Measure], stream: Stream, margins: Any) -> list[float]:
    table = table_with_margins(stream, *margins)
    read_ahead(table, measures)
    return evaluate(measures, table)


def _resampled(measures: list[Measure], stream: Stream, table: Contingency) -> list[float]:
    counts = multinomial(stream, table.n, table.counts)
    return evaluate(measures, table_from_cells(table.rows, table.cols, counts))


def _against_chance(measure: Measure, score: float, drawn: NDArray) -> dict[str, Any]:
    drawn = drawn[~np.isnan(drawn)]
    count, (mean, std) = len(drawn), moments(drawn)
    z = z_error = p_value = p_error = math.nan
    if std > 0 and math.isfinite(score):
        z, standard = (score - mean) / std, (drawn - mean) / std
        # The delta method: how much each draw moves z, through the mean and through the SD.
        z_error = float(np.std(standard + z * standard**2 / 2) / math.sqrt(count))
    if count and not math.isnan(score):
        # Equal scores can differ in their last digits, with the order of the entries.
        slack = np.nan_to_num(1e-9 * std) + 1e-14 * (abs(score) if math.isfinite(score) else 0)
        similarity = measure.direction == "similarity"
        as_good = drawn >= score - slack if similarity else drawn <= score + slack
        p_value = (1 + int(as_good.sum())) / (1 + count)
        p_error = math.sqrt(p_value * (1 - p_value) / count)
    return {
        "score": score,
        "mean": mean,
        "mean_error": std / math.sqrt(max(count, 1)),
        "std": std,
        "z": z,
        "z_error": z_error,
        "p_value": p_value,
        "p_error": p_error,
        "draws": count,
    }


def _interval(confidence: float, measure: Measure, score: float, drawn: NDArray) -> dict[str, Any]:
    drawn = drawn[~np.isnan(drawn)]
    mean, std = moments(drawn)
    bias, low, high = mean - score, math.nan, math.nan
    if math.isfinite(bias):
        ends = np.quantile(drawn, [(1 - confidence) / 2, (1 + confidence) / 2], method="weibull")
        low, high = np.clip(ends - bias, *measure.range).tolist()
    return {
        "score": score,
        "low": low,
        "high": high,
        "std": std,
        "bias": bias,
        "biased": abs(bias) > TOLERABLE_BIAS * std + 1e-14 * abs(score),
        "draws": len(drawn),
    }
