"""The ids of a file's rows, which may be made of several columns."""

import re
from collections.abc import Hashable, Sequence

import pandas as pd

from partsim_dask.labels.spelling import clean
from partsim_dask.labels.words import suggests_ids

_WHOLE = re.compile(r"(0|-?[1-9][0-9]{0,17})(\.0)?")


def cleaned(cells: pd.Series) -> pd.Series:
    """The cells as text, without what cannot be seen. A gap becomes empty text."""
    text = cells.astype(str).where(cells.notna(), "")
    odd = text.str.contains(r"[^!#-~]")  # anything but visible ASCII with no quote
    return text.mask(odd, text[odd].map(clean)) if odd.any() else text


def as_index(ids: pd.Series) -> pd.Index:
    """Integers where every id is one, as 7 or 7.0, so that ids match across formats."""
    if all(map(_WHOLE.fullmatch, ids)):
        return pd.Index([int(each.removesuffix(".0")) for each in ids.tolist()])
    return pd.Index(ids)


def ids_in(frame: pd.DataFrame, columns: Sequence[Hashable]) -> tuple[pd.Index, pd.Series | None]:
    """The ids that these columns make, joined by "+"; and a mask of the rows that have none."""
    parts = [frame[column] for column in columns]
    if len(parts) == 1 and parts[0].dtype.kind in "iu" and not parts[0].hasnans:
        return pd.Index(parts[0].to_numpy(), copy=False), None
    parts = list(map(cleaned, parts))
    blank = pd.concat([part == "" for part in parts], axis=1).all(axis=1)
    first, *rest = (as_index(part[~blank]) for part in parts)
    if rest:
        # Without the escape, the parts "a+b", "c" would make the same id as "a", "b+c".
        first, *rest = (each.astype(str).str.replace("+", "\\+") for each in (first, *rest))
        first = first.str.cat([each.to_numpy() for each in rest], sep="+")
    return first.rename(None), blank if blank.any() else None


def smallest_key(columns: pd.DataFrame) -> list[str]:
    """Columns that tell the rows apart together, with none to spare; or none, if all do not."""
    if columns.empty or columns.duplicated().any():
        return []
    key = sorted(columns, key=lambda name: not suggests_ids(name))
    for name in reversed(key.copy()):
        rest = [each for each in key if each != name]
        if rest and not columns.duplicated(rest).any():
            key = rest
    return sorted(key, key=str.lower)
