"""Tables as people save them. A table is written again as it was, but for the cells that are changed."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import BinaryIO

from corral.api.batches.templates import field_name
from corral.common.errors import invalid
from corral.formats.headers import Header, Row
from corral.formats.text import InputFile

TABLE_ENDINGS = (".csv", ".tsv", ".xlsx")

Cells = Mapping[int, str | float]
"""By their column, from 0."""
Changes = Callable[[Row], Cells]
"""Gives a row's new cells. It is asked for the header's first row, then for each record in order."""


class Table(ABC):
    file: InputFile
    header: Header
    unread_sheets: Sequence[str] = ()
    """A workbook's other sheets that have all the wanted columns."""

    @property
    def columns(self) -> list[str]:
        return [field_name(name) for name in self.header.names]

    @abstractmethod
    def rows(self) -> Iterator[Row]:
        """Each row below the header that is not blank, with a cell for each column."""

    @abstractmethod
    def write(self, output: BinaryIO, changes: Changes, more: Iterable[Cells] = ()) -> None:
        """`more` are rows to add at the end."""

    def as_given(self, cell: str) -> str:
        """The text that `write` was given for a cell."""
        return cell


def read_table(
    file: InputFile, wanted: Collection[str], most_bytes: int, header_rows: int | None = None
) -> Table:
    """Its header is the row near the top that has most of the wanted columns, with any further rows of it."""
    table: Table
    if file.ending == ".xlsx":
        from corral.formats.workbooks import Sheet  # openpyxl is slow to import

        table = Sheet(file, wanted, header_rows)
    else:
        from corral.formats.text_tables import TextTable  # it builds on this module

        table = TextTable(file, wanted, most_bytes, header_rows)
    if twice := next((name for name in wanted if table.columns.count(name) > 1), None):
        raise invalid(f"{file.name}, line {table.header.line}: two columns are named '{twice}'; rename one.")
    return table


def has_drawings(file: InputFile) -> bool:
    """Whether it is a workbook with charts, pictures or shapes, which `write` does not keep as they are."""
    if file.ending != ".xlsx":
        return False
    from corral.formats import workbooks  # openpyxl is slow to import

    return workbooks.has_drawings(file)


def padded(row: Row, width: int) -> Row:
    return row._replace(cells=row.cells[:width] + [""] * (width - len(row.cells)))
