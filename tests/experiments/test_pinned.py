"""A released seed keeps its meaning. These tables must never change, though others may be added.

They record what each sampler drew when it was released; their laws are tested elsewhere.
"""

import json
from pathlib import Path

import numpy as np
import pytest

from partsim_dask.experiments import EXPERIMENTS
from partsim_dask.models import MODELS
from partsim_dask.models.dealing import cross_in_tiles
from partsim_dask.models.seeds import Stream
from tests.experiments.laws import tables

PINNED = json.loads(Path(__file__).with_name("pinned.json").read_text())


def outline(table):
    return [len(table.row_sums), len(table.col_sums), len(table.counts), *table.pairs]


@pytest.mark.parametrize("pin", PINNED, ids=lambda pin: f"{pin['experiment']} {pin['grid']}")
def test_a_seed_gives_the_same_tables(pin):
    drawn = tables(pin["experiment"], len(pin["tables"]), **pin["grid"])
    assert list(map(outline, drawn)) == pin["tables"]


def test_a_seed_gives_the_same_tiles():
    """The whole table would take minutes, so its first two tiles stand for it."""
    sizes = np.full(10**6, 10**4)
    tiles = cross_in_tiles(Stream(0).state, sizes, sizes, 10**10)
    found = [(len(t.counts), t.rows.astype(np.int64) @ t.cols) for t in (next(tiles), next(tiles))]
    assert found == [(151712, 576551785968), (151786, 1733854291871)]


def test_every_model_and_experiment_is_pinned():
    assert {pin["experiment"] for pin in PINNED} == {entry.name for entry in EXPERIMENTS}
    assert {pin["grid"]["model"] for pin in PINNED} == {entry.name for entry in MODELS}
