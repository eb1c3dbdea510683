"""An EPUB. The text of its pages is replaced, and all else is copied."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import BinaryIO
from urllib.parse import unquote
from zipfile import ZipFile

from lxml import etree

from corral.api.batches import tags
from corral.common.errors import invalid, too_large
from corral.formats.archives import NOT_IN_XML, copy_archive, opened
from corral.formats.documents import Document, Replacement, tidy
from corral.formats.languages import is_right_to_left, is_same_language, may_be_vertical
from corral.formats.text import MIB, InputFile
from corral.formats.xhtml import XML_LANG, Node, name_of, paragraphs_in, parse_xml, serialize

_MOST_PAGE_BYTES = 8 * MIB
_VERTICAL_CSS = re.compile(r"(writing-mode\s*:\s*)(?:vertical-(?:rl|lr)|tb-rl)", re.IGNORECASE)
_DIRECTION_CSS = re.compile(r"((?<![\w-])direction\s*:\s*)(ltr|rtl)", re.IGNORECASE)


class Package:
    """An open EPUB, and what its package file says."""

    def __init__(self, file: InputFile, archive: ZipFile) -> None:
        self._file, self._archive = file, archive
        container = self.parse("META-INF/container.xml")
        self.path: str = container.xpath("string(//*[local-name()='rootfile']/@full-path)")
        self.root = self.parse(self.path)
        self.language = self.root.findtext(".//{*}language", "").strip()
        items = {item.get("id"): item for item in self.root.iter("{*}item")}
        in_order = [
            items[key] for each in self.root.iter("{*}itemref") if (key := each.get("idref")) in items
        ]
        in_order += [item for item in items.values() if "nav" in item.get("properties", "").split()]
        self.pages = self._paths(in_order, "html")
        """In reading order, then the table of contents."""
        self.contents = self._paths(list(items.values()), "dtbncx")
        self.styles = self._paths(list(items.values()), "css")

    def _paths(self, items: Sequence[Node], media_type: str) -> list[str]:
        links = (unquote(item.get("href", "")) for item in items if media_type in item.get("media-type", ""))
        folder = posixpath.dirname(self.path)
        return list(dict.fromkeys(posixpath.normpath(posixpath.join(folder, link)) for link in links))

    def read(self, name: str) -> bytes:
        if self._archive.getinfo(name).file_size > _MOST_PAGE_BYTES:
            raise too_large(
                f"{self._file.name}: {name} is larger than {_MOST_PAGE_BYTES // MIB} MiB; split it."
            )
        return self._archive.read(name)

    def parse(self, name: str) -> Node:
        try:
            return parse_xml(self.read(name))
        except etree.XMLSyntaxError as error:
            cause = f"it is not XHTML ({error.msg}); repair it, or use a copy without DRM"
            raise invalid(f"{self._file.name}, {name}, line {error.lineno}: {cause}.") from error

    def titles(self) -> list[str]:
        """The book's titles and description, and its pages' titles, each once."""
        roots = (self.root if name == self.path else self.parse(name) for name in (self.path, *self.pages))
        return list(dict.fromkeys(_label(node) for root in roots for node in _labels_in(root)))


def _labels_in(root: Node) -> list[Node]:
    """The nodes outside a page's body whose text a reader is shown."""
    paths = {"package": ["{*}metadata//{*}title", "{*}metadata//{*}description"], "ncx": [".//{*}text"]}
    nodes = (node for path in paths.get(name_of(root), ["{*}head/{*}title"]) for node in root.findall(path))
    return [node for node in nodes if any(map(str.isalpha, node.text or ""))]


def _label(node: Node) -> str:
    return tidy(tags.escape(node.text))


def _set_label(node: Node, text: str) -> None:
    node.text = NOT_IN_XML.sub("", tags.unescape(tags.without_tags(text)))


