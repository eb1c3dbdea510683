"""A batch file."""

import codecs
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field, field_validator

from corral.api.batches.parts import clean_text
from corral.api.batches.settings import NAME_PATTERN, NAME_RULE, Settings
from corral.api.batches.templates import BadPlaceholder, line_of_placeholder
from corral.common.errors import invalid
from corral.common.yaml_files import DocumentPath, read_document, validate_document
from corral.formats.headers import MOST_HEADER_ROWS
from corral.formats.text import InputFile


def _known_encoding(name: str) -> str:
    try:
        "".encode(name)  # unlike a look-up, it refuses codecs that are not for text
    except (LookupError, ValueError):
        raise ValueError(f"'{name}' is no encoding; write one such as shift_jis, gb18030 or cp1252") from None
    return codecs.lookup(name).name


Encoding = Annotated[str, AfterValidator(_known_encoding)]


class BatchFile(Settings):
    name: str
    source: DocumentPath
    output: DocumentPath
    glossary: DocumentPath | None = None
    encoding: Encoding = "utf-8"
    """Of the sources and the glossary, by its name in Python."""
    glossary_encoding: Encoding | None = None
    """Of the glossary, if it has another."""
    header_rows: int | None = Field(None, ge=1, le=MOST_HEADER_ROWS)
    """How many rows the header of a source table has. Absent is what the table's first rows show."""

    @field_validator("name")
    @classmethod
    def _check_name(cls, name: str) -> str:
        if not re.fullmatch(NAME_PATTERN, name := clean_text(name)):
            raise ValueError(f"use {NAME_RULE}")
        return name

    @property
    def settings(self) -> Settings:
        return Settings(**{name: getattr(self, name) for name in Settings.model_fields})

    @property
    def glossary_file(self) -> InputFile | None:
        key = (
            "encoding" if self.glossary_encoding is None and self.encoding == "utf-8" else "glossary_encoding"
        )
        return (
            InputFile.at(self.glossary, self.glossary_encoding or self.encoding, key)
            if self.glossary
            else None
        )

    @property
    def output_folder(self) -> Path:
        """`output` may name the file itself, where the source is one."""
        is_file = not self.source.is_dir() and self.output.suffix.lower() == self.source.suffix.lower()
        return self.output.parent if is_file else self.output

    def target_of(self, source_name: str) -> Path:
        return self.output / source_name if self.output_folder == self.output else self.output


def read_batch_file(path: Path) -> BatchFile:
    return validate_document(BatchFile, read_document(path), path)


@contextmanager
def naming_the_line(path: Path) -> Iterator[None]:
    try:
        yield
    except BadPlaceholder as error:
        line = line_of_placeholder(path.read_text(errors="replace"), error.placeholder)
        raise invalid(f"{path}, line {line}: {error.message}") from None
