"""Any document's text, in sections under their headings, for a model or a search to read."""

import io
import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest
from typing import NamedTuple

from lxml import etree

from corral.api.errors import CorralError
from corral.api.knowledge import MAX_DOCUMENT_BYTES
from corral.common.errors import invalid, too_large
from corral.formats.archives import opened
from corral.formats.epub import Package
from corral.formats.headers import SAMPLE_ROWS, Header, Row, find_header
from corral.formats.html import as_markdown
from corral.formats.text import InputFile
from corral.formats.text_tables import DELIMITER_LINE, TextTable

_MOST_PAGES = 5000
_LONGEST_HEADING = 100
_HEADING = re.compile(r"(#{1,6})[ \t]+(\S.*)")
_FENCE = re.compile(r" {0,3}(?:```|~~~)")


class Section(NamedTuple):
    headings: tuple[str, ...]
    text: str
    page: int = 0
    doubt: str = ""
    """Says where a table may have been misread."""


def sections_of(name: str, content: bytes) -> list[Section]:
    """The name's ending gives the format."""
    file = InputFile(name, content)
    if (read := _READERS.get(file.ending)) is None:
        raise invalid(f"{name}: corral reads only {', '.join(_READERS)}; convert it to one of those.")
    if len(content) > MAX_DOCUMENT_BYTES:
        raise too_large(f"{name} is larger than {MAX_DOCUMENT_BYTES >> 20} MiB; split it.")
    sections, size = [], 0
    for section in read(file, content):
        if (size := size + len(section.text)) > MAX_DOCUMENT_BYTES:
            raise too_large(f"{name} has more than {MAX_DOCUMENT_BYTES >> 20} MiB of text; split it.")
        sections.append(section)
    return sections


def text_of(name: str, content: bytes) -> str:
    """All of it as one text, with each heading once, in Markdown."""
    pieces: list[str] = []
    shown: tuple[str, ...] = ()
    for headings, text, *_ in sections_of(name, content):
        new = [(level, each) for level, each in enumerate(headings, 1) if headings[:level] != shown[:level]]
        pieces += [f"{'#' * level} {heading}" for level, heading in new]
        pieces += [text] if text and (text,) != headings[-1:] else []
        shown = headings
    return "\n\n".join(pieces)


def _under_headings(markdown: str) -> Iterator[Section]:
    headings: dict[int, str] = {}
    lines: list[str] = []
    in_code = False
    for line in markdown.split("\n"):
        in_code ^= bool(_FENCE.match(line))
        if in_code or not (heading := _HEADING.match(line)) or len(heading[2]) > _LONGEST_HEADING:
            lines.append(line.rstrip())
            continue
        level, text = len(heading[1]), "\n".join(lines).strip()
        is_dropped = any(above >= level for above in headings)  # so it must stand for itself
        yield Section(tuple(headings.values()), text or ([*headings.values()][-1] if is_dropped else ""))
        headings = {above: each for above, each in headings.items() if above < level}
        headings[level], lines = heading[2].rstrip("# \t") or heading[2], []
    yield Section(tuple(headings.values()), "\n".join(lines).strip() or "".join([*headings.values()][-1:]))


def _pdf(file: InputFile, content: bytes) -> Iterator[Section]:
    import pypdf  # slow to import

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # its warnings quote the user's file
    has_text = False
    try:
        pages = pypdf.PdfReader(io.BytesIO(content)).pages
        if len(pages) > _MOST_PAGES:
            raise too_large(f"{file.name} has more than {_MOST_PAGES:,} pages; split it.")
        for number, page in enumerate(pages, 1):
            yield Section((), text := page.extract_text(), number)
            has_text |= bool(text.strip())
    except pypdf.errors.FileNotDecryptedError:
        raise invalid(f"{file.name} needs a password; save a copy without one.") from None
    except CorralError:
        raise
    except Exception as error:  # a damaged file makes pypdf raise errors of every kind
        raise invalid(f"{file.name} cannot be read as a PDF ({str(error)[:100]}).") from error
    if not has_text:
        raise invalid(f"{file.name} has no text; if it is a scan, run OCR on it first.")


def _word(file: InputFile, _: bytes) -> Iterator[Section]:
    from corral.formats.word import markdown_of  # python-docx is slow to import

    return _under_headings(markdown_of(file))


def _epub(file: InputFile, _: bytes) -> Iterator[Section]:
    with opened(file, "EPUB") as archive:
        package = Package(file, archive)
        for name in package.pages:
            page = etree.tostring(package.parse(name), method="c14n")  # HTML's parser misreads `<title/>`
            yield from _under_headings(as_markdown(page, "utf-8"))


def _text_table(file: InputFile, _: bytes) -> Iterator[Section]:
    table = TextTable(file, (), MAX_DOCUMENT_BYTES)
    above = islice(file.lines(MAX_DOCUMENT_BYTES), table.header.line - 1)
    title = [line.strip(",;\t ") for line in above if not DELIMITER_LINE.fullmatch(line)]
    return _records((), title, table.header, table.rows())


def _workbook(file: InputFile, _: bytes) -> Iterator[Section]:
    from corral.formats.workbooks import sheets_of  # openpyxl is slow to import

    for name, rows in sheets_of(file):
        if top := list(islice(rows, SAMPLE_ROWS)):
            header = find_header(top, ())
            title = [" ".join(" ".join(row.cells).split()) for row in top if row.line < header.line]
            below = [row for row in top if row.line > header.rows[-1].line]
            yield from _records((name,), title, header, chain(below, rows))


def _records(
    headings: tuple[str, ...], title: Sequence[str], header: Header, rows: Iterable[Row]
) -> Iterator[Section]:
    """Each cell stands with its column's name, so that a row can be read wherever the table is cut."""
    paragraphs, size = [line for line in title if line], 0
    for row in rows:
        cells = zip_longest(header.names, row.cells, fillvalue="")
        named = (f"{name}: {cell}" if name.strip() else cell for name, cell in cells if cell.strip())
        paragraphs.append(" ".join("; ".join(named).split()))
        if (size := size + len(paragraphs[-1])) > MAX_DOCUMENT_BYTES:
            break  # the caller refuses it
    text = "\n\n".join(paragraphs if size else [*paragraphs, "; ".join(header.names)])
    yield Section(headings, text, doubt=header.doubt)


def _markdown(file: InputFile, _: bytes) -> Iterator[Section]:
    return _under_headings(file.text(MAX_DOCUMENT_BYTES))


def _html(_: InputFile, content: bytes) -> Iterator[Section]:
    return _under_headings(as_markdown(content))


_READERS: dict[str, Callable[[InputFile, bytes], Iterable[Section]]] = {
    ".md": _markdown,
    ".markdown": _markdown,
    ".txt": lambda file, _: [Section((), file.text(MAX_DOCUMENT_BYTES))],
    ".html": _html,
    ".htm": _html,
    ".pdf": _pdf,
    ".docx": _word,
    ".epub": _epub,
    ".xlsx": _workbook,
    ".csv": _text_table,
    ".tsv": _text_table,
}
