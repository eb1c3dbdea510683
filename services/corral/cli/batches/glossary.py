"""Reads a glossary file."""

import re
from collections import Counter
from pathlib import Path
from unicodedata import normalize

from corral.api.batches.parts import clean_text
from corral.api.batches.templates import field_name
from corral.api.batches.terms import term_problems
from corral.api.rest.batches import Term
from corral.cli.batches.reading import MIB, Table
from corral.common.errors import invalid

_COLUMNS = ("source", "target", "note", "aliases", "forms", "status")
_MOST_BYTES = 16 * MIB
_UNAPPROVED = ("proposed", "draft", "rejected")


def read_glossary(path: Path) -> tuple[list[Term], list[str]]:
    """Its approved terms, and warnings."""
    table = Table.find(path, _COLUMNS, _MOST_BYTES)
    columns = table.columns
    if not {"source", "target"} <= set(columns):
        raise invalid(f"{path}, line 1: no header names the columns `source` and `target`; add one.")
    terms: dict[str, Term] = {}
    unknown: Counter[str] = Counter()
    for line, cells in table.rows():
        row = dict.fromkeys(_COLUMNS, "") | dict(zip(columns, map(_tidy, cells), strict=True))
        if (status := field_name(normalize("NFKC", row["status"])).rstrip(".")) in ("", "approved"):
            lists = {name: _items(row[name]) for name in ("aliases", "forms")}
            terms[f"line {line}"] = Term(
                source=row["source"], target=row["target"], note=row["note"], **lists
            )
        elif status not in _UNAPPROVED:
            unknown[status] += 1
    if problem := next(term_problems(terms.items()), None):
        raise invalid(f"{path}, {problem}.")
    warnings = [
        f"{path}: terms with the status '{status}' are left out ({count}); write `approved` to use them."
        for status, count in unknown.most_common(3)
    ]
    return list(terms.values()), warnings


def _tidy(cell: str) -> str:
    return " ".join(clean_text(cell).split())


def _items(cell: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, re.split("[|;,、，；]", cell)))) if cell else ()
