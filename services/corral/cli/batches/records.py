"""A .csv, .tsv or .jsonl file. Each record is a chunk, and gets a new column for each stage."""

import codecs
import csv
import json
import re
from abc import abstractmethod
from collections.abc import AsyncIterator, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, BinaryIO, TypeVar

import orjson

from corral.api.batches.parts import MAX_PART_CHARS, parts_of_lines
from corral.api.batches.settings import Stage
from corral.api.batches.templates import BadPlaceholder, field_name
from corral.api.rest.batches import Chunk
from corral.cli.batches.reading import MIB, Table, lines_of
from corral.cli.batches.source import ChunksOf, Source, standing
from corral.common.errors import conflict, invalid, too_large
from corral.common.jsontext import parse_object

T = TypeVar("T")

STATUS = "corral_status"

_MOST_BYTES = 1024 * MIB
_FORMULA = re.compile(r"\s*(?![+-]?\d+(?:\.\d+)?\Z)[=+\-@＝＋－＠]")


@dataclass
class Records(Source):
    fields: Sequence[str]
    """Those that a prompt uses. No other leaves this machine, or can change a key."""
    stages: Sequence[Stage]

    @abstractmethod
    def records(self) -> Iterator[tuple[int, Mapping[str, Any]]]:
        """Each with its line, and its fields by `field_name`."""

    def texts(self) -> Iterator[tuple[str, Iterable[str]]]:
        yield self.name, parts_of_lines(self._as_sent(*each) for each in self.records())

    def _as_sent(self, line: int, record: Mapping[str, Any]) -> str:
        text = orjson.dumps({name: _as_text(record[name]) for name in self.fields}).decode()
        if len(text) >= MAX_PART_CHARS:
            raise too_large(
                f"{self.path}, line {line}: the record is over {MAX_PART_CHARS:,} characters long."
            )
        return text

    def _check(self, line: int, names: Collection[str]) -> None:
        if missing := next((name for name in self.fields if name not in names), None):
            known = ", ".join(names)[:300] or "none"
            cause = (
                f"{{{{ {missing} }}}} is not a field of {self.path}, line {line}; its fields are: {known}."
            )
            raise BadPlaceholder(missing, cause)
        added = [*(stage.name for stage in self.stages), STATUS]
        if taken := next((name for name in added if field_name(name) in names), None):
            raise invalid(
                f"{self.path}, line {line}: the output would add a second field '{taken}'; rename one."
            )

    async def _beside(self, records: Iterator[T], chunks_of: ChunksOf) -> AsyncIterator[tuple[T, Chunk]]:
        async for chunk in chunks_of(self.name):
            if (record := next(records, None)) is None:
                raise conflict(f"{self.path} changed during the run; run the batch again.")
            yield record, chunk


def _as_text(value: Any) -> str:
    if isinstance(value, str) or value is None:
        return value or ""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


class TableFile(Records):
    @cached_property
    def _table(self) -> Table:
        table = Table.find(self.path, self.fields, _MOST_BYTES)
        self._check(max(table.header_line, 1), table.columns)
        return table

    def records(self) -> Iterator[tuple[int, Mapping[str, Any]]]:
        columns = self._table.columns
        return ((line, dict(zip(columns, cells, strict=True))) for line, cells in self._table.rows())

    async def write(self, output: BinaryIO, chunks_of: ChunksOf) -> None:
        delimiter = "\t" if self.path.suffix.lower() == ".tsv" else ","
        writer = csv.writer(codecs.getwriter("utf-8")(output), delimiter=delimiter)
        writer.writerow([*self._table.header, *(stage.name for stage in self.stages), STATUS])
        async for (_, cells), chunk in self._beside(self._table.rows(), chunks_of):
            answers = (_never_a_formula(chunk.outputs.get(stage.name, "")) for stage in self.stages)
            writer.writerow([*cells, *answers, standing(chunk)])


def _never_a_formula(cell: str) -> str:
    return f"'{cell}" if _FORMULA.match(cell) else cell


class LinesFile(Records):
    def _lines(self) -> Iterator[tuple[int, str]]:
        numbered = enumerate(map(str.strip, lines_of(self.path, _MOST_BYTES)), 1)
        return (each for each in numbered if each[1])

    def records(self) -> Iterator[tuple[int, Mapping[str, Any]]]:
        for line, text in self._lines():
            parse_object(text, f"{self.path}, line {line}: this")
            exact = json.loads(text)  # unlike orjson, it keeps large ids whole
            record = {field_name(name): value for name, value in exact.items()}
            self._check(line, record)
            yield line, record

    async def write(self, output: BinaryIO, chunks_of: ChunksOf) -> None:
        async for (_, text), chunk in self._beside(self._lines(), chunks_of):
            added = {stage.name: _as_value(stage, chunk.outputs.get(stage.name)) for stage in self.stages}
            ending = json.dumps(added | {STATUS: standing(chunk)}, ensure_ascii=False)
            output.write(f"{text[:-1].rstrip()}, {ending[1:]}\n".encode())  # its own fields stay as written


def _as_value(stage: Stage, text: str | None) -> Any:
    if stage.json_schema is None or text is None:
        return text
    return json.loads(text) if text else None
