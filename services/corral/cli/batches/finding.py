"""Finds the sources that a batch file names."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from corral.api.batches.parts import MAX_FILES
from corral.api.batches.templates import BadPlaceholder, fields_used
from corral.cli.batches import documents
from corral.cli.batches.batchfile import BatchFile
from corral.cli.batches.documents import DocumentFile
from corral.cli.batches.record_files import LinesFile, TableFile
from corral.cli.batches.records import Records
from corral.cli.batches.source import Source
from corral.cli.batches.text import TextFile
from corral.common.errors import invalid, too_large
from corral.formats.tables import TABLE_ENDINGS

TEXTS: dict[str, type[TextFile | DocumentFile]] = {
    **dict.fromkeys((".txt", ".md", ".markdown"), TextFile),
    **dict.fromkeys(documents.ENDINGS, DocumentFile),
}
_RECORDS: dict[str, type[TableFile | LinesFile]] = {
    **dict.fromkeys(TABLE_ENDINGS, TableFile),
    ".jsonl": LinesFile,
}


class Found(NamedTuple):
    sources: list[Source]
    left_out: list[str]
    """The names of the folder's other files."""

    @property
    def are_records(self) -> bool:
        return all(isinstance(source, Records) for source in self.sources)


def find_sources(batch: BatchFile, batch_path: Path) -> Found:
    path = batch.source
    if path.is_dir():
        found = _in_folder(batch, _names_below(path, batch.output, ignored=(batch.glossary, batch_path)))
    elif not path.is_file():
        raise invalid(f"There is no file or folder {path}; check `source`.")
    elif (kind := path.suffix.lower()) in _RECORDS:
        found = Found([_source(batch, path, path.name, fields_used(batch, records=True))], [])
    elif kind in TEXTS:
        found = Found([_source(batch, path, path.name, fields_used(batch, records=False))], [])
    else:
        raise invalid(f"{path} is no kind of source; use {', '.join([*TEXTS, *_RECORDS])}.")
    if batch.target_of((first := found.sources[0]).name).resolve() == first.path.resolve():
        raise invalid(f"The output would replace {first.path}; choose another `output`.")
    return found


def _source(batch: BatchFile, path: Path, name: str, fields: Sequence[str]) -> Source:
    kind, in_folder = path.suffix.lower(), path != batch.source
    if kind in _RECORDS:
        return _RECORDS[kind](path, name, batch, batch.encoding, in_folder, fields, batch.header_rows)
    return TEXTS[kind](path, name, batch, batch.encoding, in_folder)


def _in_folder(batch: BatchFile, names: Sequence[str]) -> Found:
    """A prompt with `{{ text }}` takes texts, and tables that have that column. Any other takes tables."""
    texts, tables = (
        [name for name in names if Path(name).suffix.lower() in kinds] for kinds in (TEXTS, _RECORDS)
    )
    if not (texts or tables):
        raise invalid(f"{batch.source} has no {', '.join([*TEXTS, *_RECORDS])} file; check `source`.")
    try:
        fields = fields_used(batch, records=not texts)
    except BadPlaceholder:
        if not tables:
            raise
        texts, fields = [], fields_used(batch, records=True)
    sources = {name: _source(batch, batch.source / name, name, fields) for name in (*texts, *tables)}
    faults = {name: fault for name in tables if (fault := _lacks_fields(sources[name]))}
    if len(faults) == len(sources):
        raise next(iter(faults.values()))
    used = sources.keys() - faults.keys()
    return Found(
        [sources[name] for name in names if name in used], [name for name in names if name not in used]
    )


def _lacks_fields(source: Source) -> BadPlaceholder | None:
    assert isinstance(source, Records)
    try:
        next(source.records_in(source.file), None)
    except BadPlaceholder as error:
        return error
    return None


def _names_below(folder: Path, output: Path, ignored: Sequence[Path | None]) -> list[str]:
    folder, output = folder.resolve(), output.resolve()
    if folder.is_relative_to(output):
        raise invalid(f"The output could replace files in {folder}; choose another `output`.")
    own = f"{output.relative_to(folder).as_posix()}/" if output.is_relative_to(folder) else "/"
    others = {path.resolve() for path in ignored if path}
    found = (path for path in folder.rglob("*") if path.is_file() and path not in others)
    names = [path.relative_to(folder).as_posix() for path in found]
    names = [name for name in names if not name.startswith(own) and not re.search(r"(^|/)(\.|~\$)", name)]
    if len(names) > MAX_FILES:
        raise too_large(f"{folder} has over {MAX_FILES:,} files; split the batch.")
    return sorted(names, key=_natural)


def _natural(name: str) -> tuple[list[str | int], str]:
    pieces = re.split(r"(\d+)", name.casefold())
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)], name
