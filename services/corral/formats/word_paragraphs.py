"""A Word paragraph's text with its formats as tags, and other text put in its place."""

from collections import Counter
from collections.abc import Iterator, Sequence
from copy import deepcopy
from itertools import groupby
from typing import NamedTuple

from docx.oxml.ns import qn
from docx.oxml.parser import OxmlElement
from docx.text.run import Run

from corral.api.batches import tags
from corral.formats.archives import NOT_IN_XML
from corral.formats.documents import LINE_BREAK, Replacement, tidy
from corral.formats.xhtml import Node, name_of

_CONTAINERS = frozenset({"hyperlink", "ins", "moveTo", "smartTag", "sdt", "sdtContent", "fldSimple"})
_PROPERTIES = frozenset({"pPr", "rPr", "sdtPr", "sdtEndPr", "smartTagPr"})
_CACHES = frozenset({"proofErr", "lastRenderedPageBreak"})  # Word works these out again
_INVISIBLE_FORMAT = frozenset({"lang", "noProof"})
_CHARACTERS = {"cr": LINE_BREAK, "br": LINE_BREAK, "noBreakHyphen": "\u2011", "softHyphen": ""}


def paragraphs_in(root: Node) -> list["Paragraph"]:
    return [paragraph for node in root.iter(qn("w:p")) if (paragraph := Paragraph(node)).text]


class _Piece(NamedTuple):
    """Text in one format, something that has no text, or a container such as a link."""

    node: Node
    """For a part of a run, that run."""
    text: str | None = None
    content: Node | None = None
    """A part of a run that is no text, such as a picture."""

    @property
    def is_container(self) -> bool:
        return name_of(self.node) in _CONTAINERS and next(self.node.iter(qn("w:t")), None) is not None

    @property
    def has_text(self) -> bool:
        return self.text is not None or self.is_container

    @property
    def format(self) -> str:
        """Word cuts a run wherever it was edited or spell-checked, so runs are compared by what shows."""
        settings = self.node.iterfind(f"{qn('w:rPr')}/*")
        shown = (
            (name_of(each), sorted(i for i in each.items() if i[0] != qn("w:hint"))) for each in settings
        )
        return repr(
            [(name, v) for name, v in shown if name not in _INVISIBLE_FORMAT and (v or name != "rFonts")]
        )


def _pieces_in(parent: Node) -> Iterator[_Piece]:
    for node in parent:
        if name_of(node) == "r":
            yield from (_piece_of(node, part) for part in node if name_of(part) not in _PROPERTIES | _CACHES)
        elif name_of(node) not in _PROPERTIES | _CACHES:
            yield _Piece(node)


def _piece_of(run: Node, part: Node) -> _Piece:
    if name_of(part) == "t":
        return _Piece(run, part.text or "")
    if name_of(part) == "ruby":
        return _Piece(
            run, "".join(each.text or "" for each in part.iterfind(f"{qn('w:rubyBase')}//{qn('w:t')}"))
        )
    if name_of(part) in _CHARACTERS and part.get(qn("w:type")) not in ("page", "column"):
        return _Piece(run, _CHARACTERS[name_of(part)])
    return _Piece(run, content=part)


def _kind_of(run: Node) -> str:
    font = Run(run, None).font  # type: ignore[arg-type]
    kinds = {
        "sup": font.superscript,
        "sub": font.subscript,
        "i": font.italic,
        "b": font.bold,
        "u": font.underline,
    }
    return next((kind for kind, is_set in kinds.items() if is_set), "span")


class Paragraph:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._named: dict[str, list[_Piece]] = {}
        self._usual: dict[Node, Node | None] = {}
        """For the paragraph and each container, a run in the format that needs no tag there."""
        pieces = list(_pieces_in(node))
        with_text = [index for index, piece in enumerate(pieces) if piece.has_text] or [0]
        first, last = with_text[0], with_text[-1] + 1
        self._opening, self._ending = pieces[:first], pieces[last:]
        self.text = tidy(self._tagged(node, pieces[first:last]))

    def _tagged(self, parent: Node, pieces: Sequence[_Piece]) -> str:
        lengths: Counter[str] = Counter()
        for piece in pieces:
            if piece.text:
                lengths[piece.format] += len(piece.text.strip())
        usual = "[]" if lengths["[]"] else max(lengths, key=lengths.__getitem__, default="")
        self._usual[parent] = next((each.node for each in pieces if each.text and each.format == usual), None)
        groups = groupby(pieces, lambda p: p.node if p.is_container else p.text is not None and p.format)
        return "".join(self._tagged_group(list(group), usual) for _, group in groups)

    def _tagged_group(self, group: list[_Piece], usual: str) -> str:
        first = group[0]
        if not first.has_text:
            return f"<{self._name(tags.OTHER, group)}/>"
        if first.is_container:
            name = self._name("a" if name_of(first.node) == "hyperlink" else "span", group)
            return f"<{name}>{self._tagged(first.node, list(_pieces_in(first.node)))}</{name}>"
        text = tags.escape("".join(piece.text or "" for piece in group))
        if first.format == usual or not text.strip(f" {LINE_BREAK}"):
            return text
        name = self._name(_kind_of(first.node), group)
        return text.replace(text.strip(), f"<{name}>{text.strip()}</{name}>", 1)

    def _name(self, kind: str, group: list[_Piece]) -> str:
        self._named[name := f"{kind}{len(self._named) + 1}"] = group
        return name

    def replace(self, new: Replacement) -> None:
        if new == (self.text, ""):
            return
        text = NOT_IN_XML.sub("", f"{tags.escape(new.original)}\n{new.text}" if new.original else new.text)
        built = [*map(_restored, self._opening), *self._build(tags.parse(text), self._usual[self._node])]
        left_out = [piece for group in self._named.values() for piece in group if not piece.has_text]
        built += map(_restored, left_out + self._ending)
        self._node[:] = [each for each in self._node if name_of(each) == "pPr"] + built

    def _build(self, parsed: Sequence[tags.Element | str], like: Node | None) -> Iterator[Node]:
        for item in parsed:
            if isinstance(item, str):
                run = _run_like(like)
                run.text = item
                yield run
            elif (group := self._named.pop(item.name, None)) is None:
                yield from self._build(item.children, _with_emphasis(like, item.kind))
            elif not group[0].has_text:
                yield from map(_restored, group)
            elif group[0].is_container:
                container = group[0].node
                inner = list(self._build(item.children, self._usual[container]))
                container[:] = [each for each in container if name_of(each) in _PROPERTIES] + inner
                yield container
            else:
                yield from self._build(item.children, group[0].node)


def _run_like(other: Node | None) -> Node:
    run = OxmlElement("w:r")
    run.extend([] if other is None else map(deepcopy, other.findall(qn("w:rPr"))))
    return run


def _with_emphasis(like: Node | None, kind: str) -> Node:
    run = _run_like(like)
    settings = {"b": "bold", "strong": "bold", "i": "italic", "em": "italic", "u": "underline"}
    if setting := (settings | {"sup": "superscript", "sub": "subscript"}).get(kind):
        setattr(Run(run, None).font, setting, True)  # type: ignore[arg-type]
    return run


def _restored(piece: _Piece) -> Node:
    """It is moved, not copied: a text box holds paragraphs of its own, which are still to be replaced."""
    if piece.content is None:
        return piece.node
    run = _run_like(piece.node)
    run.append(piece.content)
    return run
