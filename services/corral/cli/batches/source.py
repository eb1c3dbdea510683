"""What every kind of source file can do."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, ClassVar, Literal, NamedTuple

from corral.api.batches.settings import Settings
from corral.api.rest.batches import Chunk
from corral.formats.text import InputFile

ChunksOf = Callable[[str], AsyncIterator[Chunk]]
"""Takes the label of one of a source's texts."""


class WrittenText(NamedTuple):
    """A paragraph or a cell as it was written, so that a person's edit of it can be found. This is stored."""

    label: str
    start: int
    source: str
    """Empty if no edit of it can be taken in."""
    text: str
    after: str = ""
    """The white space that follows its source."""
    stage: str = ""
    read_back: str = ""
    """What reading the output gives for it, or for the rest of its row."""
    original: str = ""
    """The source that stands with it in bilingual output."""


class Edit(NamedTuple):
    shown: range
    """Several, if a person joined them."""
    now: WrittenText


@dataclass
class Edits:
    found: list[Edit] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """What cannot be taken in, and why."""


@dataclass
class Source(ABC):
    """One file in, and one file out. It is read again when needed, so memory holds one file at most."""

    path: Path
    name: str
    settings: Settings
    encoding: str = "utf-8"
    in_folder: bool = False
    format: ClassVar[Literal["tagged", "records"] | None] = None

    @property
    def file(self) -> InputFile:
        return InputFile.at(self.path, self.encoding, "encoding")

    def warnings(self) -> list[str]:
        """What is left out of it, or what its output will lose."""
        return []

    @abstractmethod
    def texts(self) -> Iterator[tuple[str, Iterable[str]]]:
        """What the service gets of it: each text's label and parts."""

    @abstractmethod
    async def write(self, output: BinaryIO, chunks_of: ChunksOf, note: Callable[[WrittenText], None]) -> None:
        """Notes all that it writes, in order."""

    @abstractmethod
    def edits_in(self, output: InputFile, shown: Sequence[WrittenText]) -> Edits:
        """Compares its output as it is now with what was written."""
