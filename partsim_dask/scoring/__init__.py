"""What a measure is: its record, the `measure` decorator, and the look-up of names."""

from partsim_dask.scoring.choosing import PAPER_MEASURES, find_measures, select_measures
from partsim_dask.scoring.declaring import measure
from partsim_dask.scoring.record import MEASURES, Measure, PastLimitError

__all__ = [
    "MEASURES",
    "PAPER_MEASURES",
    "Measure",
    "PastLimitError",
    "find_measures",
    "measure",
    "select_measures",
]
