"""The paragraphs of an XHTML page, with their inline markup as tags, and other text put in their places."""

import re
from collections.abc import Iterator, Sequence
from copy import deepcopy
from html.entities import name2codepoint
from typing import Any

from lxml import etree

from corral.api.batches import tags
from corral.formats.archives import NOT_IN_XML
from corral.formats.documents import LINE_BREAK, Replacement, tidy

Node = Any

XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
ORIGINAL_CLASS = "corral-source"
"""Of the span that holds a paragraph's source in bilingual output."""

_BLOCKS = frozenset({
    "address", "article", "aside", "blockquote", "caption", "center", "dd", "details", "div", "dl", "dt",
    "fieldset", "figcaption", "figure", "footer", "form", "h1", "h2", "h3", "h4", "h5", "h6", "header",
    "hgroup", "hr", "legend", "li", "main", "nav", "ol", "option", "p", "pre", "section", "summary", "table",
    "tbody", "td", "tfoot", "th", "thead", "tr", "ul",
})  # fmt: skip
_NOT_PROSE = frozenset(
    {"audio", "iframe", "image", "img", "object", "pre", "script", "style", "svg", "switch", "video"}
)
_CODE = frozenset({"code", "kbd", "samp", "tt"})
_READINGS = frozenset({"rp", "rt", "rtc"})
_EPUB_TYPE = "{http://www.idpf.org/2007/ops}type"
_LONGEST_NOTE_MARK = 5
_LONGEST_SHOWN_FORMULA = 60
_INITIAL = re.compile(r"\W{0,2}\w")


def parse_xml(raw: bytes) -> Node:
    """HTML's entities are spelt out first, since no DTD is fetched."""

    def spelt_out(entity: re.Match[bytes]) -> bytes:
        code = name2codepoint.get(entity[1].decode())
        return b"&#%d;" % code if code else entity[0]

    parser = etree.XMLParser(resolve_entities=False, no_network=True)
    return etree.fromstring(re.sub(rb"&(\w+);", spelt_out, raw), parser)


def serialize(root: Node) -> bytes:
    raw: bytes = etree.tostring(root.getroottree(), encoding="utf-8", xml_declaration=True)
    return raw


def name_of(node: Node) -> str:
    """Empty for a comment."""
    return node.tag.rpartition("}")[2] if isinstance(node.tag, str) else ""


def paragraphs_in(root: Node) -> list["Paragraph"]:
    return [each for body in root.iter("{*}body") for each in _paragraphs_in(body) if each.text]


def _paragraphs_in(parent: Node) -> Iterator["Paragraph"]:
    if name_of(parent) in _NOT_PROSE or _kind_of(parent) in tags.VERBATIM:
        return
    previous, inline = None, list[Node]()
    for child in list(parent):
        if any(name_of(each) in _BLOCKS for each in child.iter()):
            yield from _paragraphs_of_run(parent, previous, inline)
            yield from _paragraphs_in(child)
            previous, inline = child, []
        else:
            inline.append(child)
    yield from _paragraphs_of_run(parent, previous, inline)


def _paragraphs_of_run(parent: Node, previous: Node | None, inline: list[Node]) -> Iterator["Paragraph"]:
    """Markup at either end, or around all of the text, stays where it is, and the model never sees it."""
    first = 0
    while first < len(inline) and _is_blank(_text_after(parent, previous)):
        if not _has_no_prose(inline[first]) or _initial_in(inline[first]):
            break
        previous, first = inline[first], first + 1
    inline = inline[first:]
    while inline and _is_blank(inline[-1].tail) and _has_no_prose(inline[-1]):
        inline.pop()
    is_wrapper = len(inline) == 1 and _is_blank(_text_after(parent, previous)) and _is_blank(inline[0].tail)
    if is_wrapper and name_of(inline[0]) != "ruby":
        yield from _paragraphs_in(inline[0])
    else:
        yield Paragraph(parent, previous, inline)


def _text_after(parent: Node, previous: Node | None) -> str:
    return (parent.text if previous is None else previous.tail) or ""


def _is_blank(text: str | None) -> bool:
    return not text or text.isspace()


