"""An Excel workbook."""

import re
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import datetime, time
from itertools import chain, islice
from typing import Any, BinaryIO

import openpyxl
from openpyxl.cell import MergedCell

from corral.common.errors import too_large
from corral.formats.archives import NOT_IN_XML, opened
from corral.formats.headers import MOST_TITLE_ROWS, SAMPLE_ROWS, Row, find_header, fitness_as_header
from corral.formats.tables import Cells, Changes, Table, padded
from corral.formats.text import InputFile, with_plain_line_ends

_MOST_CELL_CHARS = 32_767  # Excel's own limit
_DRAWING = re.compile(r"xl/drawings/[^/]+\.xml")
_ANCHOR = re.compile(rb"<(?:\w+:)?(?:twoCell|oneCell|absolute)Anchor\b")


@contextmanager
def _workbook(file: InputFile, *, to_change: bool = False) -> Iterator[Any]:
    """To read, a formula gives its last value. To change, it stays a formula."""
    with opened(file, "Excel workbook") as archive:
        assert archive.fp
        # It warns of each part of the format that it skips, also later, while rows are read.
        warnings.filterwarnings("ignore", module="openpyxl")
        workbook = openpyxl.load_workbook(
            archive.fp, read_only=not to_change, data_only=not to_change, rich_text=to_change
        )
        with closing(workbook):
            yield workbook


def _rows_in(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs declare a wrong size
    rows = (Row(line, list(map(_as_text, cells))) for line, cells in enumerate(sheet.values, 1))
    return (row for row in rows if not row.is_blank)


def _as_text(value: Any) -> str:
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    elif isinstance(value, float):
        value = f"{value:.15g}"  # the digits that Excel shows
    # Excel stores a carriage return in this form, and openpyxl leaves it so.
    return "" if value is None else with_plain_line_ends(str(value).replace("_x000D_", "\r"))


def sheets_of(file: InputFile) -> Iterator[tuple[str, Iterator[Row]]]:
    with _workbook(file) as workbook:
        yield from (
            (each.title, _rows_in(each)) for each in workbook.worksheets if each.sheet_state == "visible"
        )


def has_drawings(file: InputFile) -> bool:
    """Some programs save an empty drawing with each sheet, and that does not count."""
    with opened(file, "Excel workbook") as archive:
        return any(
            _ANCHOR.search(archive.read(name)) for name in filter(_DRAWING.fullmatch, archive.namelist())
        )


class Sheet(Table):
    """The first sheet that has most of the wanted columns."""

    def __init__(self, file: InputFile, wanted: Collection[str], header_rows: int | None = None) -> None:
        self.file = file
        tops = {name: list(islice(rows, SAMPLE_ROWS)) for name, rows in sheets_of(file)}
        candidates = [(name, row) for name, top in tops.items() for row in top[:MOST_TITLE_ROWS]]
        self._name = max(candidates, key=lambda each: fitness_as_header(each[1], wanted), default=[""])[0]
        whole = (name for name, row in candidates if fitness_as_header(row, wanted)[0] == len(wanted))
        self.unread_sheets = [name for name in dict.fromkeys(whole) if name != self._name]
        header = find_header(tops.get(self._name, []), wanted, header_rows)
        # A note under an empty header is a column too, and new columns must not cover it.
        width = max(map(_width, self._rows_below(header.line - 1)), default=0)
        self.header = header._replace(names=padded(Row(0, header.names), width).cells)

    def _rows_below(self, line: int) -> Iterator[Row]:
        for name, rows in sheets_of(self.file):
            if name == self._name:
                yield from (row for row in rows if row.line > line)

    def rows(self) -> Iterator[Row]:
        return (padded(row, len(self.header.names)) for row in self._rows_below(self.header.rows[-1].line))

    def write(self, output: BinaryIO, changes: Changes, more: Iterable[Cells] = ()) -> None:
        with _workbook(self.file, to_change=True) as workbook:
            sheet, last = workbook[self._name], self.header.rows[-1].line
            for row in chain([padded(self.header.rows[0], len(self.header.names))], self.rows()):
                self._set(sheet, row.line, changes(row))
                last = max(last, row.line)
            for line, cells in enumerate(more, last + 1):
                self._set(sheet, line, cells)
            workbook.save(output)

    def _set(self, sheet: Any, line: int, cells: Cells) -> None:
        for column, value in cells.items():
            if value != "" and isinstance(cell := sheet.cell(line, column + 1), MergedCell):
                merged = next(each for each in sheet.merged_cells.ranges if cell.coordinate in each)
                sheet.unmerge_cells(merged.coord)  # a merged cell can hold no value
            if not isinstance(value, str):
                sheet.cell(line, column + 1, value)
            elif len(value) > _MOST_CELL_CHARS:
                cause = f"a cell holds at most {_MOST_CELL_CHARS:,} characters; save the source as .csv"
                raise too_large(f"{self.file.name}, row {line}: {cause}.")
            elif value:
                sheet.cell(line, column + 1, NOT_IN_XML.sub("", value)).data_type = "s"  # never a formula


def _width(row: Row) -> int:
    return max((column for column, cell in enumerate(row.cells, 1) if cell.strip()), default=0)
