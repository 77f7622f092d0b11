"""The check that no other columns pair the rows of two files in another way.

Two columns are twins if they hold much the same values, whatever their names and their order.
Twins that tell the rows apart could be the real ids, so they must agree with the pairing.
"""

import itertools
from typing import Any

import numpy as np
import pandas as pd

from partsim_dask.errors import LabelError
from partsim_dask.labels.files import LabelFile
from partsim_dask.labels.identifiers import ids_in, smallest_key
from partsim_dask.labels.options import OpenChoice

_SHARED = 0.9  # of the shorter column, for two to count as holding the same values


def better_ids(a: LabelFile, b: LabelFile) -> tuple[OpenChoice, OpenChoice] | None:
    """A refusal for each file, if other columns name the same elements and pair them otherwise."""
    both_have_ids = a.ids is not None and b.ids is not None
    if both_have_ids and not (a.has_spare_columns or b.has_spare_columns):
        return None
    by_id = _positions(a.ids, b.ids) if both_have_ids else None
    only_counts = a.has_row_index or b.has_row_index or (a.ids_count_rows and b.ids_count_rows)
    if by_id is not None and not only_counts:
        return None
    if not all(file.ids is not None or file.has_spare_columns for file in (a, b)):
        return None
    ours, theirs = a.possible_ids, b.possible_ids
    twins = _twins(ours, theirs)
    if by_id is not None and twins.get(a.id_name) == b.id_name:
        del twins[a.id_name]
    key = smallest_key(ours[list(twins)])
    other_key = [twins[name] for name in key]
    found = _positions(ids_in(ours, key)[0], ids_in(theirs, other_key)[0]) if key else None
    if found is None or len(found) != len(a):
        if by_id is None and len(a) == len(b):
            _refuse_shuffled(a, b, {x: (ours[x], theirs[x]) for x, y in twins.items() if x == y})
        return None
    now = by_id if both_have_ids else np.arange(len(a))
    if now is not None and np.array_equal(found[found >= 0], now[found >= 0]):
        return None
    one, other = "+".join(key), "+".join(other_key)
    cause = f"{one!r} in {a.path} and {other!r} in {b.path} seem to be the elements' ids"
    otherwise = "or pass --by-position, if the rows are in one order"
    return OpenChoice(cause, "id", one, otherwise), OpenChoice(cause, "id", other)


def _twins(ours: pd.DataFrame, theirs: pd.DataFrame) -> dict[str, str]:
    """Each of our columns that has a twin, with its twin. Columns of one name are tried first."""
    counts = [{name: frame[name].value_counts() for name in frame} for frame in (ours, theirs)]
    twins: dict[str, str] = {}
    for x, y in sorted(itertools.product(*counts), key=lambda p: p[0].lower() != p[1].lower()):
        if x not in twins and y not in twins.values():
            common = np.minimum(*counts[0][x].align(counts[1][y], join="inner")).sum()
            if common >= _SHARED * min(len(ours), len(theirs)):
                twins[x] = y
    return twins


def _refuse_shuffled(a: LabelFile, b: LabelFile, columns: dict[str, Any]) -> None:
    """Exactly the same values in another order show a shuffle, even if they are not ids."""
    unread = [{f.sheet.header(i) for i in f.roles.unread} if f.sheet else set() for f in (a, b)]
    for name, (ours, theirs) in columns.items():
        if name not in unread[0] & unread[1]:
            continue
        ours, theirs = ours.tolist(), theirs.tolist()
        if ours != theirs and sorted(ours) == sorted(theirs):
            raise LabelError(
                f"the column {name!r} is in one order in {a.path} and in another in {b.path}; give "
                "both files ids (or pass --by-position if their rows are in one order)"
            )


def _positions(one: pd.Index, other: pd.Index) -> Any:
    """Where each of one's ids is among the other's, or None if they name different elements."""
    if not (one.is_unique and other.is_unique):
        return None
    if (one.dtype.kind == "O") != (other.dtype.kind == "O"):
        one, other = one.astype(str), other.astype(str)
    found = other.get_indexer(one)
    return found if (found >= 0).sum() >= _SHARED * min(len(one), len(other)) else None