def _visible_text(node: Node) -> str:
    if not name_of(node) or name_of(node) in _READINGS or name_of(node).startswith("annotation"):
        return ""
    return (node.text or "") + "".join(_visible_text(child) + (child.tail or "") for child in node)


def _has_no_prose(node: Node) -> bool:
    return name_of(node) in _NOT_PROSE or _is_blank(_visible_text(node)) or _is_note_mark(node)


def _is_note_mark(node: Node) -> bool:
    """Or a page's number. A short link with letters, or one set off by a space, is part of its sentence."""
    if re.search("noteref|pagebreak", f"{node.get(_EPUB_TYPE)} {node.get('role')}"):
        return True
    if name_of(node) not in ("a", "sup") or next(node.iter("{*}a"), None) is None:
        return False
    text = _visible_text(node).strip()
    is_raised = next(node.iter("{*}sup"), None) is not None
    is_attached = not _text_after(node.getparent(), node.getprevious())[-1:].isspace()
    return len(text) <= _LONGEST_NOTE_MARK and (
        is_raised or (is_attached and not any(map(str.isalpha, text)))
    )


def _initial_in(node: Node) -> str:
    """The letter of a drop cap, given the node that opens a paragraph."""
    images = list(node.iter("{*}img")) if name_of(node) else []
    text = images[0].get("alt", "") if images else _visible_text(node)
    following = node.tail or ("" if node.getnext() is None else _visible_text(node.getnext()))
    goes_on = following[:1].isalpha() or (bool(images) and not _is_blank(following))
    is_capital = bool(_INITIAL.fullmatch(text)) and text.isupper()
    return text if is_capital and goes_on and _kind_of(node) not in {*tags.VERBATIM, "sup", "sub"} else ""


def _kind_of(node: Node) -> str:
    name = name_of(node)
    return "code" if name in _CODE else name if name in tags.KINDS else "span"


