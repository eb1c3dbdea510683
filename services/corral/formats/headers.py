"""Finds a table's header among its first rows: below any title, and with any row of groups or units."""

import re
from collections.abc import Collection, Sequence
from itertools import zip_longest
from typing import Literal, NamedTuple

from corral.api.batches.templates import field_name
from corral.formats.text import with_plain_line_ends

MOST_TITLE_ROWS = 20
MOST_HEADER_ROWS = 5
SAMPLE_ROWS = 60
"""How many of a table's first rows `find_header` needs, not counting blank ones."""

_NUMBER = re.compile(r"\W*\d(?:[\d\W]|(?<=\d)[eET](?=[\d+-]))*")  # also an amount, a date or a time
_BRACKETED = re.compile(r"[(\[（].*[)\]）]", re.DOTALL)
_NO_VALUE = re.compile(r"\W*|#?n/?a|n\.a\.|nan|null|none|unknown|tb[ad]", re.IGNORECASE)
# The share of its rows that a full column fills, and of its values that are numbers in a numeric one.
_FULL_SHARE, _NUMERIC_SHARE = 0.6, 0.8


class Row(NamedTuple):
    line: int
    cells: list[str]
    raw: str = ""
    """As a text file has it, with its line end."""

    @property
    def is_blank(self) -> bool:
        return not any(map(str.strip, self.cells))

    @property
    def next_line(self) -> int:
        return self.line + with_plain_line_ends(self.raw.rstrip("\r\n")).count("\n") + 1


class Header(NamedTuple):
    rows: list[Row]
    names: list[str]
    """One for each column, made of its cells in all the header's rows."""
    doubt: str = ""
    """Names a row that could be either a record or part of the header."""

    @property
    def line(self) -> int:
        return self.rows[0].line


def fitness_as_header(row: Row, wanted: Collection[str]) -> tuple[int, bool]:
    names = {field_name(cell) for cell in row.cells} - {""}
    return len(names.intersection(wanted)), len(names) > 1


def find_header(top: Sequence[Row], wanted: Collection[str], height: int | None = None) -> Header:
    """`wanted` are the columns that the caller reads. `height` is the header's number of rows, if known."""
    if not top:
        return Header([Row(1, [])], [])
    start, doubt = _row_of_names(top, wanted)
    if height:
        start = _start_of_known(top, start, height, wanted)
        return Header(rows := list(top[start : start + height]), _names(rows, wanted))
    end = start + 1
    if start and _is_above(top[start - 1], top[start], _Body(top[end:])):
        start, doubt = start - 1, ""
    while end < min(len(top), start + MOST_HEADER_ROWS):
        kind = _kind_of(top[end], _names(top[start:end], wanted), _Body(top[end + 1 :]), wanted)
        if kind == "unsure":
            doubt = f"line {top[end].line} could be a record, or a further row of the header"
        if kind != "header":
            break
        end += 1
    return Header(list(top[start:end]), _names(top[start:end], wanted), doubt)


def _start_of_known(top: Sequence[Row], start: int, height: int, wanted: Collection[str]) -> int:
    """A header of known height takes in the rows right above it, before any that looks like a record."""
    lowest = start
    while start > max(lowest - height + 1, 0) and top[start - 1].next_line == top[start].line:
        last = start + height - 1
        names, body = _names(top[start:last], wanted), _Body(top[last + 1 :])
        is_needed = _is_above(top[start - 1], top[start], body)
        if not is_needed and last < len(top) and _kind_of(top[last], names, body, wanted) != "record":
            break
        start -= 1
    return start


