"""An EPUB. The text of its pages is worked on, and all else is copied."""

import posixpath
import re
import shutil
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from typing import BinaryIO
from urllib.parse import unquote
from zipfile import BadZipFile, ZipFile

from lxml import etree

from corral.api.batches.parts import MAX_FILES, parts_of_text
from corral.api.rest.batches import Chunk
from corral.cli.batches.reading import MIB
from corral.cli.batches.source import ChunksOf, Source, as_shown
from corral.cli.batches.xhtml import Page, parse_xml
from corral.common.errors import invalid, too_large

_MOST_UNPACKED_BYTES = 1024 * MIB
_MOST_PAGE_BYTES = 8 * MIB
_BREAK = re.compile(r"\n\s*\n")


class EpubFile(Source):
    def texts(self) -> Iterator[tuple[str, Iterable[str]]]:
        with self._opened() as book:
            for name in self._page_names(book):
                yield name, parts_of_text(self._page(book, name).text)

    async def write(self, output: BinaryIO, chunks_of: ChunksOf) -> None:
        with self._opened() as book, ZipFile(output, "w") as written:
            pages = set(self._page_names(book))
            for entry in book.infolist():
                if entry.filename in pages:
                    texts = by_block([chunk async for chunk in chunks_of(entry.filename)])
                    written.writestr(copy(entry), self._page(book, entry.filename).with_texts(texts))
                else:
                    with book.open(entry) as old, written.open(copy(entry), "w") as new:
                        shutil.copyfileobj(old, new)

    @contextmanager
    def _opened(self) -> Iterator[ZipFile]:
        try:
            with ZipFile(self.path) as book:
                entries = book.infolist()  # zipfile reads no more than an entry declares
                if len(entries) > MAX_FILES or sum(each.file_size for each in entries) > _MOST_UNPACKED_BYTES:
                    limits = f"{_MOST_UNPACKED_BYTES // MIB} MiB or {MAX_FILES:,} files"
                    raise too_large(f"{self.path} unpacks to more than {limits}; split it.")
                yield book
        except (BadZipFile, zlib.error, EOFError, RuntimeError, KeyError, etree.XMLSyntaxError) as error:
            raise invalid(f"{self.path} is not a readable EPUB ({error}); export it again.") from error

    def _read(self, book: ZipFile, name: str) -> bytes:
        if book.getinfo(name).file_size > _MOST_PAGE_BYTES:
            raise too_large(f"{self.path}: {name} is larger than {_MOST_PAGE_BYTES // MIB} MiB; split it.")
        return book.read(name)

    def _page(self, book: ZipFile, name: str) -> Page:
        try:
            return Page(self._read(book, name))
        except etree.XMLSyntaxError as error:
            cause = f"it is not XHTML ({error.msg}); repair it, or use a copy without DRM"
            raise invalid(f"{self.path}, {name}, line {error.lineno}: {cause}.") from error

    def _page_names(self, book: ZipFile) -> list[str]:
        """In reading order, then the table of contents."""
        container = parse_xml(self._read(book, "META-INF/container.xml"))
        path = container.xpath("string(//*[local-name()='rootfile']/@full-path)")
        package = parse_xml(self._read(book, path))
        items = {
            item.get("id"): item for item in package.iter("{*}item") if "html" in item.get("media-type", "")
        }
        ids = [each.get("idref") for each in package.iter("{*}itemref")]
        ids += [key for key, item in items.items() if "nav" in item.get("properties", "").split()]
        links = (unquote(items[key].get("href", "")) for key in ids if key in items)
        return list(
            dict.fromkeys(posixpath.normpath(posixpath.join(posixpath.dirname(path), each)) for each in links)
        )


def by_block(chunks: Sequence[Chunk]) -> list[str]:
    """A chunk covers whole blocks, or part of one. An answer's paragraphs go to them in order."""
    blocks = [""]
    for chunk in chunks:
        count = len(_BREAK.split(chunk.source))
        paragraphs = _BREAK.split(as_shown(chunk))
        paragraphs[count - 1 :] = ["\n".join(paragraphs[count - 1 :])] if len(paragraphs) >= count else []
        blocks[-1] += paragraphs[0]
        blocks += paragraphs[1:] + [""] * (count - len(paragraphs))
        if _BREAK.search(chunk.after):
            blocks.append("")
        else:
            blocks[-1] += chunk.after
    return blocks if chunks else []
