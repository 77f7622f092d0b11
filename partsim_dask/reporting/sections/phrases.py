"""Pieces of the sentences that the sections compute."""

import math
from collections.abc import Iterable

import xarray as xr

from partsim_dask.analysis.stats import wording
from partsim_dask.analysis.stats.results import labels
from partsim_dask.analysis.stats.traits import traits


def listed(items: Iterable[str], most: int = 5) -> str:
    """Such as "RI, ARI and VI", or "RI, ARI and 12 more"."""
    texts = list(items)
    if len(texts) > most + 1:
        texts = [*texts[:most], f"{len(texts) - most} more"]
    return " and ".join(filter(None, [", ".join(texts[:-1]), *texts[-1:]]))


def measure_labels(ds: xr.Dataset) -> list[str]:
    return [traits(ds, name).label for name in labels(ds, "measure")]


def at(dim: str, value: object) -> str:
    """Such as "k = 10"."""
    return wording.setting({dim: value})


def percent(share: float) -> str:
    """A share, which reads as 0% or 100% only if it is exactly that."""
    if not math.isfinite(share):
        return ""
    text = f"{100 * share:.1f}".removesuffix(".0")
    if 0 < share < 1:
        text = {"0": "under 0.1", "100": "over 99.9"}.get(text, text)
    return f"{text}%"


def score(value: float, digits: int = 3) -> str:
    """A mean. One just short of 1 is written 0.99936, until the nines are too many to count."""
    if 1e-6 < 1 - value < 0.001:
        return f"{value:.{digits - 2 - math.floor(math.log10(1 - value))}f}".rstrip("0")
    return wording.number(value, digits)


def numbers_apart(*values: float) -> list[str]:
    """Three digits for each, or as many as it takes to tell different values apart."""
    for digits in range(3, 16):
        texts = [score(value, digits) for value in values]
        if len(set(texts)) >= len(set(values)):
            break
    return texts
