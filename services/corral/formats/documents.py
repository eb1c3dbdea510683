"""What every file with structure can do: give its paragraphs, and be written with others in their places."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import BinaryIO, NamedTuple

from corral.api.batches.tags import without_tags
from corral.formats.text import InputFile

LINE_BREAK = "\0"
"""Stands for a line break while a paragraph's own white space is tidied. No document can hold it."""


class Replacement(NamedTuple):
    text: str
    """With the tags of the paragraph that it replaces."""
    original: str = ""
    """For bilingual output: plain text that goes above it."""


@dataclass
class Document(ABC):
    file: InputFile
    language: str = ""
    """The language that it is written again in, as a BCP 47 tag. Empty leaves its own."""

    @abstractmethod
    def sections(self) -> Iterator[tuple[str, list[str]]]:
        """The name and the paragraphs of each of its parts. A paragraph has tags, and no blank line."""

    @abstractmethod
    def write(self, output: BinaryIO, replacements: Mapping[str, Sequence[Replacement]]) -> None:
        """Takes one replacement for each paragraph of each part."""


def tidy(text: str) -> str:
    """With single spaces, and a newline for each run of `LINE_BREAK`. Empty if it has only tags."""
    lines = (" ".join(line.split()) for line in text.split(LINE_BREAK))
    joined = "\n".join(filter(None, lines))
    return joined if without_tags(joined).strip() else ""
