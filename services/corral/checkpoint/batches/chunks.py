"""A batch's chunks. They are cut from its stored parts on every pass, so no position is ever stored."""

from collections import Counter
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import orjson
from sqlmodel import Session

from corral.api.batches.parts import MAX_TEXT_CHARS, clean_text
from corral.api.batches.templates import TEXT_FIELD, field_name
from corral.api.v1.checkpoint_pb2 import SourceFile
from corral.checkpoint.batches.parts import read_parts
from corral.common.chunking import chunk_spans
from corral.common.database import Database
from corral.common.errors import invalid, too_large
from corral.common.sql import in_groups

if TYPE_CHECKING:
    from corral.checkpoint.batches.job import Job

_PARTS_PER_READ = 32
_PAGE_CHUNKS = 500


@dataclass(slots=True)
class Chunk:
    file: str
    number: int
    fields: dict[str, str]
    before: str = ""
    after: str = ""

    @property
    def address(self) -> str:
        return f"{self.file}:{self.number}"


class _Slice(NamedTuple):
    """What is cut at once: a whole file of text, or one part of a file of records."""

    file: str
    parts: Sequence[str]


async def read_chunks(
    database: Database, job: "Job", files: Sequence[SourceFile]
) -> AsyncIterator[list[Chunk]]:
    """Pages of chunks, in order. Memory holds a few parts at a time, or one large file of text."""
    counts: Counter[str] = Counter()
    for group in _grouped(_slices(files, job.records)):
        for page in in_groups(await database.read(_cut, job, group, counts), _PAGE_CHUNKS):
            yield page


def _slices(files: Sequence[SourceFile], records: bool) -> Iterator[_Slice]:
    for file in files:
        groups = [[part] for part in file.parts] if records else [list(file.parts)]
        yield from (_Slice(file.name, parts) for parts in groups)


def _grouped(slices: Iterator[_Slice]) -> Iterator[list[_Slice]]:
    group: list[_Slice] = []
    parts = 0
    for piece in slices:
        group.append(piece)
        if (parts := parts + len(piece.parts)) >= _PARTS_PER_READ:
            yield group
            group, parts = [], 0
    yield group


def _cut(session: Session, job: "Job", group: Sequence[_Slice], counts: Counter[str]) -> list[Chunk]:
    texts = read_parts(session, job.id, {part for piece in group for part in piece.parts})
    chunks: list[Chunk] = []
    for file, parts in group:
        if sum(len(texts[part]) for part in parts) > MAX_TEXT_CHARS:
            raise too_large(
                f"{file} is over {MAX_TEXT_CHARS:,} characters long; split it into several files."
            )
        text = "".join([texts[part] for part in parts])
        if job.records:
            for line in filter(str.strip, text.split("\n")):
                counts[file] += 1
                chunks.append(_record(file, counts[file], line, job.stages[-1].fields))
        else:
            chunks += text_chunks(file, clean_text(text), job.settings.chunk.max_chars)
    return chunks


def text_chunks(file: str, text: str, max_chars: int) -> list[Chunk]:
    spans = chunk_spans(text, max_chars)
    next_starts = [start for start, _ in spans[1:]] + [len(text)]
    return [
        Chunk(
            file,
            number,
            {TEXT_FIELD: text[start:end]},
            text[:start] if number == 1 else "",
            text[end:following],
        )
        for number, ((start, end), following) in enumerate(zip(spans, next_starts, strict=False), 1)
    ]


def _record(file: str, number: int, line: str, names: Sequence[str]) -> Chunk:
    try:
        record: Mapping[str, Any] = {field_name(name): value for name, value in orjson.loads(line).items()}
    except (orjson.JSONDecodeError, AttributeError):
        raise invalid(f"{file}, record {number}: it is not a JSON object on one line.") from None
    if missing := [name for name in names if name not in record]:
        raise invalid(f"{file}, record {number}: it has no field '{missing[0]}', which a prompt uses.")
    return Chunk(file, number, {name: _as_text(record[name]) for name in names})


def _as_text(value: Any) -> str:
    if isinstance(value, str):
        return clean_text(value).strip()
    return "" if value is None else orjson.dumps(value).decode()
