"""A file of text, and where its paragraphs are."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property

from corral.api.batches import tags
from corral.api.batches.paragraphs import ANY_LINE_END, BLANK_LINE, Span, spans_between
from corral.api.v1.checkpoint_pb2 import SOURCE_FORMAT_TAGGED, SourceFile
from corral.checkpoint.batches import markdown
from corral.text.chunking import chunk_spans, line_gaps, sentence_gaps

_SINGLE_LINE_END = re.compile(r"(\S)[^\S\n]*\n(?=[^\S\n]*\S)")
_SENTENCE_ENDS = frozenset(".!?…。！？\"'”’»«)」』）】")


class FileText:
    def __init__(self, file: SourceFile, text: str, breaks: re.Pattern[str] | None = None) -> None:
        self.file, self.name, self.text, self._breaks = file, file.name, text, breaks
        self.is_tagged = file.format == SOURCE_FORMAT_TAGGED
        self.is_markdown = not self.is_tagged and file.name.lower().endswith(markdown.ENDINGS)

    @cached_property
    def breaks(self) -> re.Pattern[str]:
        """Plain text may have a paragraph on each line. Its lines then end as sentences do."""
        if self._breaks or self.is_tagged or self.is_markdown:
            return self._breaks or BLANK_LINE
        ends = _SINGLE_LINE_END.findall(self.text)
        return ANY_LINE_END if 3 * sum(end in _SENTENCE_ENDS for end in ends) > 2 * len(ends) else BLANK_LINE

    @cached_property
    def _code(self) -> list[Span]:
        return markdown.code_spans(self.text) if self.is_markdown else []

    @cached_property
    def link_labels(self) -> set[str]:
        return markdown.link_labels(self.text)

    def code_within(self, start: int, end: int) -> Iterator[Span]:
        for index in range(bisect_right(self._code, start, key=lambda span: span[1]), len(self._code)):
            if self._code[index][0] >= end:
                return
            yield max(self._code[index][0], start), min(self._code[index][1], end)

    def paragraphs(self, start: int = 0, end: int | None = None) -> list[Span]:
        """A block of code is one, whatever blank lines it has."""
        end, spans = len(self.text) if end is None else end, []
        for code in self.code_within(start, end):
            spans += [*spans_between(self.breaks, self.text, start, code[0]), code]
            start = code[1]
        return spans + list(spans_between(self.breaks, self.text, start, end))

    def split(self, other: str) -> list[str]:
        """The paragraphs of another text that is written as this one is."""
        return [other[start:end] for start, end in FileText(self.file, other, self.breaks).paragraphs()]

    def is_within_paragraph(self, gap: Span) -> bool:
        start, end = gap
        code = list(self.code_within(start - 1, end + 1))
        is_break = end == len(self.text) or bool(self.breaks.search(self.text, start, end))
        return code == [(start - 1, end + 1)] if code else not is_break

    def chunk_spans(self, max_chars: int) -> list[Span]:
        spans = chunk_spans(self.text, max_chars)
        if not self.is_tagged:
            return spans
        moved = ((self._outside_tag(start), self._outside_tag(end)) for start, end in spans)
        return [(start, end) for start, end in moved if start < end]

    def _outside_tag(self, position: int) -> int:
        opening = self.text.rfind("<", max(position - 16, 0), position)
        tag = tags.TAG.match(self.text, opening) if opening >= 0 else None
        return tag.end() if tag and position < tag.end() else position

    def gaps_within_paragraph(self, start: int, end: int) -> list[Span]:
        """Where a paragraph may be cut: between lines, else between sentences, and never inside markup."""
        text = self.text[start:end]
        inside = bytearray(len(text) + 1)
        for first, last in (
            markdown.markup_spans(text, self.link_labels) if self.is_markdown else _element_spans(text)
        ):
            inside[first + 1 : last] = b"\1" * (last - first - 1)
        for gaps in (sentence_gaps,) if not self.is_tagged else (line_gaps, sentence_gaps):
            if found := [(start + a, start + b) for a, b in gaps(text) if not inside[a] and b < len(text)]:
                return found
        return []


def _element_spans(text: str) -> Iterator[Span]:
    opened: dict[str, int] = {}
    for tag in tags.TAG.finditer(text):
        if tag[1] and tag[2] in opened:
            yield opened[tag[2]], tag.end()
        opened[tag[2]] = tag.start()
