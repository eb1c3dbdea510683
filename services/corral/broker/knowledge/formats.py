"""A document's text, in sections."""

import io
import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

from corral.api.errors import CorralError
from corral.api.knowledge import DOCUMENT_ENDINGS, MAX_DOCUMENT_BYTES
from corral.broker.html import as_markdown
from corral.common.errors import invalid, too_large

_MOST_PAGES = 5000
_LONGEST_HEADING = 100
_HEADING = re.compile(r"(#{1,6})[ \t]+(\S.*)")
_FENCE = re.compile(r" {0,3}(?:```|~~~)")


class Section(NamedTuple):
    headings: tuple[str, ...]
    text: str
    page: int = 0


def sections_of(name: str, content: bytes) -> list[Section]:
    ending = PurePosixPath(name).suffix.lower()
    if ending not in DOCUMENT_ENDINGS:
        raise invalid(f"{name}: corral reads only {', '.join(DOCUMENT_ENDINGS)}; convert it to one of those.")
    if len(content) > MAX_DOCUMENT_BYTES:
        raise too_large(f"{name} is larger than {MAX_DOCUMENT_BYTES >> 20} MiB; split it.")
    if ending == ".pdf":
        return _pages(name, content)
    if ending in (".html", ".htm"):
        return list(_under_headings(as_markdown(content)))
    text = _decoded(name, content)
    return [Section((), text)] if ending == ".txt" else list(_under_headings(text))


def _decoded(name: str, content: bytes) -> str:
    try:
        if b"\0" in content:
            raise UnicodeError
        return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()
    except UnicodeError:
        raise invalid(f"{name} is not UTF-8 text; save it as UTF-8.") from None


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


def _pages(name: str, content: bytes) -> list[Section]:
    import pypdf  # slow to import

    sections, size = [], 0
    try:
        pages = pypdf.PdfReader(io.BytesIO(content)).pages
        if len(pages) > _MOST_PAGES:
            raise too_large(f"{name} has more than {_MOST_PAGES:,} pages; split it.")
        for number, page in enumerate(pages, 1):
            sections.append(Section((), page.extract_text(), number))
            if (size := size + len(sections[-1].text)) > MAX_DOCUMENT_BYTES:
                raise too_large(f"{name} has more than {MAX_DOCUMENT_BYTES >> 20} MiB of text; split it.")
    except pypdf.errors.FileNotDecryptedError:
        raise invalid(f"{name} needs a password; save a copy without one.") from None
    except CorralError:
        raise
    except Exception as error:  # a damaged file makes pypdf raise errors of every kind
        raise invalid(f"{name} cannot be read as a PDF ({str(error)[:100]}).") from error
    if not any(section.text.strip() for section in sections):
        raise invalid(f"{name} has no text; if it is a scan, run OCR on it first.")
    return sections
