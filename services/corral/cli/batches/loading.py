"""Reads all that a batch file names, and sends the service what it lacks."""

from collections.abc import Iterator, Set
from dataclasses import dataclass
from pathlib import Path

from corral.api.batches.parts import part_id
from corral.api.rest.batches import Definition, SourceFile
from corral.cli.batches.batchfile import BatchFile, naming_the_line, read_batch_file
from corral.cli.batches.finding import find_sources
from corral.cli.batches.glossary import read_glossary
from corral.cli.batches.reports import some_of
from corral.cli.batches.source import Source
from corral.client import Client

_CHARS_PER_UPLOAD = 1 << 20


@dataclass(frozen=True)
class Scan:
    """A source as it was when the command began."""

    source: Source
    files: list[SourceFile]
    stamp: tuple[int, int]

    @property
    def is_current(self) -> bool:
        return self.stamp == _stamp_of(self.source.path)


@dataclass(frozen=True)
class LoadedBatch:
    file: BatchFile
    scans: list[Scan]
    definition: Definition
    warnings: list[str]

    @property
    def name(self) -> str:
        return self.file.name


def _stamp_of(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def load_batch(path: Path) -> LoadedBatch:
    """Every fault in the files is found here, before any call."""
    file = read_batch_file(path)
    with naming_the_line(path):
        found = find_sources(file, path)
        scans = [_scan(source) for source in found.sources]
    terms, warnings = read_glossary(file.glossary_file) if file.glossary_file else ([], [])
    warnings += [warning for source in found.sources for warning in source.warnings()]
    if empty := [scan.source.name for scan in scans if not any(each.parts for each in scan.files)]:
        warnings.append(f"These sources have no text and no records: {some_of(empty)}.")
    if found.left_out:
        warnings.append(
            f"Left out of {file.source}, since the prompts cannot take them: {some_of(found.left_out)}."
        )
    definition = Definition(
        settings=file.settings,
        files=[each for scan in scans for each in scan.files],
        glossary=terms,
        records=found.are_records,
        origin=str(path.resolve().parent).encode(errors="replace").decode(),
    )
    return LoadedBatch(file, scans, definition, warnings)


def _scan(source: Source) -> Scan:
    stamp = _stamp_of(source.path)
    files = [
        SourceFile(name=label, parts=tuple(map(part_id, parts)), format=source.format)
        for label, parts in source.texts()
    ]
    return Scan(source, files, stamp)


async def upload(client: Client, batch: LoadedBatch) -> None:
    ids = [part for file in batch.definition.files for part in file.parts]
    texts: list[str] = []
    size = 0
    for text in _parts_among(batch, set(await client.missing_parts(batch.name, ids))):
        texts.append(text)
        if (size := size + len(text)) >= _CHARS_PER_UPLOAD:
            await client.upload_parts(batch.name, texts)
            texts, size = [], 0
    if texts:
        await client.upload_parts(batch.name, texts)


def _parts_among(batch: LoadedBatch, ids: Set[str]) -> Iterator[str]:
    for scan in batch.scans:
        if any(part in ids for file in scan.files for part in file.parts):
            yield from (part for _, parts in scan.source.texts() for part in parts if part_id(part) in ids)
