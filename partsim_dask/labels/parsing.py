"""Parsing the rows of a text with pandas, in pieces, so that each label keeps its spelling."""

import csv
import io
import os
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from partsim_dask.errors import LabelError, option
from partsim_dask.labels.lines import Rows
from partsim_dask.labels.options import ONE_COLUMN

_PIECE_BYTES = 2**22  # small enough for the parser to stay in the processor's cache
_PIECE_BYTES_PER_COLUMN = 2**17
_THREADS = min(max((os.cpu_count() or 1) // 2, 1), 8)  # two files are read at a time
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")

Types = dict[int, str]


@dataclass
class Body:
    """The rows below the header, as `data[start:stop]` in UTF-8."""

    data: bytes
    start: int
    stop: int
    separator: str
    sample: Rows
    first_row: int
    path: str

    def read(self, ids: Sequence[int], labels: Sequence[int]) -> pd.DataFrame:
        """Labels come as categories of text, or as int64 where no spelling is lost that way."""
        sample = self.sample
        texts: Types = dict.fromkeys(labels, "category") | dict.fromkeys(ids, "text")
        # Categories are the quicker way for a few clusters, and integers for many.
        integers = [
            column
            for column in texts
            if 3 * len(set(sample[column])) > len(sample[column])
            and all(map(_INTEGER.fullmatch, sample[column]))
        ]
        pieces = self._parse_all(
            texts | {c: "id number" if c in ids else "integer" for c in integers}
        )
        if any(piece is None for piece in pieces):
            pieces = self._parse_all(texts)
        columns = {column: _joined([piece[column] for piece in pieces]) for column in texts}
        frame = pd.DataFrame(columns, copy=False)
        frame.index += self.first_row
        return frame

    def _parse_all(self, types: Types) -> list[Any]:
        with ThreadPoolExecutor(_THREADS) as pool:
            try:
                return list(pool.map(lambda span: self._parse(span, types), self._spans()))
            except ValueError:
                pass  # perhaps only because a piece ends inside quotes
        try:
            return [self._parse(slice(self.start, self.stop), types)]
        except ValueError as error:
            raise self._explained(str(error)) from None

    def _spans(self) -> Iterator[slice]:
        size = max(_PIECE_BYTES, _PIECE_BYTES_PER_COLUMN * len(self.sample))
        start = self.start
        while start < self.stop:
            stop = self.data.find(b"\n", start + size, self.stop) + 1 or self.stop
            yield slice(start, stop)
            start = stop

    def _parse(self, span: slice, types: Types) -> dict[int, Any] | None:
        """None if a column of integers holds anything else."""
        separator, columns = self.separator, range(len(self.sample))
        integers = [column for column, kind in types.items() if kind in ("integer", "id number")]
        # A row of our own fixes the width, and its word keeps pandas from turning categories
        # into numbers, which would merge 1.1 with 1.10.
        guard = separator.join("0" if column in integers else "NA" for column in columns)
        piece = f"{guard}\n".encode() + memoryview(self.data)[span]
        # Among ids, 007 beside 7 would show as a repeat, so only labels need the search.
        if "integer" in types.values() and _has_leading_zero(piece):
            return None
        frame = pd.read_csv(
            io.BytesIO(piece),
            sep={ONE_COLUMN: "\x1f", " ": r"\s+"}.get(separator, separator),
            header=None,
            # Other columns are parsed too, or pandas would not notice a row that is too long.
            # Plain text is left to inference, which is several times as quick as asking for it.
            dtype={c: types.get(c, "S1") for c in columns if types.get(c) in (None, "category")},
            na_filter=False,
            low_memory=False,  # or pandas would infer types and widths anew within the piece
            skip_blank_lines=False,
            skipinitialspace=separator != ONE_COLUMN and b'"' in piece,  # slow, so only at need
            quoting=csv.QUOTE_NONE if separator == ONE_COLUMN else csv.QUOTE_MINIMAL,
        )
        if any(frame[column].dtype != np.int64 for column in integers):
            return None
        return {column: frame[column].iloc[1:] for column in types}

    def _explained(self, error: str) -> LabelError:
        if line := re.search(r"Expected \d+ fields in line (\d+)", error):
            return LabelError(
                f"row {self.first_row + int(line[1]) - 2} of {self.path} has more cells than the "
                "other rows; put quotes round a label that holds the separator, or set "
                f"{option('separator')} or {option('skip_rows')}"
            )
        cause = 'a quote (") is never closed' if "EOF inside" in error else error.strip()
        return LabelError(f"cannot read {self.path}: {cause}; mend the file")


def _joined(parts: list[pd.Series]) -> Any:
    if isinstance(parts[0].dtype, pd.CategoricalDtype):
        return union_categoricals(parts)
    return pd.concat(parts, ignore_index=True)


def _has_leading_zero(piece: bytes) -> bool:
    """Whether any cell may start as 007 does. A zero within a word or a fraction is harmless."""
    characters = np.frombuffer(piece, np.uint8)
    digit = characters - ord("0") < 10
    before = characters[np.flatnonzero((characters[1:-1] == ord("0")) & digit[2:] & ~digit[:-2])]
    return bool(re.search(rb"[^\w.]", before.tobytes()))
