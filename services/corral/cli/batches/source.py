"""What every kind of source file can do."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, ClassVar

from corral.api.rest.batches import Chunk

ChunksOf = Callable[[str], AsyncIterator[Chunk]]
"""Takes the label of one of a source's texts."""


@dataclass
class Source(ABC):
    """One file in, and one file out. It is read again when needed, so memory holds one file at most."""

    path: Path
    name: str
    needs_its_file: ClassVar[bool] = True
    """Its output is made from the file too, and not from the chunks alone."""

    @abstractmethod
    def texts(self) -> Iterator[tuple[str, Iterable[str]]]:
        """What the service gets of it: each text's label and parts."""

    @abstractmethod
    async def write(self, output: BinaryIO, chunks_of: ChunksOf) -> None: ...


def standing(chunk: Chunk) -> str:
    return f"flagged in {chunk.stage}, {chunk.reason}" if chunk.state == "flagged" else chunk.state


def as_shown(chunk: Chunk) -> str:
    """A chunk that has no good answer keeps its source, between marks that nobody can miss."""
    if chunk.state in ("ok", "corrected"):
        return chunk.output
    return f"[corral: {' '.join(standing(chunk).split())}] {chunk.source} [/corral]"
