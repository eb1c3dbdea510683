"""A .txt or .md file."""

from collections.abc import Iterable, Iterator
from typing import BinaryIO

from corral.api.batches.parts import MAX_TEXT_CHARS, clean_text, parts_of_text
from corral.cli.batches.reading import lines_of
from corral.cli.batches.source import ChunksOf, Source, as_shown


class TextFile(Source):
    needs_its_file = False

    def texts(self) -> Iterator[tuple[str, Iterable[str]]]:
        yield self.name, parts_of_text(clean_text("".join(lines_of(self.path, MAX_TEXT_CHARS))))

    async def write(self, output: BinaryIO, chunks_of: ChunksOf) -> None:
        async for chunk in chunks_of(self.name):
            output.write(f"{chunk.before}{as_shown(chunk)}{chunk.after}".encode())
