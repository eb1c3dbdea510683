"""A batch's chunks. They are cut from its stored parts on every pass, so no chunk is ever stored."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import orjson
from sqlmodel import Session

from corral.api.batches.paragraphs import Span
from corral.api.batches.parts import MAX_TEXT_CHARS, clean_text
from corral.api.batches.tags import without_tags
from corral.api.batches.templates import TEXT_FIELD, field_name
from corral.api.v1.checkpoint_pb2 import SOURCE_FORMAT_RECORDS, Definition, SourceFile
from corral.checkpoint.batches import corrections
from corral.checkpoint.batches.corrections import Correction
from corral.checkpoint.batches.parts import read_parts
from corral.checkpoint.batches.texts import FileText
from corral.common.database import Database
from corral.common.errors import invalid, too_large
from corral.common.sql import in_groups
from corral.text.chunking import sentence_gaps

if TYPE_CHECKING:
    from corral.checkpoint.batches.job import Job

_PARTS_PER_READ = 32
_PAGE_CHUNKS = 500
_MOST_SMALLER_CHUNKS = 4


@dataclass(slots=True)
class Chunk:
    file: str
    number: int
    fields: dict[str, str]
    before: str = ""
    after: str = ""
    within: FileText | None = None
    """Nothing for a record."""
    start: int = 0
    corrections: Sequence[Correction] = ()
    """Those of its paragraphs, for every stage, in order."""

    @property
    def address(self) -> str:
        return f"{self.file}:{self.number}"

    @property
    def text(self) -> str:
        return self.fields[TEXT_FIELD]

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    def text_of(self, fields: Sequence[str]) -> str:
        return "\n\n".join([self.fields[name] for name in fields]).strip()

    def preceding(self, most_chars: int) -> str:
        """The text before it in its file, from the start of a sentence if one is in reach."""
        if self.within is None:
            return ""
        text = self.within.text[max(self.start - most_chars, 0) : self.start].rstrip()
        starts = [end for _, end in sentence_gaps(text) if end < len(text)] if self.start > most_chars else []
        text = text[starts[0] if starts else 0 :].strip()
        return without_tags(text) if self.within.is_tagged else text

    def cut_at(self, gaps: Sequence[Span]) -> list["Chunk"]:
        """Smaller chunks with the same number."""
        assert self.within
        edges = [(self.start, self.start), *gaps, (self.end, self.end + len(self.after))]
        return [
            _chunk_at(self.within, self.number, (start, end), following, self.corrections)
            for (_, start), (end, following) in pairwise(edges)
        ]

    def smaller(self) -> list["Chunk"]:
        """Up to four of about one length: paragraphs, else lines or sentences. None for one sentence."""
        if self.within is None:
            return []
        paragraphs = self.within.paragraphs(self.start, self.end)
        gaps = [(left[1], right[0]) for left, right in pairwise(paragraphs)]
        gaps = gaps or self.within.gaps_within_paragraph(self.start, self.end)
        gaps = [gap for gap in gaps if not any(each.start < gap[0] < each.end for each in self.corrections)]
        if len(gaps) >= _MOST_SMALLER_CHUNKS:
            ideals = (
                self.start + n * len(self.text) / _MOST_SMALLER_CHUNKS for n in range(1, _MOST_SMALLER_CHUNKS)
            )
            gaps = sorted({min((abs(gap[0] - ideal), gap) for gap in gaps)[1] for ideal in ideals})
        return self.cut_at(gaps) if gaps else []


def _chunk_at(file: FileText, number: int, span: Span, following: int, among: Sequence[Correction]) -> Chunk:
    start, end = span
    first, last = (bisect_left(among, at, key=lambda each: each.start) for at in span) if among else (0, 0)
    fields = {TEXT_FIELD: file.text[start:end]}
    return Chunk(file.name, number, fields, "", file.text[end:following], file, start, among[first:last])


def text_chunks(file: FileText, max_chars: int, its_corrections: Sequence[Correction] = ()) -> list[Chunk]:
    among = sorted(its_corrections, key=lambda each: (each.start, each.stage))
    numbered = list(_around(file.text, file.chunk_spans(max_chars), among))
    next_starts = [start for _, (start, _) in numbered[1:]] + [len(file.text)]
    chunks = [
        _chunk_at(file, number, span, following, among)
        for (number, span), following in zip(numbered, next_starts, strict=False)
    ]
    for first in chunks[:1]:
        first.before = file.text[: first.start]
    return chunks


def _around(text: str, spans: Sequence[Span], among: Sequence[Correction]) -> Iterator[tuple[int, Span]]:
    """A correction goes whole to the chunk in which it starts. The others keep their numbers, even so."""
    done = seen = 0
    for number, (start, end) in enumerate(spans, 1):
        if end <= done:
            continue
        if start < done:
            start = end - len(text[done:end].lstrip())
        while seen < len(among) and among[seen].start < end:
            end, seen = max(end, among[seen].end), seen + 1
        yield number, (start, done := end)


def has_records(definition: Definition, file: SourceFile) -> bool:
    return definition.records or file.format == SOURCE_FORMAT_RECORDS


def read_texts(session: Session, batch: str, files: Sequence[SourceFile]) -> list[FileText]:
    parts = read_parts(session, batch, {part for file in files for part in file.parts})
    for file in files:
        if sum(len(parts[part]) for part in file.parts) > MAX_TEXT_CHARS:
            raise too_large(
                f"{file.name} is over {MAX_TEXT_CHARS:,} characters long; split it into several files."
            )
    return [FileText(file, clean_text("".join([parts[part] for part in file.parts]))) for file in files]


class _Slice(NamedTuple):
    """What is cut at once: a whole file of text, or one part of a file of records."""

    file: SourceFile
    part_of_records: str = ""


async def read_chunks(
    database: Database, job: "Job", files: Sequence[SourceFile], page_chunks: int = _PAGE_CHUNKS
) -> AsyncIterator[list[Chunk]]:
    """Pages of chunks, in order. StoredState holds a few parts at a time, or one large file of text."""
    counts: Counter[str] = Counter()
    for group in _grouped(_slices(job.definition, files)):
        for page in in_groups(await database.read(_cut, job, group, counts), page_chunks):
            yield page


def _slices(definition: Definition, files: Sequence[SourceFile]) -> Iterator[_Slice]:
    for file in files:
        yield from (
            (_Slice(file, part) for part in file.parts) if has_records(definition, file) else [_Slice(file)]
        )


def _grouped(slices: Iterator[_Slice]) -> Iterator[list[_Slice]]:
    group: list[_Slice] = []
    parts = 0
    for piece in slices:
        group.append(piece)
        if (parts := parts + (1 if piece.part_of_records else len(piece.file.parts))) >= _PARTS_PER_READ:
            yield group
            group, parts = [], 0
    yield group


def _cut(session: Session, job: "Job", group: Sequence[_Slice], counts: Counter[str]) -> list[Chunk]:
    records = read_parts(session, job.id, {part for _, part in group if part})
    texts = {
        text.name: text for text in read_texts(session, job.id, [file for file, part in group if not part])
    }
    by_file: dict[str, list[Correction]] = defaultdict(list)
    for each in corrections.of_files(session, job.id, texts.keys() - job.relocated.keys()):
        by_file[each.file].append(each)
    chunks: list[Chunk] = []
    for file, part in group:
        name = file.name
        if not part:
            its_corrections = job.relocated.get(name, by_file[name])
            chunks += text_chunks(texts[name], job.settings.chunk.max_chars, its_corrections)
        else:
            chunks += _records_in(name, records[part], job.stages[-1].fields, counts)
    return chunks


def read_records(
    session: Session, batch: str, files: Sequence[SourceFile], fields: Sequence[str]
) -> Iterator[Chunk]:
    """As `read_chunks`, for files of records alone, and within one transaction."""
    counts: Counter[str] = Counter()
    for file in files:
        for ids in in_groups(file.parts, _PARTS_PER_READ):
            parts = read_parts(session, batch, set(ids))
            for part in ids:
                yield from _records_in(file.name, parts[part], fields, counts)


def _records_in(file: str, part: str, fields: Sequence[str], counts: Counter[str]) -> Iterator[Chunk]:
    """`counts` has the number of each file's records so far."""
    for line in filter(str.strip, part.split("\n")):
        counts[file] += 1
        yield _record(file, counts[file], line, fields)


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
