"""Reads and changes a glossary file."""

import io
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from unicodedata import normalize

from corral.api.batches.parts import clean_text
from corral.api.batches.templates import field_name
from corral.api.batches.terms import term_problems
from corral.api.rest.batches import Term
from corral.cli.batches.reports import some_of
from corral.common.atomic_write import AtomicWrite, as_one_line_errors
from corral.common.errors import invalid
from corral.formats.headers import Row
from corral.formats.tables import Cells, Changes, Table, has_drawings, read_table
from corral.formats.text import MIB, InputFile

_DETAILS = ("gender", "description")
_COLUMNS = ("source", "target", "note", "aliases", "forms", "except", "status", *_DETAILS)
_FOR_PEOPLE = ("count", "example")
_MOST_BYTES = 16 * MIB
_UNAPPROVED = ("proposed", "draft", "rejected")


def _table_of(file: InputFile) -> Table:
    table = read_table(file, _COLUMNS, _MOST_BYTES)
    if not {"source", "target"} <= set(table.columns):
        raise invalid(f"{file.name}, line 1: no header names the columns `source` and `target`; add one.")
    return table


def _rows_of(table: Table) -> Iterator[tuple[int, dict[str, str]]]:
    columns, empty = table.columns, dict.fromkeys(_COLUMNS, "")
    for line, cells, _ in table.rows():
        yield (
            line,
            empty | {name: _tidy(table.as_given(cell)) for name, cell in zip(columns, cells, strict=True)},
        )


def read_glossary(file: InputFile) -> tuple[list[Term], list[str]]:
    """Its approved terms, and warnings."""
    table = _table_of(file)
    terms: dict[str, Term] = {}
    unknown: Counter[str] = Counter()
    unfinished = []
    for line, row in _rows_of(table):
        if (status := field_name(normalize("NFKC", row["status"])).rstrip(".")) not in ("", "approved"):
            unknown.update([status] * (status not in _UNAPPROVED))
        elif row["source"] and not row["target"]:
            unfinished.append(row["source"])
        else:
            terms[f"line {line}"] = _term_of(row)
    if problem := next(term_problems(terms.items()), None):
        raise invalid(f"{file.name}, {problem}.")
    warnings = [
        f"terms with the status '{status}' are left out ({count}); write `approved` to use them"
        for status, count in unknown.most_common(3)
    ]
    if table.header.doubt:
        warnings.append(f"{table.header.doubt}. It is read as a term; if it is none, delete it")
    if unfinished:
        warnings.append(f"terms with no target yet are left out: {some_of(unfinished)}")
    if unread := [name for name in table.columns if name and name not in (*_COLUMNS, *_FOR_PEOPLE)]:
        warnings.append(
            f"these columns are not used: {some_of(unread)}. What the model should know goes in `note`"
        )
    return list(terms.values()), [f"{file.name}: {warning}." for warning in warnings]


def _term_of(row: Mapping[str, str]) -> Term:
    return Term(
        source=row["source"],
        target=row["target"],
        note=row["note"],
        aliases=_items(row["aliases"]),
        forms=_items(row["forms"]),
        exceptions=_items(row["except"]),
        details="; ".join(filter(None, (row["gender"] and f"gender: {row['gender']}", row["description"]))),
    )


def _tidy(cell: str) -> str:
    return " ".join(clean_text(cell).split())


def _items(cell: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, re.split("[|;,、，；]", cell)))) if cell else ()


def spellings_in(file: InputFile) -> set[str]:
    """Of every row, approved or not."""
    rows = (row for _, row in _rows_of(_table_of(file)))
    return {each.removesuffix("*") for row in rows for each in (row["source"], *_items(row["aliases"]))}


def with_target(file: InputFile, source: str, target: str) -> bytes:
    table = _table_of(file)
    lines = {line for line, row in _rows_of(table) if row["source"] == source}
    column = table.columns.index("target")
    return _changed(table, lambda row: {column: target} if row.line in lines else {})


def with_rows(file: InputFile, rows: Sequence[Mapping[str, str | int]]) -> bytes:
    """It gains the columns that it lacks."""
    table = _table_of(file)
    new = [name for name in rows[0] if name not in table.columns]
    columns = table.columns + new

    def changes(row: Row) -> Cells:
        return dict(enumerate(new, len(row.cells))) if row.line == table.header.line else {}

    return _changed(
        table, changes, [{columns.index(name): cell for name, cell in row.items()} for row in rows]
    )


def _changed(table: Table, changes: Changes, more: Sequence[Cells] = ()) -> bytes:
    table.write(content := io.BytesIO(), changes, more)
    if (file := table.file).ending == ".xlsx":
        _check_nothing_is_lost(table, _table_of(InputFile(file.name, content.getvalue())))
    if file.is_utf8 or file.ending == ".xlsx":
        return content.getvalue()
    try:
        return content.getvalue().decode("utf-8-sig").encode(file.encoding)
    except UnicodeEncodeError as error:
        advice = "save it as UTF-8, and set `glossary_encoding: utf-8`"
        raise invalid(
            f"{file.name} cannot hold '{error.object[error.start]}' in {file.encoding}; {advice}."
        ) from None


def _check_nothing_is_lost(old: Table, new: Table) -> None:
    """A workbook that corral writes has no values for its formulas, until a spreadsheet saves it again."""
    was, now = (
        {(line, name) for line, row in _rows_of(table) for name in _COLUMNS if row[name]}
        for table in (old, new)
    )
    if has_drawings(old.file) or not was <= now:
        cause = "has charts, pictures or terms made by formulas, which a change by corral would lose"
        raise invalid(f"{old.file.name} {cause}; save a copy as .csv, and name that in `glossary`.")


def save(file: InputFile, content: bytes) -> None:
    with (
        as_one_line_errors(),
        AtomicWrite(Path(file.name).resolve()) as draft,
    ):  # a shared glossary may be a link
        draft.file.write(content)
        draft.publish()
