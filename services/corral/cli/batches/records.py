"""A source of records. Each is a chunk, and gets a new field for each stage."""

import hashlib
import json
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from tempfile import TemporaryFile
from typing import Any, BinaryIO, NamedTuple

import orjson

from corral.api.batches.parts import MAX_PART_CHARS, clean_text, parts_of_lines
from corral.api.batches.settings import Stage
from corral.api.batches.templates import BadPlaceholder, field_name
from corral.cli.batches.paragraphs import state_text
from corral.cli.batches.source import ChunksOf, Edit, Edits, Source, WrittenText
from corral.common.errors import conflict, invalid, too_large
from corral.formats.text import InputFile

STATUS = "corral_status"


class Record(NamedTuple):
    line: int
    fields: Mapping[str, Any]
    """By `field_name`."""
    unnamed: Sequence[str] = ()
    """The cells whose column has no name of its own."""


class Answers(NamedTuple):
    outputs: Mapping[str, str]
    status: str


@dataclass
class Records(Source):
    fields: Sequence[str] = ()
    """Those that a prompt uses. No other leaves this machine, or can change a key."""
    header_rows: int | None = None
    """Of a table, if the batch file gives it."""
    format = "records"

    @abstractmethod
    def records_in(self, file: InputFile) -> Iterator[Record]: ...

    @abstractmethod
    def added_by(self, stage: Stage, text: str | None) -> dict[str, Any]:
        """The fields that hold a stage's answer."""

    @abstractmethod
    def _write(self, output: BinaryIO, answers: Iterator[Answers]) -> None: ...

    @cached_property
    def added(self) -> list[str]:
        return [*(name for stage in self.settings.stages for name in self.added_by(stage, None)), STATUS]

    def texts(self) -> Iterator[tuple[str, Iterable[str]]]:
        yield self.name, parts_of_lines(map(self._as_sent, self.records_in(self.file)))

    def _as_sent(self, record: Record) -> str:
        text = orjson.dumps({name: as_text(record.fields[name]) for name in self.fields}).decode()
        if len(text) >= MAX_PART_CHARS:
            raise too_large(
                f"{self.path}, line {record.line}: the record is over {MAX_PART_CHARS:,} characters long."
            )
        return text

    def _check(self, file: InputFile, line: int, names: Collection[str]) -> None:
        if missing := next((name for name in self.fields if name not in names), None):
            known = ", ".join(filter(None, names))[:300] or "none"
            cause = (
                f"{{{{ {missing} }}}} is not a field of {file.name}, line {line}; its fields are: {known}."
            )
            raise BadPlaceholder(missing, cause)
        if file == self.file and (
            taken := next((name for name in self.added if field_name(name) in names), None)
        ):
            raise invalid(
                f"{file.name}, line {line}: the output would add a second field '{taken}'; rename one."
            )

    async def write(self, output: BinaryIO, chunks_of: ChunksOf, note: Callable[[WrittenText], None]) -> None:
        records = self.records_in(self.file)
        # A table is written without waiting, and may be too large for memory.
        with TemporaryFile() as answers:
            async for chunk in chunks_of(self.name):
                if (record := next(records, None)) is None:
                    raise conflict(f"{self.path} changed during the run; run the batch again.")
                answers.write(
                    orjson.dumps([chunk.outputs, state_text(chunk.state, chunk.stage, chunk.reason)]) + b"\n"
                )
                rest = self._hash_of_rest(record)
                for stage in self.settings.stages:
                    text = chunk.outputs.get(stage.name, "")
                    note(WrittenText(self.name, 0, chunk.source, text, stage=stage.name, read_back=rest))
            answers.seek(0)
            self._write(output, (Answers(*orjson.loads(line)) for line in answers))

    def _hash_of_rest(self, record: Record) -> str:
        ours = {field_name(name) for name in self.added}
        own = [value for name, value in sorted(record.fields.items()) if name not in ours]
        cells = [text for value in (*own, *record.unnamed) if (text := clean_text(as_text(value)).strip())]
        return hashlib.sha256(repr(cells).encode()).hexdigest()[:16]

    def edits_in(self, output: InputFile, shown: Sequence[WrittenText]) -> Edits:
        """A record is found by its fields, so the rows may have been sorted."""
        places = {(each.source, each.stage): index for index, each in enumerate(shown)}
        rests, edited, problems = {each.read_back for each in shown}, dict[int, str](), []
        sources = {each.source for each in shown}
        for record in self.records_in(output):
            source = "\n\n".join(
                clean_text(as_text(record.fields[name])).strip() for name in self.fields
            ).strip()
            if self._hash_of_rest(record) not in rests:
                problems.append(
                    f"line {record.line} was changed outside the answers; make that change in the source"
                )
            elif source not in sources:
                cause = "the prompts used other fields when it was written"
                return Edits(problems=[f"{cause}; run once with those prompts, to take its edits in"])
            for stage in self.settings.stages:
                index = places.get((source, stage.name))
                if index is None or (text := self._edited(stage, shown[index].text, record)) is None:
                    continue
                if not source:
                    problems.append(f"line {record.line} has an answer to empty fields; take it out")
                elif not text.strip():
                    problems.append(
                        f"line {record.line} has lost its answer in {stage.name}; re-roll it instead"
                    )
                elif edited.setdefault(index, text) != text:
                    problems.append(
                        f"line {record.line} is corrected unlike an earlier one with the same fields"
                    )
        found = [
            Edit(range(at, at + 1), shown[at]._replace(text=text)) for at, text in sorted(edited.items())
        ]
        return Edits(found, problems)

    def _edited(self, stage: Stage, old: str, record: Record) -> str | None:
        """The stage's answer as the record now has it, if that is another."""
        written = {field_name(name): value for name, value in self.added_by(stage, old or None).items()}
        now = {name: record.fields.get(name, value) for name, value in written.items()}
        if not (changed := {name for name in written if not _is_same(written[name], now[name])}):
            return None
        if list(now) == [field_name(stage.name)]:
            return as_text(now[field_name(stage.name)])
        answer = json.loads(old or "{}")
        for (key, schema), name in zip(properties_of(stage).items(), written, strict=True):
            if name in changed:
                answer[key] = _as_value(now[name], schema)
        return json.dumps(answer, ensure_ascii=False)


def as_text(value: Any) -> str:
    if isinstance(value, str) or value is None:
        return value or ""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _is_same(written: Any, now: Any) -> bool:
    """A spreadsheet saves `true` as TRUE, and 1.0 as 1."""
    one, other = (clean_text(as_text(value)).strip() for value in (written, now))
    with suppress(ValueError):
        return float(one) == float(other) or one == other
    return one == other or one == other.lower() in ("true", "false")


def _as_value(cell: str, schema: Any) -> Any:
    if isinstance(schema, dict) and schema.get("type", "string") != "string":
        with suppress(ValueError, RecursionError):
            return json.loads(cell.lower() if cell.isalpha() else cell)
    return cell


def properties_of(stage: Stage) -> dict[str, Any]:
    properties = (stage.json_schema or {}).get("properties")
    return properties if isinstance(properties, dict) else {}