class _Body:
    """What the columns hold in the rows below a header."""

    def __init__(self, rows: Sequence[Row]) -> None:
        # A further row of the header may open them, and has no numbers.
        opening = enumerate(rows[: min(MOST_HEADER_ROWS, len(rows) // 2)])
        rows = rows[next((at for at, row in opening if any(map(_is_number, row.cells))), 0) :]
        columns = zip_longest(*(row.cells for row in rows), fillvalue="")
        filled = [[text for cell in column if (text := cell.strip())] for column in columns]
        self.full = {at for at, cells in enumerate(filled) if len(cells) >= _FULL_SHARE * len(rows)}
        self.numeric = {at for at, cells in enumerate(filled) if _are_numbers(cells)}
        self.has_brackets = any(_BRACKETED.fullmatch(cell) for cells in filled for cell in cells)
        self.size = len(rows)


def _are_numbers(cells: Sequence[str]) -> bool:
    values = [cell for cell in cells if not _NO_VALUE.fullmatch(cell)]
    return bool(values) and sum(map(_is_number, values)) >= _NUMERIC_SHARE * len(values)


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip()))


def _filled(cells: Sequence[str]) -> dict[int, str]:
    return {at: text for at, cell in enumerate(cells) if (text := cell.strip())}


def _row_of_names(top: Sequence[Row], wanted: Collection[str]) -> tuple[int, str]:
    """The first with most of the wanted columns. If none has any, the first that names most columns."""
    candidates = range(min(len(top), MOST_TITLE_ROWS))
    first = max(candidates, key=lambda at: fitness_as_header(top[at], wanted))
    if fitness_as_header(top[first], wanted)[0]:
        return first, ""
    body = _Body(top[max(first + 1, len(top) // 3) :])
    later = (at for at in candidates[first + 1 :] if not any(map(_is_number, top[at].cells)))
    # The first column often has no name, so it does not count.
    best = max([first, *later], key=lambda at: len((body.full - {0}) & _filled(top[at].cells).keys()))
    is_plain = best == first or body.numeric or top[first].next_line != top[best].line
    return best, "" if is_plain else f"line {top[best].line} could be the header, or a record"


def _is_above(upper: Row, lower: Row, body: _Body) -> bool:
    """Whether `upper` is no title, but names columns that `lower` leaves without a name."""
    is_next_to_it = upper.next_line == lower.line and len(_filled(upper.cells)) > 1
    return is_next_to_it and _interlock(upper.cells, lower.cells, body)


def _interlock(upper: Sequence[str], lower: Sequence[str], body: _Body) -> bool:
    """As the two rows of a header with merged cells do: each names a column that the other does not."""
    only_upper = _filled(upper).keys() - _filled(lower).keys()
    return _fills_a_gap(upper, lower, body) and bool(only_upper & body.full)


def _fills_a_gap(upper: Sequence[str], lower: Sequence[str], body: _Body) -> bool:
    return bool((_filled(lower).keys() - _filled(upper).keys() - {0}) & body.full)


def _kind_of(
    row: Row, names: Sequence[str], body: _Body, wanted: Collection[str]
) -> Literal["header", "record", "unsure"]:
    """A row that has text for the caller joins the header only if all of it is in brackets."""
    cells = _filled(row.cells)
    has_numbers = any(_is_number(cells[at]) for at in body.numeric & cells.keys())
    has_labels = any(not _NO_VALUE.fullmatch(cells[at]) for at in body.numeric & cells.keys())
    is_bracketed = all(map(_BRACKETED.fullmatch, cells.values()))
    is_wanted = any(field_name(name) in wanted for at, name in enumerate(names) if at in cells)
    if _interlock(names, row.cells, body):
        return "unsure" if is_wanted else "header"
    if has_numbers:
        return "record"
    if has_labels and is_bracketed:
        return "header"
    has_only_units = cells.keys() <= body.numeric and bool(body.full - body.numeric)
    if has_only_units or (has_labels and _fills_a_gap(names, row.cells, body)):
        return "unsure" if is_wanted else "header"
    lacks_id = 0 in body.numeric & body.full and 0 not in cells
    is_unlike = has_labels or lacks_id or (is_bracketed and len(cells) > 1 and not body.has_brackets)
    return "unsure" if is_unlike and body.size > 1 else "record"


def _names(rows: Sequence[Row], wanted: Collection[str]) -> list[str]:
    """A column is named by a wanted one among its cells, else by all of them, with its group's name first."""
    names, group = [], ""
    for first, *below in zip_longest(*(row.cells for row in rows), fillvalue=""):
        group = first if first.strip() or not any(map(str.strip, below)) else group
        parts = [part for part in (group, *below) if any(map(str.isalnum, part)) or part.strip() == "%"]
        whole = " ".join(parts) if below and parts else first
        names.append(next((name for name in (whole, first, *below) if field_name(name) in wanted), whole))
    return names
