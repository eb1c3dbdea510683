"""A Word document. Its paragraphs' text is replaced, and all else is copied."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, BinaryIO
from zipfile import ZipFile

import docx
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml.ns import qn
from docx.oxml.parser import parse_xml
from lxml import etree

from corral.api.batches import tags
from corral.formats.archives import copy_archive, opened
from corral.formats.documents import Document, Replacement
from corral.formats.text import InputFile
from corral.formats.word_paragraphs import paragraphs_in
from corral.formats.xhtml import Node, name_of

_KIND = "Word document"

_NOTES = (RELATIONSHIP_TYPE.FOOTNOTES, RELATIONSHIP_TYPE.ENDNOTES)
_MARGINS = (RELATIONSHIP_TYPE.HEADER, RELATIONSHIP_TYPE.FOOTER)


def _open(archive: ZipFile) -> Any:
    assert archive.fp
    return docx.Document(archive.fp)


class Word(Document):
    """Its body is the part with no name. Notes, headers and footers are named after their files."""

    def sections(self) -> Iterator[tuple[str, list[str]]]:
        with opened(self.file, _KIND) as archive:
            for name, _, root in _parts(archive):
                yield name, [each.text for each in paragraphs_in(root)]

    def write(self, output: BinaryIO, replacements: Mapping[str, Sequence[Replacement]]) -> None:
        with opened(self.file, _KIND) as archive:
            roots = {}
            for name, entry, root in _parts(archive):
                for paragraph, new in zip(paragraphs_in(root), replacements[name], strict=True):
                    paragraph.replace(new)
                roots[entry] = root
            if self.language:
                styles = [name for name in archive.namelist() if name.endswith("/styles.xml")]
                roots |= {name: parse_xml(archive.read(name)) for name in styles}
                for node in (node for root in roots.values() for node in root.iter(qn("w:lang"))):
                    node.set(qn("w:val"), self.language)
            copy_archive(archive, output, lambda name: _serialized(roots[name]) if name in roots else None)


def _serialized(root: Node) -> bytes:
    raw: bytes = etree.tostring(root, encoding="UTF-8", standalone=True)
    return raw


def _parts(archive: ZipFile) -> Iterator[tuple[str, str, Node]]:
    """Each with its name, its entry in the archive, and its XML."""
    main = _open(archive).part
    yield "", main.partname.membername, main.element
    for part in _related(main, _NOTES + _MARGINS):
        yield part.partname.filename, part.partname.membername, parse_xml(part.blob)


def _related(main: Any, kinds: Sequence[str]) -> list[Any]:
    parts = {each.target_part for each in main.rels.values() if each.reltype in kinds}
    return sorted(parts, key=lambda part: str(part.partname))


def markdown_of(file: InputFile) -> str:
    """Its headings, paragraphs and tables, then its notes."""
    with opened(file, _KIND) as archive:
        document = _open(archive)
        etree.strip_elements(document.element, "{*}Fallback")  # a text box's second copy, for old programs
        levels = {
            style.style_id: int(level[1])
            for style in document.styles
            if (level := re.fullmatch(r"Heading ([1-6])", style.name or ""))
        }
        notes = (parse_xml(part.blob) for part in _related(document.part, _NOTES))
        return "\n\n".join(
            text for root in (document.element, *notes) for text in _blocks(root, levels) if text
        )


def _blocks(parent: Node, levels: Mapping[str, int]) -> Iterator[str]:
    for node in parent:
        if name_of(node) == "p":
            text, level = _plain_text(node), levels.get(node.style, 0)
            yield f"{'#' * level} {' '.join(text.split())}" if level and text else text
        elif name_of(node) == "tbl":
            rows = ([" ".join(_plain_text(cell).split()) for cell in row.tc_lst] for row in node.tr_lst)
            yield "\n".join(f"| {' | '.join(cells)} |" for cells in rows)
        else:
            yield from _blocks(node, levels)


def _plain_text(node: Node) -> str:
    paragraphs = (re.sub(rf"<{tags.OTHER}\d+/>", " ", each.text) for each in paragraphs_in(node))
    return re.sub(" +", " ", tags.unescape(tags.without_tags("\n".join(paragraphs))))
