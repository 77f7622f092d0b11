"""Whether a table has a header, and where.

A header is a row that names its columns: with a usual name such as `id` or `cluster`, or with a
word above numbers. The rows above a header are titles.
"""

from partsim_dask.labels import words
from partsim_dask.labels.lines import Rows, columns_of, usual_width

_MAX_TITLE_ROWS = 12


def find_header(
    rows: Rows, given: bool | None, wanted: set[str], tabular: bool
) -> tuple[int, list[str] | None, bool]:
    """The number of title rows, the header if there is one, and whether that is beyond doubt.

    `given` is the user's word on it, and `wanted` holds the columns that the user has named. In
    doubt, a table is taken to have a header, and a plain list is not.
    """
    if given is False:
        return 0, None, True
    width = usual_width(rows)
    titles = _count_titles(rows, width, wanted)
    first, below = rows[titles], columns_of(rows[titles + 1 :], max(width, len(rows[titles])))
    is_name = bool(first) and words.is_word(first[-1]) and not words.is_like(first[-1], below[-1])
    if len(first) == width - 1 and is_name and words.mostly_distinct(below[0]):
        first = ["", *first]  # R leaves out the header of its row names
    found = given or _is_header(first, below, wanted)
    is_header = (tabular or width > 1) if found is None else found
    return titles, first if is_header else None, found is not None


def _count_titles(rows: Rows, width: int, wanted: set[str]) -> int:
    """The number of rows above the first that names columns, if none of them looks like data."""
    only_titles = True
    for count, row in enumerate(rows[: min(_MAX_TITLE_ROWS, len(rows) - 1)]):
        below = columns_of(rows[count + 1 :], max(width, len(row)))
        cells = zip(row, below, strict=False)
        named = any(c.lower() in wanted or words.is_column_name(c, b) for c, b in cells)
        if any(row[1:] if width > 1 else row) and len(row) >= width - 1:
            # A title such as "Leiden clusters" has a column's words, but a header follows it.
            if named and not (width == 1 and _names_numbers(below[0])):
                return count
            if only_titles and width > 1 and not any(row[width:]):
                if _is_header(row, below, wanted):
                    return count
                only_titles = False
        if row and words.is_like(row[0], below[0]):
            break
    return 0


def _names_numbers(cells: list[str]) -> bool:
    return words.are_numbers(cells[1:]) and words.is_column_name(cells[0], cells[1:])


def _is_header(first: list[str], below: Rows, wanted: set[str]) -> bool | None:
    """None where nothing shows it: a word that comes only once, above other words."""
    cells = list(zip(first, below, strict=False))
    if len(first) > 1 and not first[0] and all(below[0]) and words.mostly_distinct(below[0]):
        return True  # pandas and R leave the index unnamed
    for cell, column in cells:
        # These are names even if they come again below, as they do where files were joined.
        if (cell.lower() in wanted and not cell.isdigit()) or (cell.lower() == "id" and first[1:]):
            return True
        if words.is_plain_label_name(cell) and words.are_numbers(column[:1]):
            return True
    new = [(cell, column) for cell, column in cells if words.is_word(cell) and cell not in column]
    if any(words.are_numbers(column) or words.is_column_name(c, column) for c, column in new):
        return True
    like_data = len(set(first)) < len(first) or any(words.is_like(*pair) for pair in cells)
    return False if like_data or len(new) < len(cells) or not below[0] else None