class Paragraph:
    """The text after `previous` (or at the start of `parent`), with the inline nodes that follow it."""

    def __init__(self, parent: Node, previous: Node | None, inline: Sequence[Node]) -> None:
        self._parent, self._previous, self._inline = parent, previous, inline
        self._nodes: dict[str, Node] = {}
        self._breaks: list[list[Node]] = []
        """Those that follow each other are one line break of the text."""
        self._rubies: list[Node] = []
        opening = _text_after(parent, previous)
        self._initial = _initial_in(inline[0]) if inline and _is_blank(opening) else ""
        if self._initial:
            opening, inline = self._initial + (inline[0].tail or ""), inline[1:]
        self.text = tidy(self._tagged(opening, inline))

    def _tagged(self, opening: str | None, nodes: Sequence[Node]) -> str:
        pieces = [tags.escape(opening or "")]
        for node in nodes:
            pieces += self._tagged_node(node), tags.escape(node.tail or "")
        return "".join(pieces)

    def _tagged_node(self, node: Node) -> str:
        if name_of(node) == "br":
            follows = (
                self._breaks and (last := self._breaks[-1][-1]).getnext() is node and _is_blank(last.tail)
            )
            self._breaks[-1].append(node) if follows else self._breaks.append([node])
            return LINE_BREAK
        if name_of(node) == "ruby":
            self._rubies.append(node)
            return tags.escape(_visible_text(node))
        if node.get("class") == ORIGINAL_CLASS:
            return tags.escape(node.text or "")
        kind, shown = _kind_of(node), _visible_text(node)
        is_empty = _has_no_prose(node) or (kind == "math" and len(shown) > _LONGEST_SHOWN_FORMULA)
        if is_empty and kind not in ("a", "img", "math"):
            kind = tags.OTHER
        self._nodes[name := f"{kind}{len(self._nodes) + 1}"] = node
        if is_empty:
            return f"<{name}/>{' ' * shown.isspace()}"
        inner = tags.escape(shown) if kind in tags.VERBATIM else self._tagged(node.text, node)
        return f"<{name}>{inner}</{name}>"

    def replace(self, new: Replacement, original_language: str = "", *, keep_readings: bool = True) -> None:
        if new == (self.text, ""):
            return
        opening = _text_after(self._parent, self._previous)
        ending = (self._inline[-1].tail or "") if self._inline else opening
        holder = self._make("span")
        _append(holder, opening[: len(opening) - len(opening.lstrip())])
        for line in new.original.splitlines():
            span = self._make("span", {"class": ORIGINAL_CLASS})
            span.attrib.update({XML_LANG: original_language} if original_language else {})
            _append(span, NOT_IN_XML.sub("", line))
            holder.extend([span, self._make("br")])
        parsed = tags.parse(NOT_IN_XML.sub("", new.text))
        self._rubies = self._rubies if keep_readings else []
        self._build(holder, self._after_initial(holder, parsed))
        self._keep_targets(holder)
        _append(holder, ending[len(ending.rstrip()) :])
        self._splice(holder)

    def _make(self, name: str, attributes: dict[str, str] | None = None) -> Node:
        return self._parent.makeelement(
            self._parent.tag.removesuffix(name_of(self._parent)) + name, attributes
        )

    def _after_initial(self, holder: Node, parsed: list[tags.Element | str]) -> list[tags.Element | str]:
        """Gives the drop cap the new first letter, and returns the rest. A picture cannot change."""
        siblings = parsed
        while siblings and isinstance(siblings[0], tags.Element):
            siblings = siblings[0].children
        if not (self._initial and siblings and (initial := _INITIAL.match(first := str(siblings[0])))):
            return parsed
        node = _copy(self._inline[0])
        if initial[0] != self._initial:
            if next(node.iter("{*}img"), None) is not None:
                return parsed
            next(each for each in node.iter() if not _is_blank(each.text)).text = initial[0]
        holder.append(node)
        siblings[0] = first[initial.end() :]
        return parsed

    def _build(self, holder: Node, parsed: Sequence[tags.Element | str]) -> None:
        for item in parsed:
            if isinstance(item, str):
                self._add_text(holder, item)
                continue
            old = self._nodes.pop(item.name, None)
            if old is None and item.kind not in tags.FREE:
                self._build(holder, item.children)
            elif old is not None and (not item.children or self._is_same_verbatim(old, item)):
                holder.append(_copy(old))
            else:
                holder.append(self._make(item.kind) if old is None else _copy(old, content=False))
                self._build(holder[-1], item.children)

    @staticmethod
    def _is_same_verbatim(old: Node, new: tags.Element) -> bool:
        return new.kind == "math" or (new.kind == "code" and new.text.split() == _visible_text(old).split())

    def _add_text(self, holder: Node, text: str) -> None:
        for number, line in enumerate(text.split("\n")):
            if number:
                holder.extend(map(_copy, self._breaks.pop(0)) if self._breaks else [self._make("br")])
            while self._rubies and (base := _visible_text(self._rubies[0])) in line:
                before, line = line.split(base, 1) if base else ("", line)
                _append(holder, before)
                holder.append(_copy(self._rubies.pop(0)))
            _append(holder, line)

    def _keep_targets(self, holder: Node) -> None:
        """Pictures, note marks and link targets that the new text left out go at its end."""
        holder.extend([_copy(node) for node in self._nodes.values() if _has_no_prose(node)])
        present = {each.get("id") for each in holder.iter(etree.Element)}
        for node in self._inline:
            lost = (each.get("id") for each in node.iter(etree.Element))
            holder.extend([self._make("span", {"id": name}) for name in lost if name and name not in present])

    def _splice(self, holder: Node) -> None:
        for node in self._inline:
            self._parent.remove(node)
        if self._previous is None:
            self._parent.text, position = holder.text, 0
        else:
            self._previous.tail, position = holder.text, self._parent.index(self._previous) + 1
        self._parent[position:position] = list(holder)


def _copy(node: Node, *, content: bool = True) -> Node:
    if not content:
        return node.makeelement(node.tag, node.attrib, node.nsmap)
    copied = deepcopy(node)
    copied.tail = None
    return copied


def _append(parent: Node, text: str) -> None:
    if (last := next(parent.iterchildren(reversed=True), None)) is None:
        parent.text = (parent.text or "") + text
    else:
        last.tail = (last.tail or "") + text
