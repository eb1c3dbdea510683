"""Reads text and tables as people save them."""

import csv
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from corral.api.batches.parts import MAX_PART_CHARS
from corral.api.batches.templates import field_name
from corral.common.errors import invalid, too_large

MIB = 1 << 20

_DELIMITERS = ",;\t"
_MOST_TITLE_ROWS = 20


def lines_of(path: Path, most_bytes: int) -> Iterator[str]:
    number = 0
    try:
        if path.stat().st_size > most_bytes:
            raise too_large(f"{path} is larger than {most_bytes // MIB} MiB; split it.")
        # A bad byte is let in, so that the line that has it can be named.
        with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
            for number, line in enumerate(file, 1):  # noqa: B007
                if b"\0" in line.encode():
                    raise UnicodeError
                yield line
    except UnicodeError:
        raise invalid(f"{path}, line {number}: this is not UTF-8 text; save the file as UTF-8.") from None
    except OSError as error:
        raise invalid(f"Cannot read {path}: {error.strerror}.") from error


@dataclass(frozen=True)
class Table:
    path: Path
    most_bytes: int
    delimiter: str
    header_line: int
    header: list[str]

    @classmethod
    def find(cls, path: Path, wanted: Collection[str], most_bytes: int) -> "Table":
        """The header is the row near the top that has most of the wanted columns, under any delimiter."""
        csv.field_size_limit(MAX_PART_CHARS)
        top = list(
            islice(filter(_numbered_has_text, enumerate(lines_of(path, most_bytes), 1)), _MOST_TITLE_ROWS)
        )
        candidates = [cls(path, most_bytes, ",", 0, [])]
        for line, text in top:
            for delimiter in _DELIMITERS:
                with suppress(csv.Error):
                    cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))
                    candidates.append(cls(path, most_bytes, delimiter, line, _without_blank_end(cells)))
        found = max(
            candidates, key=lambda table: (len(set(wanted) & set(table.columns)), len(table.header) > 1)
        )
        if twice := next((name for name in wanted if found.columns.count(name) > 1), None):
            raise invalid(f"{path}, line {found.header_line}: two columns are named '{twice}'; rename one.")
        return found

    @property
    def columns(self) -> list[str]:
        return [field_name(name) for name in self.header]

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each row that is not blank, with its line, and with a cell for each column."""
        lines = islice(lines_of(self.path, self.most_bytes), self.header_line, None)
        reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=True)
        line, width = self.header_line + 1, len(self.header)
        try:
            for row in reader:
                cells = _without_blank_end(row)
                if len(cells) > width:
                    raise csv.Error(f"it has {len(cells)} cells, and the header {width}")
                if cells:
                    yield line, cells + [""] * (width - len(cells))
                line = self.header_line + reader.line_num + 1
        except csv.Error as error:
            advice = "check its quotes, which a cell that holds the delimiter needs"
            raise invalid(f"{self.path}, line {line}: the row cannot be read ({error}); {advice}.") from None


def _numbered_has_text(numbered: tuple[int, str]) -> bool:
    return bool(numbered[1].strip(f"{_DELIMITERS} \n"))


def _without_blank_end(cells: list[str]) -> list[str]:
    while cells and not cells[-1].strip():
        cells.pop()
    return cells
