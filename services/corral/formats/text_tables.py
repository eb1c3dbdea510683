"""A .csv or .tsv file, with any usual delimiter, quotes and line ends."""

import csv
import io
import re
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby, islice
from typing import BinaryIO

from corral.api.batches.parts import MAX_PART_CHARS
from corral.api.errors import CorralError
from corral.common.errors import invalid
from corral.formats.headers import MOST_TITLE_ROWS, SAMPLE_ROWS, Row, find_header, fitness_as_header
from corral.formats.tables import Cells, Changes, Table, padded
from corral.formats.text import BOM, InputFile, with_plain_line_ends

DELIMITER_LINE = re.compile(r'sep=([^\s"]|\t)[,;\s]*', re.IGNORECASE)
"""A first line by which Excel is told the delimiter."""

_DELIMITERS = ",;\t"
_FORMULA = re.compile(r"\s*(?![+-]?\d+(?:\.\d+)?\Z)[=+\-@＝＋－＠]")


class TextTable(Table):
    def __init__(
        self, file: InputFile, wanted: Collection[str], most_bytes: int, header_rows: int | None = None
    ) -> None:
        csv.field_size_limit(MAX_PART_CHARS)
        self.file, self._most_bytes = file, most_bytes
        delimiters = sorted(_DELIMITERS, key=lambda each: (each == "\t") != (file.ending == ".tsv"))
        if named := DELIMITER_LINE.fullmatch(next(file.lines(most_bytes), "")):
            delimiters = [named[1]]
        tops = {each: list(self._top_rows(each))[bool(named) :] for each in delimiters}
        self._delimiter = max(tops, key=lambda each: _fitness_as_table(tops[each], wanted))
        self.header = find_header(tops[self._delimiter], wanted, header_rows)

    def _top_rows(self, delimiter: str) -> Iterator[Row]:
        rows = _rows_of(self.file.raw_lines(self._most_bytes), delimiter, may_be_literal=True)
        with suppress(csv.Error):
            yield from islice((row for row in rows if not row.is_blank), SAMPLE_ROWS)

    def rows(self) -> Iterator[Row]:
        return (row for row in self._rows_below_header() if not row.is_blank)

    def _rows_below_header(self) -> Iterator[Row]:
        width, above = len(self.header.names), self.header.rows[-1].next_line - 1
        lines, line = islice(self.file.raw_lines(self._most_bytes), above, None), above + 1
        try:
            for row in _rows_of(lines, self._delimiter, line, may_be_literal=width == 1):
                cells = row.cells
                if any(map(str.strip, cells[width:])):
                    if width > 1:
                        raise csv.Error(f"it has {len(cells)} cells, and the header {width}")
                    cells = [row.raw.strip()]  # with one column, the delimiter is only text
                yield padded(row._replace(cells=cells), width)
                line = row.next_line
        except csv.Error as error:
            raise self._unreadable(line, error) from None

    def _unreadable(self, line: int, error: csv.Error) -> CorralError:
        advice = "check its quotes, which a cell that holds the delimiter needs"
        return invalid(f"{self.file.name}, line {line}: the row cannot be read ({error}); {advice}.")

    def write(self, output: BinaryIO, changes: Changes, more: Iterable[Cells] = ()) -> None:
        first, width = self.header.rows[0], len(self.header.names)
        top = list(islice(self.file.raw_lines(self._most_bytes), self.header.rows[-1].next_line - 1))
        header = self._changed(padded(first, width), changes(padded(first, width)))
        lines = [*top[: first.line - 1], header, *top[first.next_line - 1 :]]
        output.write((self.file.mark + "".join(lines).removeprefix(BOM)).encode())
        written = lines[-1]
        for row in self._rows_below_header():
            written = row.raw if row.is_blank else self._changed(row, changes(row))
            output.write(written.encode())
        line_end = _line_end(first.raw) or "\n"
        for cells in more:
            added = self._changed(Row(0, [""] * width, line_end), cells)
            output.write(f"{'' if _line_end(written) else line_end}{added}".encode())
            written = added

    def _changed(self, row: Row, changes: Cells) -> str:
        if not changes:
            return row.raw
        width, end = len(row.cells), _line_end(row.raw)
        cells = row.cells + [""] * (max(changes) + 1 - width)
        for column, value in changes.items():
            cells[column] = f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else str(value)
        own = row.raw.removesuffix(end)
        stays = min(changes) >= width and self._parses_to(own, row.cells)
        return (f"{own}{self._joined(['', *cells[width:]])}" if stays else self._joined(cells)) + end

    def _parses_to(self, raw: str, cells: Sequence[str]) -> bool:
        try:
            return _parsed([raw], self._delimiter) == cells
        except csv.Error:
            return False

    def _joined(self, cells: Sequence[str]) -> str:
        csv.writer(line := io.StringIO(), delimiter=self._delimiter).writerow(cells)
        return line.getvalue().removesuffix("\r\n")

    def as_given(self, cell: str) -> str:
        return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell


def _fitness_as_table(top: Sequence[Row], wanted: Collection[str]) -> tuple[int, ...]:
    """For choosing the delimiter: by the header with the wanted columns, else by rows of one width."""
    headers = (
        (*fitness_as_header(row, wanted), -row.line, len(row.cells) > 1) for row in top[:MOST_TITLE_ROWS]
    )
    if (best := max(headers, default=(0,)))[0]:
        return best
    runs = (len(list(run)) for width, run in groupby(len(row.cells) for row in top) if width > 1)
    return 0, max(runs, default=0), *best


def _line_end(raw: str) -> str:
    return raw[len(raw.rstrip("\r\n")) :]


def _parsed(lines: Iterable[str], delimiter: str) -> list[str]:
    cells = next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True), [])
    return [with_plain_line_ends(cell) for cell in cells]


def _rows_of(lines: Iterator[str], delimiter: str, line: int = 1, *, may_be_literal: bool) -> Iterator[Row]:
    """Between tabs, or where `may_be_literal`, quotes that do not enclose a cell are text."""
    unread: deque[str] = deque()
    taken: list[str] = []

    def feed() -> Iterator[str]:
        while text := unread.popleft() if unread else next(lines, ""):
            taken.append(text.removeprefix(BOM) if line == 1 else text)
            yield taken[-1]

    while True:
        try:
            cells = _parsed(feed(), delimiter)
        except csv.Error:
            if not (may_be_literal or delimiter == "\t") or len(taken[0]) > MAX_PART_CHARS:
                raise
            unread.extendleft(reversed(taken[1:]))
            del taken[1:]
            cells = taken[0].rstrip("\r\n").split(delimiter)
        if not taken:
            return
        yield Row(line, cells, "".join(taken))
        line += len(taken)
        taken.clear()