class Epub(Document):
    """With a `language`, its titles and its NCX are parts too, under the names of their files."""

    def sections(self) -> Iterator[tuple[str, list[str]]]:
        with opened(self.file, "EPUB") as archive:
            package = Package(self.file, archive)
            for name in package.pages:
                yield name, [each.text for each in paragraphs_in(package.parse(name))]
            if self.language:
                for name in package.contents:
                    yield name, [_label(node) for node in _labels_in(package.parse(name))]
                yield package.path, package.titles()

    def write(self, output: BinaryIO, replacements: Mapping[str, Sequence[Replacement]]) -> None:
        with opened(self.file, "EPUB") as archive:
            copy_archive(
                archive, output, _Rewriter(Package(self.file, archive), self.language, replacements).entry
            )


class _Rewriter:
    """The entries of a book with its new text."""

    def __init__(self, package: Package, language: str, texts: Mapping[str, Sequence[Replacement]]) -> None:
        self._package, self._language, self._texts = package, language, texts
        self._titles = dict(zip(package.titles(), texts[package.path], strict=True)) if language else {}
        self._direction = "rtl" if language and is_right_to_left(language) else "ltr"
        is_vertical = any(_VERTICAL_CSS.search(self._css(name)) for name in package.styles if language)
        self._stays_vertical = is_vertical and may_be_vertical(language)

    def entry(self, name: str) -> bytes | None:
        package = self._package
        if self._language and name in package.styles:
            return self._restyled(self._css(name)).encode("latin-1")
        if name not in self._texts:
            return None
        root = package.parse(name)
        if self._language:
            self._set_language(root)
        if name in package.pages:
            for paragraph, new in zip(paragraphs_in(root), self._texts[name], strict=True):
                is_same = not self._language or is_same_language(self._language, package.language)
                paragraph.replace(new, package.language, keep_readings=is_same)
        if name in package.contents:
            for node, new in zip(_labels_in(root), self._texts[name], strict=True):
                _set_label(node, new.text)
        elif self._language:
            for node in _labels_in(root):
                _set_label(node, self._titles[_label(node)].text)
        return serialize(root)

    def _css(self, name: str) -> str:
        try:
            return self._package.read(name).decode("latin-1")  # any bytes come back as they were
        except KeyError:  # readers show a book that lacks a style sheet
            return ""

    def _restyled(self, css: str) -> str:
        old_language = self._package.language
        if old_language and is_right_to_left(old_language) != (self._direction == "rtl"):
            css = _DIRECTION_CSS.sub(rf"\g<1>{self._direction}", css)
        return css if self._stays_vertical else _VERTICAL_CSS.sub(r"\1horizontal-tb", css)

    def _set_language(self, root: Node) -> None:
        """A passage that the book marks as another language than its own stays marked so."""
        old_language = root.get(XML_LANG) or root.get("lang") or self._package.language
        for node in root.iter(etree.Element):
            is_ours = is_same_language(node.get(XML_LANG) or node.get("lang") or old_language, old_language)
            if not is_ours or (name_of(root) == "package" and name_of(node) not in ("package", "title")):
                continue
            new = {XML_LANG: self._language, "lang": self._language, "dir": self._direction}
            node.attrib.update({key: value for key, value in new.items() if key in node.attrib})
            if style := node.get("style"):
                node.set("style", self._restyled(style))
            if name_of(node) == "style" and node.text:
                node.text = self._restyled(node.text)
        if name_of(root) == "package":
            self._set_metadata(root)
        else:
            root.set(XML_LANG, self._language)
        if name_of(root) == "html" and self._direction == "rtl":
            root.set("dir", "rtl")

    def _set_metadata(self, root: Node) -> None:
        for node in root.findall(".//{*}language")[:1]:
            node.text = self._language
        titles = {f"#{node.get('id')}" for node in root.iter("{*}title")}
        for node in list(root.iter("{*}meta")):
            if node.get("refines") in titles and node.get("property") == "file-as":  # the old title's reading
                node.getparent().remove(node)
            elif node.get("name") == "primary-writing-mode" and not self._stays_vertical:
                node.set("content", "horizontal-rl" if self._direction == "rtl" else "horizontal-lr")
        for spine in () if self._stays_vertical else root.iter("{*}spine"):
            is_needed = self._direction == "rtl" and root.get("version", "").startswith("3")
            if is_needed or "page-progression-direction" in spine.attrib:
                spine.set("page-progression-direction", self._direction)
