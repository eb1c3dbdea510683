"""Tables as people save them. A table is written again as it was, but for the cells that are changed."""

import csv
import io
import re
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import BinaryIO, NamedTuple

from corral.api.batches.parts import MAX_PART_CHARS
from corral.api.batches.templates import field_name
from corral.api.errors import CorralError
from corral.common.errors import invalid
from corral.formats.text import BOM, InputFile, with_plain_line_ends

TABLE_ENDINGS = (".csv", ".tsv", ".xlsx")
MOST_TITLE_ROWS = 20

DELIMITER_LINE = re.compile(r'sep=([^\s"]|\t)[,;\s]*', re.IGNORECASE)
"""A first line by which Excel is told the delimiter."""

_DELIMITERS = ",;\t"
_FORMULA = re.compile(r"\s*(?![+-]?\d+(?:\.\d+)?\Z)[=+\-@＝＋－＠]")


class Row(NamedTuple):
    line: int
    cells: list[str]
    raw: str = ""
    """As a text file has it, with its line end."""

    @property
    def is_blank(self) -> bool:
        return not any(map(str.strip, self.cells))


Cells = Mapping[int, str | float]
"""By their column, from 0."""
Changes = Callable[[Row], Cells]
"""Gives a row's new cells. It is asked for the header, then for each row in order."""


class Table(ABC):
    file: InputFile
    header: Row

    @property
    def columns(self) -> list[str]:
        return [field_name(name) for name in self.header.cells]

    @abstractmethod
    def rows(self) -> Iterator[Row]:
        """Each row below the header that is not blank, with a cell for each column."""

    @abstractmethod
    def write(self, output: BinaryIO, changes: Changes, more: Iterable[Cells] = ()) -> None:
        """`more` are rows to add at the end."""

    def as_given(self, cell: str) -> str:
        """The text that `write` was given for a cell."""
        return cell


def read_table(file: InputFile, wanted: Collection[str], most_bytes: int) -> Table:
    """Its header is the row near the top that has most of the wanted columns."""
    table: Table
    if file.ending == ".xlsx":
        from corral.formats.workbooks import Sheet  # openpyxl is slow to import

        table = Sheet(file, wanted)
    else:
        table = TextTable(file, wanted, most_bytes)
    if twice := next((name for name in wanted if table.columns.count(name) > 1), None):
        raise invalid(f"{file.name}, line {table.header.line}: two columns are named '{twice}'; rename one.")
    return table


def has_drawings(file: InputFile) -> bool:
    """Whether it is a workbook with charts, pictures or shapes, which `write` does not keep as they are."""
    if file.ending != ".xlsx":
        return False
    from corral.formats import workbooks  # openpyxl is slow to import

    return workbooks.has_drawings(file)


def fitness_as_header(row: Row, wanted: Collection[str]) -> tuple[int, bool]:
    names = {field_name(cell) for cell in row.cells} - {""}
    return len(names.intersection(wanted)), len(names) > 1


class TextTable(Table):
    def __init__(self, file: InputFile, wanted: Collection[str], most_bytes: int) -> None:
        csv.field_size_limit(MAX_PART_CHARS)
        self.file, self._most_bytes = file, most_bytes
        delimiters = sorted(_DELIMITERS, key=lambda each: (each == "\t") != (file.ending == ".tsv"))
        if named := DELIMITER_LINE.fullmatch(next(file.lines(most_bytes), "")):
            delimiters = [named[1]]
        candidates = [
            (each, row) for each in delimiters for row in self._top_rows(each) if row.line > 1 or not named
        ]
        self._delimiter, self.header = max(
            candidates,
            key=lambda each: (fitness_as_header(each[1], wanted), -each[1].line, len(each[1].cells) > 1),
            default=(",", Row(1, [])),
        )

    def _top_rows(self, delimiter: str) -> Iterator[Row]:
        rows = _rows_of(self.file.raw_lines(self._most_bytes), delimiter, may_be_literal=True)
        with suppress(csv.Error):
            yield from islice((row for row in rows if not row.is_blank), MOST_TITLE_ROWS)

    def rows(self) -> Iterator[Row]:
        return (row for row in self._rows_below_header() if not row.is_blank)

    def _rows_below_header(self) -> Iterator[Row]:
        width, above = len(self.header.cells), self.header.line - 1 + _count_lines(self.header.raw)
        lines, line = islice(self.file.raw_lines(self._most_bytes), above, None), above + 1
        try:
            for row in _rows_of(lines, self._delimiter, line, may_be_literal=width == 1):
                cells = row.cells
                if any(map(str.strip, cells[width:])):
                    if width > 1:
                        raise csv.Error(f"it has {len(cells)} cells, and the header {width}")
                    cells = [row.raw.strip()]  # with one column, the delimiter is only text
                yield row._replace(cells=cells[:width] + [""] * (width - len(cells)))
                line = row.line + _count_lines(row.raw)
        except csv.Error as error:
            raise self._unreadable(line, error) from None

    def _unreadable(self, line: int, error: csv.Error) -> CorralError:
        advice = "check its quotes, which a cell that holds the delimiter needs"
        return invalid(f"{self.file.name}, line {line}: the row cannot be read ({error}); {advice}.")

    def write(self, output: BinaryIO, changes: Changes, more: Iterable[Cells] = ()) -> None:
        top = list(islice(self.file.raw_lines(self._most_bytes), self.header.line))
        # The output is UTF-8, which a spreadsheet that saved another encoding recognises only by the mark.
        has_mark = not self.file.is_utf8 or "".join(top).startswith(BOM)
        output.write((BOM * has_mark + "".join(top[:-1]).removeprefix(BOM)).encode())
        written = "\n"
        for row in chain([self.header], self._rows_below_header()):
            written = row.raw if row.is_blank else self._changed(row, changes(row))
            output.write(written.encode())
        line_end = _line_end(self.header.raw) or "\n"
        for cells in more:
            added = self._changed(Row(0, [""] * len(self.header.cells), line_end), cells)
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


def _line_end(raw: str) -> str:
    return raw[len(raw.rstrip("\r\n")) :]


def _count_lines(raw: str) -> int:
    return with_plain_line_ends(raw.rstrip("\r\n")).count("\n") + 1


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
