"""The text of an XHTML page, block by block, and the page with other text in its place."""

import re
from collections.abc import Iterator, Sequence
from html.entities import name2codepoint
from typing import Any

from lxml import etree

Element = Any

_BLOCKS = frozenset({
    "address", "article", "aside", "blockquote", "caption", "dd", "details", "div", "dl", "dt", "figcaption",
    "figure", "footer", "h1", "h2", "h3", "h4", "h5", "h6", "header", "hgroup", "hr", "li", "main", "nav",
    "ol", "p", "pre", "section", "summary", "table", "tbody", "td", "tfoot", "th", "thead", "tr", "ul",
})  # fmt: skip
_KEPT = frozenset({"audio", "image", "img", "math", "object", "pre", "script", "style", "svg", "video"})
_LEFT_OUT = frozenset({"rp", "rt"})
_EMPHASIS = {"em": "*", "i": "*", "strong": "**", "b": "**"}
_MARKUP = re.compile(r"(\n|\*\*[^*\n]+\*\*|\*[^*\n]+\*)")
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_LONGEST_NOTE_MARK = 4


def parse_xml(raw: bytes) -> Element:
    """HTML's entities are spelt out first, since no DTD is fetched."""

    def spelt_out(entity: re.Match[bytes]) -> bytes:
        code = name2codepoint.get(entity[1].decode())
        return b"&#%d;" % code if code else entity[0]

    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True)
    return etree.fromstring(re.sub(rb"&(\w+);", spelt_out, raw), parser)


class Page:
    def __init__(self, raw: bytes) -> None:
        self._root = parse_xml(raw)
        leaves = (leaf for body in self._root.iter("{*}body") for leaf in _leaves(body))
        self._blocks = [(leaf, text) for leaf in leaves if (text := _text_of(leaf))]

    @property
    def text(self) -> str:
        return "\n\n".join(text for _, text in self._blocks)

    def with_texts(self, texts: Sequence[str]) -> bytes:
        """Takes a text for each block."""
        for (block, old), new in zip(self._blocks, texts, strict=True):
            if new != old:
                _fill(block, _NOT_IN_XML.sub("", new))
        raw: bytes = etree.tostring(self._root.getroottree(), encoding="utf-8", xml_declaration=True)
        return raw


def _name(element: Element) -> str:
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""


def _beside(element: Element, name: str) -> Element:
    return element.makeelement(element.tag.removesuffix(_name(element)) + name)


def _is_kept(element: Element) -> bool:
    """It is no text to work on: an image, a listing, or the mark of a note."""
    is_mark = _name(element) == "a" and len("".join(element.itertext()).strip()) <= _LONGEST_NOTE_MARK
    return is_mark or _name(element) in _KEPT


def _holds_blocks(element: Element) -> bool:
    return any(_name(each) in _BLOCKS for each in element.iter())


def _leaves(element: Element) -> Iterator[Element]:
    """The innermost elements that hold a block's whole text, so that a link around a title stays."""
    if _name(element) in _KEPT:
        return
    if any(map(_holds_blocks, element)):
        _wrap_loose_text(element)
    elif len(element) != 1 or f"{element.text or ''}{element[0].tail or ''}".strip() or not _name(element[0]):
        yield element
        return
    for child in list(element):
        yield from _leaves(child)


def _wrap_loose_text(parent: Element) -> None:
    """Text between blocks gets an element of its own."""
    runs: list[tuple[Element | None, list[Element]]] = [(None, [])]
    for child in parent:
        runs.append((child, [])) if _holds_blocks(child) else runs[-1][1].append(child)
    for block, inline in runs:
        holder, slot = (parent, "text") if block is None else (block, "tail")
        if "".join([getattr(holder, slot) or "", *(each.tail or "" for each in inline)]).strip():
            span = _beside(parent, "span")
            span.text = getattr(holder, slot)
            setattr(holder, slot, None)
            span.extend(inline)
            parent.insert(0, span) if block is None else block.addnext(span)


def _text_of(block: Element) -> str:
    lines = (" ".join(line.split()) for line in _written(block).split("\0"))
    return "\n".join(filter(None, lines))


def _written(element: Element) -> str:
    """With emphasis as in Markdown, and a NUL for each line break."""
    pieces = [element.text or ""]
    for child in element:
        if _name(child) == "br":
            pieces.append("\0")
        elif _name(child) and not _is_kept(child) and _name(child) not in _LEFT_OUT:
            inner = _written(child)
            mark = _EMPHASIS.get(_name(child), "") if inner.strip() and not re.search("[*\0]", inner) else ""
            pieces.append(inner.replace(inner.strip(), f"{mark}{inner.strip()}{mark}", 1))
        pieces.append(child.tail or "")
    return "".join(pieces)


def _kept_in(element: Element) -> Iterator[Element]:
    """What must outlive the text: images, note marks, and the targets of links."""
    for child in element:
        if _is_kept(child):
            yield child
        elif _name(child):
            if child.get("id"):
                (anchor := _beside(element, "span")).set("id", child.get("id"))
                yield anchor
            yield from _kept_in(child)


def _fill(block: Element, text: str) -> None:
    kept = list(_kept_in(block))
    had_emphasis = any(_name(each) in _EMPHASIS for each in block.iterdescendants())
    block[:] = []
    block.text, *rest = _MARKUP.split(text) if had_emphasis else re.split("(\n)", text)
    for markup, tail in zip(rest[::2], rest[1::2], strict=True):
        child = _beside(block, "br" if markup == "\n" else "strong" if markup.startswith("**") else "em")
        child.text, child.tail = markup.strip("*\n") or None, tail
        block.append(child)
    for child in kept:
        child.tail = None
        block.append(child)
