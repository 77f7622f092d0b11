"""Finding the table in a text, from its first lines alone.

The separator is the sign that cuts the most lines into the same number of cells. Then `headers`
finds the header, and `doubts` refuses a text that could also be read in another way.
"""

import itertools
from collections.abc import Callable

from partsim_dask.errors import LabelError, option
from partsim_dask.labels import words
from partsim_dask.labels.doubts import TextTop, refuse_other_readings
from partsim_dask.labels.headers import find_header
from partsim_dask.labels.lines import (
    COMMENT,
    SIGNS,
    Rows,
    after_lines,
    columns_of,
    split,
    usual_width,
)
from partsim_dask.labels.options import ONE_COLUMN, FileOptions, OpenChoice, separator_name
from partsim_dask.labels.parsing import Body
from partsim_dask.labels.sheet import SAMPLE_ROWS, Sheet, no_labels
from partsim_dask.text import counted

MAX_LINE = 130_000
_SAMPLE_BYTES = 4 * MAX_LINE


def text_sheet(
    data: bytes, path: str, options: FileOptions, wanted: set[str], tabular: bool
) -> Sheet:
    """`wanted` holds the names of columns that the user gave. `tabular`: it is a .csv or .tsv."""
    tail = data[-_SAMPLE_BYTES:]
    stop = len(data) - len(tail) + len(tail.rstrip())
    lines = _first_lines(data, after_lines(data, options.skip_rows), stop, path)
    comments = list(itertools.takewhile(lambda s: not s.strip() or COMMENT.match(s), lines))
    lines, skipped = lines[len(comments) :], options.skip_rows + len(comments)
    if not lines:
        raise no_labels(path)
    separator = options.separator or _separator(lines, tabular, path)
    rows = split(lines, separator)
    titles, names, sure = find_header(rows, options.header, wanted, tabular)
    first = titles + (names is not None)
    width = max(usual_width(rows), len(names or rows[first]))
    commented = split([comments[-1].lstrip("# ")], separator)[0] if comments else []
    if names is None and len(commented) == width > 1:
        names = commented  # as numpy.savetxt writes a header

    def count_lines() -> int:
        return data.count(b"\n", 0, stop) + 1 - skipped

    named = names is not None and sure
    top = TextTop(path, skipped, lines, separator, rows, width, first, named, count_lines)
    refuse_other_readings(top, options)
    if options.separator is None and lines[0][0] + chr(data[stop - 1]) in ("[]", "{}"):
        raise LabelError(
            f"{path} looks like a printed list; write one label a line without brackets (or, if "
            "they are part of the labels, set the separator to none)"
        )
    sample, above = columns_of(rows[first:], width), skipped + first
    body = Body(data, after_lines(data, above), stop, separator, sample, above + 1, path)
    names = None if names is None else names + [""] * (width - len(names))
    sheet = Sheet(path, names, sample, body.read, is_text=True, header_in_doubt=not sure)
    if titles:
        sheet.notes.append(f"{path}: skipped {counted(titles, 'row')} above the header")
    if tabular and options.header is None and rows[0] == ["0"]:
        sheet.notes.append(
            f"{path}: its first row ('0') was read as a label; if it is the header that pandas "
            f"puts above a Series, set {option('header')}"
        )
    return sheet


def _first_lines(data: bytes, start: int, stop: int, path: str) -> list[str]:
    head = data[start : min(start + _SAMPLE_BYTES, stop)]
    lines = head.decode(errors="ignore").replace("\r", "").split("\n", SAMPLE_ROWS)
    if max(map(len, lines[:SAMPLE_ROWS])) > MAX_LINE:
        cause = f"a line of {path} passes the limit of {MAX_LINE:,} characters for one element"
        raise OpenChoice(cause, "layout", "clusters", "or put each label on a line of its own")
    cut_short = len(lines) > SAMPLE_ROWS or start + len(head) < stop
    return lines[:-1] if cut_short else lines


def _separator(lines: list[str], tabular: bool, path: str) -> str:
    fits = {}
    for sign in (sign for sign in SIGNS if any(sign in line for line in lines)):
        rows = split(lines, sign)
        width = usual_width(rows)
        if width > 1 and (tabular or sign == "\t" or _look_like_columns(rows, width, any)):
            fits[sign] = sum(len(row) == width for row in rows if any(row))
    best = [sign for sign in fits if fits[sign] == max(fits.values())]
    if len(best) > 1 and "\t" not in best:
        cause = f"both {best[0]!r} and {best[1]!r} could separate the columns of {path}"
        raise OpenChoice(
            cause, "separator", separator_name(best[0]), f"or {separator_name(best[1])}"
        )
    if best:
        return best[0]
    rows = split(lines, " ")
    width = usual_width(rows)
    return " " if width > 1 and _look_like_columns(rows, width, all) else ONE_COLUMN


def _look_like_columns(rows: Rows, width: int, how_many: Callable[..., bool]) -> bool:
    """Tells a table from labels that hold the sign, such as `B, naive` or `Cluster 3`.

    A table has a header, numbers in `how_many` (any or all) of its columns, or rows that hardly
    repeat.
    """
    # What stands above the first row of the usual width may be a title.
    rows = list(itertools.dropwhile(lambda row: len(row) != width, filter(any, rows)))
    fitting = [row for row in rows if len(row) == width]
    columns = columns_of(fitting, width)
    below = [column[1:] or column for column in columns]
    names = [words.is_column_name(column[0], column[1:]) for column in columns]
    if how_many(names) or (any(names) and fitting == rows):
        return True
    # A header comes again below where files were joined.
    if how_many(words.are_numbers([c for c in col if c != col[0]] or col) for col in columns):
        return True
    varied = sum(len(set(column)) > 1 for column in below) > 1
    distinct = words.mostly_distinct(below[0]) or (
        varied and words.all_distinct(list(map(str, fitting)))
    )
    return distinct and len(fitting) > max(2, len(rows) // 2)
