"""The texts that have a second reasonable reading. Each is refused with the option to settle it."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from partsim_dask.errors import LabelError
from partsim_dask.labels import words
from partsim_dask.labels.encoding.clustering import brief
from partsim_dask.labels.lines import Rows, columns_of, first_sign, split, usual_width
from partsim_dask.labels.options import ONE_COLUMN, FileOptions, OpenChoice
from partsim_dask.labels.sheet import SAMPLE_ROWS
from partsim_dask.text import counted

_MAX_PREAMBLE_ROWS = 40
_RULE = re.compile(r"[-=_*~+|]{3}[-=_*~+|:,; \t]*")


class TextTop(NamedTuple):
    """The first lines of a text, after any comments, and the reading that fits them best."""

    path: str
    skipped: int  # the number of lines above these
    lines: list[str]
    separator: str
    rows: Rows
    width: int
    first: int  # the line of the first element
    named: bool  # there is a header, beyond doubt
    count_lines: Callable[[], int]  # all of them, from these on


def refuse_other_readings(top: TextTop, options: FileOptions) -> None:
    """Each doubt is raised only if the user has left the option that settles it unset."""
    path, columns = top.path, columns_of(top.rows[top.first :], top.width)
    if options.layout is None and _could_list_members(top):
        cause = f"no value repeats in {path}, so each line could list the members of a cluster"
        raise OpenChoice(cause, "layout", "clusters", "or labels, if each line is an element")
    if options.header is None and (count := max(_preamble_lines(top), default=-1) + 1):
        cause = f"{path} starts with {counted(count, 'row')} unlike the rest, like a preamble"
        raise OpenChoice(cause, "skip_rows", top.skipped + count, "or say if there is a header")
    if options.header is None and top.width > 1 and not top.first:
        if len(columns[0]) == 1:
            raise LabelError(
                f"{path} has a single row of {top.width:,} cells; "
                "put each element's label on a line of its own"
            )
        if top.width > 2 and top.rows[0] == list(map(str, range(top.width))):
            cause = f"the first row of {path} counts from 0, as pandas names columns"
            raise OpenChoice(cause, "header", "yes", "or no, if these are labels")
    if options.separator is None:
        _refuse_other_separators(top, columns)


def _could_list_members(top: TextTop) -> bool:
    """Whether the lines hold several values that do not repeat, as a cluster's members do."""
    if top.separator == ONE_COLUMN:
        rows = split(top.lines, first_sign(top.lines))
    else:
        rows = top.rows[top.first if top.named else 0 :]
    rows = list(filter(any, rows))
    cells, widths = [cell for row in rows for cell in row if cell], set(map(len, rows))
    if len(cells) < len(rows) + 2 or any(map(words.is_fraction, cells)):
        return False
    if len(widths) > 1:
        return words.mostly_distinct(cells)
    # An id and a label need not repeat either, if they differ in kind or the file is long.
    kinds = set(map(words.are_numbers, zip(*rows, strict=True)))
    id_and_label = widths == {2} and (len(kinds) == 2 or len(rows) > SAMPLE_ROWS / 2)
    return words.all_distinct(cells) and not top.named and not id_and_label


def _preamble_lines(top: TextTop) -> Iterator[int]:
    """The lines near the top that would be read as elements, but are unlike those below."""
    cells = ["".join(row) for row in top.rows]
    if top.first < 2 and cells[1:2] == [""] and _could_be_title(top.rows):
        yield 1
    narrow = len(top.rows[max(top.first - 1, 0)]) < top.width > 1
    for i in range(top.first, min(_MAX_PREAMBLE_ROWS, len(cells) - 1)):
        cell, below, alone = cells[i], cells[i + 1 :], cells.count(cells[i]) == 1
        narrow = narrow and len(top.rows[i]) < top.width
        if _RULE.fullmatch(top.lines[i].strip()) and cells.count(cell) < 3:
            yield i  # a rule, as in -----
        elif narrow and cell:
            yield i  # fewer cells than the table has, from the first line on
        elif top.width > 1:
            continue
        elif alone and words.is_word(cell) and words.is_word(cells[0]) and words.are_numbers(below):
            yield i  # a word above numbers
        elif i < 5 and _stands_out(cell, below) and cell == str(top.count_lines() - i - 1):
            yield i  # the number of elements


def _could_be_title(rows: Rows) -> bool:
    """Whether the first row, which has an empty one below it, is a phrase that fits no column."""
    if (width := usual_width(rows[1:])) == 1:
        return " " in rows[0][0] and rows.count(rows[0]) == 1
    return any(rows[0][width:]) and not any(words.is_column_name(cell, []) for cell in rows[0])


def _stands_out(cell: str, below: list[str]) -> bool:
    """Whether it is a whole number with more digits than any of the several below it."""
    return cell.isdecimal() and len(below) > 4 and len(cell) > max(map(len, below))


def _refuse_other_separators(top: TextTop, columns: Rows) -> None:
    """A space may be part of a label, and a comma part of a number."""
    line, separator, named = top.lines[-1], top.separator, top.named
    numeric = list(map(words.are_numbers, columns))
    has_ids = any(map(words.mostly_distinct, columns))
    cause = f"a line such as {brief(line)} in {top.path} could be several columns or one label"
    if separator == " " and not (any(numeric) or '"' in line or (named and has_ids)):
        if all(len(set(cells)) > 1 for cells in columns):
            raise OpenChoice(cause, "separator", "space", "or none, for labels with spaces")
        raise OpenChoice(cause, "separator", "none", "or space, for several columns")
    if separator == "," and numeric == [True, True] and not (named or has_ids):
        if set("".join(columns[1])) == {"0"}:
            raise OpenChoice(f"{cause} with a decimal comma", "separator", "none", "or comma")
        raise OpenChoice(f"{cause} with a decimal comma", "separator", "comma", "or none")
