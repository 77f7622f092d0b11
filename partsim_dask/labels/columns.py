"""Which columns of a file hold the ids, and which the labels.

The user's options decide first, then the file's format, and then two rules.

1. The ids are the column that is named as ids are, or else one whose values do not repeat.
2. The labels are the column that is named `cluster`, `label` or `community`, or else all the rest.
"""

from collections.abc import Sequence
from typing import NamedTuple

from partsim_dask.errors import LabelError, option
from partsim_dask.labels import words
from partsim_dask.labels.identifiers import ids_in
from partsim_dask.labels.options import OpenChoice
from partsim_dask.labels.sheet import Sheet

# The names that pandas and R give to the row numbers that they add.
_INDEX_NAMES = ("", "index", "Index", "Unnamed: 0", "X", "X.1", "...1")
_MAX_BESIDE_IDS = 8  # since trying a column of numbers for ids means reading the whole file


class Roles(NamedTuple):
    ids: list[int]
    labels: list[int]
    #: The columns that have cells but no role.
    unread: list[int]


def choose_columns(
    sheet: Sheet, wanted: Sequence[str], id_name: str | None, every: bool, taken: Sequence[int] = ()
) -> Roles:
    """The labels are those of `wanted` that the file has. Failing that, `every` asks for all
    columns of labels and not just the main one. `taken` are the columns of weights and groups.
    """
    named = [column for column in map(sheet.find, wanted) if column is not None]
    labels = list(dict.fromkeys(named)) or sheet.labels or []
    filled = [i for i, cells in enumerate(sheet.sample) if sheet.header(i) or any(cells)]
    free = [column for column in filled if column not in (*labels, *taken)]
    searching = sheet.ids is None and sheet.may_have_ids and len(filled) > 1
    like_ids = _like_ids(sheet, free, filled[0], every) if searching else []
    if every and taken and len(free) == 2:  # a table that counts its pairs of labels
        like_ids = [column for column in like_ids if words.suggests_ids(sheet.header(column))]
    ids = _named_ids(sheet, id_name) if id_name else sheet.ids or like_ids[:1]
    ids = ids if id_name or not set(ids) & set(labels) else []
    free = [column for column in free if column not in ids]
    if not labels:
        labels = [column for column in free if column not in like_ids] or free
        labels = [column for column in labels if any(sheet.sample[column])] or labels
        labels = labels if every else _main_column(sheet, labels)
        _refuse_ids_as_labels(sheet, labels, len(filled) == 1)
    if not labels or set(ids) & set(labels):
        raise LabelError(
            f"{sheet.path} has no column of labels beside its ids; check {option('id')}"
        )
    return Roles(ids, labels, [i for i in filled if i not in (*ids, *labels)])


def is_row_index(sheet: Sheet, column: int) -> bool:
    """Whether the column holds the row numbers that pandas or R adds, in any order."""
    unnamed = sheet.names is not None and sheet.names[column] in _INDEX_NAMES
    return unnamed and words.are_numbers(sheet.sample[column])


def several_columns(sheet: Sheet, labels: Sequence[int], reference: bool = False) -> LabelError:
    """The refusal to pick one of several columns, which suggests one if its name or place does."""
    names = ", ".join(map(sheet.name, labels[:30]))
    cause = f"{'the reference ' * reference}{sheet.path} has the columns {names}"
    best, all_pairs = likeliest(sheet, labels), ", or pass --all-pairs" * reference
    if len(labels) > 2 and not (words.names_labels(sheet.header(best)) or sheet.labels):
        return LabelError(
            f"{cause}; name the one that holds the labels with {option('column')}{all_pairs}"
        )
    return OpenChoice(cause, "column", sheet.name(best), f"or another of them{all_pairs}")


def likeliest(sheet: Sheet, columns: Sequence[int]) -> int:
    """The last column that looks most like labels: no fractions, repeats, and a fitting name."""

    def likeness(column: int) -> tuple[bool, bool, bool, int]:
        cells = sheet.sample[column]
        whole = not any(map(words.is_fraction, cells))
        repeats = len(set(cells)) > 1 and not words.mostly_distinct(cells)
        return whole, repeats, words.names_labels(sheet.header(column)), column

    return max(columns, key=likeness)


def _named_ids(sheet: Sheet, name: str) -> list[int]:
    columns = []
    for part in [name] if sheet.find(name) is not None else name.split("+"):
        if (column := sheet.find(part)) is None:
            raise sheet.lacks(part, "id")
        columns.append(column)
    return list(dict.fromkeys(columns))


def _like_ids(sheet: Sheet, columns: list[int], first: int, every: bool) -> list[int]:
    """The columns that could identify the elements, the likeliest first."""
    ranks = {}
    for column in columns:
        name, cells = sheet.header(column), sheet.sample[column]
        numbers = words.are_numbers(cells)
        measured = numbers and any(map(words.is_fraction, cells))
        if words.names_ids(name):
            ranks[column] = 0
        elif words.names_labels(name) or not words.mostly_distinct(cells) or measured:
            continue
        elif is_row_index(sheet, column):
            ranks[column] = 4
        elif words.suggests_ids(name):
            ranks[column] = 1
        elif column == first or not numbers:
            ranks[column] = 2 if words.all_distinct(cells) else 3
        elif not every and min(ranks.values(), default=4) > 2 and _identifies(sheet, column):
            ranks[column] = 2
    return sorted(ranks, key=ranks.__getitem__)


def _identifies(sheet: Sheet, column: int) -> bool:
    """Whether numbers after the first column are ids, and not counts or a further clustering.

    They must never repeat. Counts can be distinct by chance, so under a header they must also lie
    so close together that chance would have given three repeats.
    """
    others = [sheet.header(i) for i in range(len(sheet.sample)) if i != column]
    if len(others) > _MAX_BESIDE_IDS or words.is_like(sheet.header(column), others):
        return False
    if not words.all_distinct(sheet.sample[column]):
        return False
    ids, _ = ids_in(sheet.read([column], []), [column])
    if not (ids.is_unique and sheet.names):
        return ids.is_unique
    return ids.dtype.kind in "iu" and len(ids) ** 2 / 2 >= 3 * (int(ids.max()) - int(ids.min()))


def _main_column(sheet: Sheet, labels: list[int]) -> list[int]:
    plain = [column for column in labels if words.is_plain_label_name(sheet.header(column))]
    if len(plain) != 1 or len(labels) == 1:
        return labels
    name = sheet.header(plain[0])
    rest = [column for column in labels if column not in plain]
    if name.lower().startswith("label") and words.mostly_distinct(sheet.sample[plain[0]]):
        cause = f"the column {name!r} of {sheet.path} hardly repeats, so it may name the elements"
        raise OpenChoice(cause, "column", sheet.name(likeliest(sheet, rest)), "or another column")
    sheet.notes.append(f"{sheet.path}: read the column {name!r}; name any other with --column")
    return plain


def _refuse_ids_as_labels(sheet: Sheet, labels: list[int], alone: bool) -> None:
    name = sheet.header(labels[0]) if len(labels) == 1 and alone else ""
    if words.suggests_ids(name) and words.mostly_distinct(sheet.sample[labels[0]]):
        raise LabelError(
            f"{sheet.path} has the ids {name!r} but no labels; add them, or, if these are the "
            f"labels, say so with {option('column', name)}"
        )
