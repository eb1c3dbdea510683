"""Keeps what is no prose in Markdown away from the model: front matter, code and addresses."""

import re
from collections import defaultdict
from collections.abc import Iterator, Set
from itertools import accumulate
from typing import NamedTuple

from corral.api.batches import tags
from corral.api.batches.paragraphs import Span

ENDINGS = (".md", ".markdown")

_FRONT_MATTER = re.compile(
    r"(---|\+\+\+)[ \t]*\n(?=[\w\"'#\[][^\n]*[:=\]\n]).*?\n(?:\1|\.\.\.)[ \t]*$", re.S | re.M
)
_MAY_HAVE_BLOCKS = re.compile(r"```|~~~|^(?: {4}|\t| {0,3}(?:<|\[[^^\n]+\]:))", re.MULTILINE)
_UNREAD_HTML = re.compile(r"\s*<(?:!--|script|style|pre)", re.IGNORECASE)
_LINK_LABEL = re.compile(r"^ {0,3}\[([^^\]\n][^\]\n]*)\]:", re.MULTILINE)
_HEADING = re.compile(r"#{1,6}[ \t]+")
_ITEM = re.compile(r"^[ \t]*(?:[-+*] |\d+[.)] |\|)", re.MULTILINE)
_INLINE = re.compile(
    r"\\."
    r"|(?<!`)(?P<ticks>`++)(?P<code>(?:[^`\n]|\n(?!\n)|(?!(?P=ticks)(?!`))`++){1,2000}?)(?P=ticks)(?!`)"
    r"|(?P<address>\[\^[^\]\s]{1,100}\]:?|<[a-z]+:[^\s<>]+>|https?://[!#-'*-;=?-Z_a-z~]*[\w/=#](?<![^\0-~]))"
    r"|(?P<html><!--(?s:.{0,2000}?)-->|</?[A-Za-z][\w-]*(?:\s[^<>]*)?/?>)"
    r"|(?P<opening>!?\[)"
    r"|(?P<closing>\](?:\((?:[^()\n]|\([^()\n]*\))*+\)|\[(?!\^)[^\[\]\n]*\])?)"
)


def code_spans(text: str) -> list[Span]:
    """Front matter, code blocks, comments and the definitions of links, in order."""
    front = _FRONT_MATTER.match(text)
    spans, skipped = ([front.span()], front.end()) if front else ([], 0)
    if not _MAY_HAVE_BLOCKS.search(text, skipped):
        return spans
    from markdown_it import MarkdownIt  # slow to import

    lines = text[skipped:].split("\n")
    starts = list(accumulate((len(line) + 1 for line in lines), initial=skipped))
    for token in (
        MarkdownIt(options_update={"inline_definitions": True}).disable("inline").parse(text[skipped:])
    ):
        is_unread_html = token.type == "html_block" and _UNREAD_HTML.match(token.content)
        is_link = token.type == "definition" and not token.meta["label"].startswith("^")
        if token.map and (token.type in ("fence", "code_block") or is_unread_html or is_link):
            block = text[(start := starts[token.map[0]]) : starts[token.map[1]]]
            spans.append((start + len(block) - len(block.lstrip()), start + len(block.rstrip())))
    return spans


def link_labels(text: str) -> set[str]:
    """Those that the text defines. `[label]` is a link only if it is among them."""
    return set(map(_as_label, _LINK_LABEL.findall(text)))


def _as_label(text: str) -> str:
    return " ".join(text.split()).casefold()


class _Markup(NamedTuple):
    kind: str
    opening: Span
    closing: Span | None = None

    def as_written(self, text: str) -> tuple[str, str, str]:
        """Its kind, and what stands before and after its content."""
        closing = text[slice(*self.closing)] if self.closing else ""
        if self.closing and closing in ("]", "][]"):  # its text is its label, which a translation must add
            closing = f"][{' '.join(text[self.opening[1] : self.closing[0]].split())}]"
        return self.kind, text[slice(*self.opening)], closing

    def identity(self, text: str) -> tuple[str, ...]:
        code = text[self.opening[1] : self.closing[0]] if self.closing and self.kind == "code" else ""
        return *self.as_written(text), code


def _markup_in(text: str, labels: Set[str]) -> Iterator[_Markup]:
    brackets: list[Span] = []
    for match in _INLINE.finditer(text):
        if match["ticks"]:
            yield _Markup("code", match.span("ticks"), (match.end("code"), match.end()))
        elif match["address"] or match["html"]:
            yield _Markup("a" if match["address"] else tags.OTHER, match.span())
        elif match["opening"]:
            brackets.append(match.span())
        elif match["closing"] and brackets:
            opening = brackets.pop()
            if match[0] != "]" or _as_label(text[opening[1] : match.start()]) in labels:
                yield _Markup("a", opening, match.span())


def markup_spans(text: str, labels: Set[str]) -> list[Span]:
    return [(each.opening[0], (each.closing or each.opening)[1]) for each in _markup_in(text, labels)]


def count_items(text: str) -> int:
    """The items of lists and the rows of tables."""
    return len(_ITEM.findall(text))


class InlineMarkup:
    """One paragraph's links and code as tags, and back."""

    def __init__(self, source: str, labels: Set[str] = frozenset()) -> None:
        self._labels = labels
        heading = _HEADING.match(source)
        self._heading = heading[0] if heading else ""
        self._names: dict[tuple[str, ...], list[str]] = defaultdict(list)
        self._written: dict[str, tuple[str, str, str]] = {}
        for number, markup in enumerate(sorted(_markup_in(source, labels), key=lambda each: each.opening), 1):
            self._names[markup.identity(source)].append(name := f"{markup.kind}{number}")
            self._written[name] = markup.as_written(source)

    def tagged(self, text: str) -> str:
        """Takes the source or a translation of it. Markup that the source does not have stays as it is."""
        text, unused = self._without_heading(text), {key: iter(names) for key, names in self._names.items()}
        edits: list[tuple[Span, str]] = []
        for markup in sorted(_markup_in(text, self._labels), key=lambda each: each.opening) if unused else ():
            if name := next(unused.get(markup.identity(text), iter(())), None):
                edits.append((markup.opening, f"<{name}>" if markup.closing else f"<{name}/>"))
                edits += [(markup.closing, f"</{name}>")] if markup.closing else []
        pieces, position = list[str](), 0
        for (start, end), tag in sorted(edits):
            pieces += text[position:start], tag
            position = end
        return "".join(pieces) + text[position:]

    def restored(self, text: str) -> str:
        def as_written(tag: re.Match[str]) -> str:
            return self._written[tag[2]][2 if tag[1] else 1] if tag[2] in self._written else tag[0]

        return self._heading + tags.TAG.sub(as_written, self._without_heading(text))

    def _without_heading(self, text: str) -> str:
        heading = _HEADING.match(text) if self._heading else None
        return text[heading.end() :] if heading else text
