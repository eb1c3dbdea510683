"""A batch file, and the sources that it names."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import field_validator

from corral.api.batches.parts import MAX_FILES, clean_text
from corral.api.batches.settings import NAME_PATTERN, NAME_RULE, Settings
from corral.api.batches.templates import BadPlaceholder, line_of_placeholder, parse_prompts
from corral.cli.batches.epub import EpubFile
from corral.cli.batches.records import LinesFile, TableFile
from corral.cli.batches.source import Source
from corral.cli.batches.text import TextFile
from corral.common.documents import DocumentPath, read_document, validate_document
from corral.common.errors import invalid, too_large

_TEXT = (".txt", ".md")
_RECORDS = {".csv": TableFile, ".tsv": TableFile, ".jsonl": LinesFile}


class BatchFile(Settings):
    name: str
    source: DocumentPath
    output: DocumentPath
    glossary: DocumentPath | None = None

    @field_validator("name")
    @classmethod
    def _check_name(cls, name: str) -> str:
        if not re.fullmatch(NAME_PATTERN, name := clean_text(name)):
            raise ValueError(f"use {NAME_RULE}")
        return name

    @property
    def settings(self) -> Settings:
        return Settings(brief=self.brief, chunk=self.chunk, stages=self.stages)

    @property
    def has_records(self) -> bool:
        return self.source.suffix.lower() in _RECORDS and not self.source.is_dir()

    @property
    def output_folder(self) -> Path:
        """`output` may name the file itself, where the source is one."""
        is_file = not self.source.is_dir() and self.output.suffix.lower() == self.source.suffix.lower()
        return self.output.parent if is_file else self.output

    def target_of(self, source: Source) -> Path:
        return self.output / source.name if self.output_folder == self.output else self.output


def read_batch_file(path: Path) -> BatchFile:
    return validate_document(BatchFile, read_document(path), path)


@contextmanager
def naming_the_line(path: Path) -> Iterator[None]:
    try:
        yield
    except BadPlaceholder as error:
        line = line_of_placeholder(path.read_text(errors="replace"), error.placeholder)
        raise invalid(f"{path}, line {line}: {error.message}") from None


def find_sources(batch: BatchFile) -> list[Source]:
    prompts, path = parse_prompts(batch, records=batch.has_records), batch.source
    kind = path.suffix.lower()
    sources: list[Source]
    if path.is_dir():
        sources = _texts_below(path, batch.output)
    elif not path.is_file():
        raise invalid(f"There is no file or folder {path}; check `source`.")
    elif kind in _RECORDS:
        fields = sorted({name for each in prompts for name in each.names("field")})
        sources = [_RECORDS[kind](path, path.name, fields, batch.stages)]
    elif kind in (*_TEXT, ".epub"):
        sources = [(EpubFile if kind == ".epub" else TextFile)(path, path.name)]
    else:
        raise invalid(f"{path} is no kind of source; use {', '.join([*_TEXT, *_RECORDS])} or .epub.")
    if batch.target_of(sources[0]).resolve() == sources[0].path.resolve():
        raise invalid(f"The output would replace {sources[0].path}; choose another `output`.")
    return sources


def _texts_below(folder: Path, output: Path) -> list[Source]:
    folder, output = folder.resolve(), output.resolve()
    if folder.is_relative_to(output):
        raise invalid(f"The output could replace files in {folder}; choose another `output`.")
    own = f"{output.relative_to(folder).as_posix()}/" if output.is_relative_to(folder) else "/"
    found = (path for path in folder.rglob("*") if path.suffix.lower() in _TEXT and path.is_file())
    names = [path.relative_to(folder).as_posix() for path in found]
    names = [name for name in names if not name.startswith(own) and not re.search(r"(^|/)(\.|~\$)", name)]
    if not names:
        raise invalid(f"{folder} has no {' or '.join(_TEXT)} file; check `source`.")
    if len(names) > MAX_FILES:
        raise too_large(f"{folder} has over {MAX_FILES:,} files; split the batch.")
    return [TextFile(folder / name, name) for name in sorted(names, key=_natural)]


def _natural(name: str) -> tuple[list[str | int], str]:
    pieces = re.split(r"(\d+)", name.casefold())
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)], name
