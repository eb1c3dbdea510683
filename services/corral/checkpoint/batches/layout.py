"""A chunk's paragraphs: how they are put to the model, and found again in its answer."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from corral.api.batches import tags
from corral.api.batches.paragraphs import Span, joined
from corral.checkpoint.batches import markdown, marks
from corral.checkpoint.batches.chunks import Chunk
from corral.checkpoint.batches.markdown import InlineMarkup
from corral.checkpoint.batches.marks import StructureError
from corral.checkpoint.batches.preambles import without_lead_in
from corral.checkpoint.batches.texts import FileText

_LETTER = re.compile(r"[^\W\d_]")


class Paragraph(NamedTuple):
    """Or the part of one that lies in the chunk, or between corrections."""

    start: int
    end: int
    source: str
    after: str
    markup: InlineMarkup | None
    shown: str
    """Its source as the model reads it. Empty for code, or with no letters: it stays as it is."""


class Layout:
    def __init__(self, chunk: Chunk) -> None:
        assert chunk.within
        self._file = chunk.within
        spans = self._file.paragraphs(chunk.start, chunk.end)
        edges = sorted({edge for each in chunk.corrections for edge in (each.start, each.end)})
        spans = [piece for span in spans for piece in self._cut(span, edges)] if edges else spans
        next_starts = [start for start, _ in spans[1:]] + [chunk.end + len(chunk.after)]
        self.paragraphs = [self._paragraph(*each) for each in zip(spans, next_starts, strict=True)]
        self.shown = [each.shown for each in self.paragraphs if each.shown]

    def _cut(self, span: Span, edges: Sequence[int]) -> list[Span]:
        inner = [edge for edge in edges if span[0] < edge < span[1]]
        pieces = zip([span[0], *inner], [*inner, span[1]], strict=True)
        return [each for piece in pieces for each in self._file.paragraphs(*piece)] if inner else [span]

    def _paragraph(self, span: Span, following: int) -> Paragraph:
        file, (start, end) = self._file, span
        source, after = file.text[start:end], file.text[end:following]
        if next(file.code_within(start, end), None):
            return Paragraph(start, end, source, after, None, "")
        markup = InlineMarkup(source, file.link_labels) if file.is_markdown else None
        shown = markup.tagged(source) if markup else source
        return Paragraph(
            start, end, source, after, markup, shown if _LETTER.search(tags.prose_of(shown)) else ""
        )

    @property
    def instruction(self) -> str:
        return marks.instruction(self.shown, keep_lines=self._file.is_tagged)

    def as_shown(self, texts: Sequence[str]) -> list[str]:
        """Takes a text for each paragraph, and gives those that the model reads."""
        pairs = zip(self.paragraphs, texts, strict=True)
        return [each.markup.tagged(text) if each.markup else text for each, text in pairs if each.shown]

    def joined(self, texts: Sequence[str]) -> str:
        return joined(
            (each.source, text, each.after) for each, text in zip(self.paragraphs, texts, strict=True)
        )

    def read_marked(self, answer: str) -> list[str]:
        """A text for each paragraph. Raises `StructureError`."""
        if len(self.shown) > 1:
            return self._checked(marks.unmarked(answer, self.shown))
        answer = without_lead_in(answer, self.shown[0])
        if len(self._file.split(answer)) > 1:
            raise StructureError("it has several paragraphs, and its source one")
        return self._checked([answer])

    def read_plain(self, answer: str) -> list[str]:
        """As `read_marked`, for the answer to a request that had the chunk's text as it is."""
        texts = self._file.split(
            without_lead_in(answer, self.joined([each.source for each in self.paragraphs]))
        )
        if len(texts) != len(self.paragraphs):
            raise StructureError(f"it has {len(texts)} paragraphs, and its source {len(self.paragraphs)}")
        return self._checked(self.as_shown(texts))

    def _checked(self, answers: Sequence[str]) -> list[str]:
        answers = [tags.normalized(answer) for answer in answers]
        marks.check_lengths(self.shown, answers)
        numbered = enumerate(answers, 1)
        return [
            self._restored(each, *next(numbered)) if each.shown else each.source for each in self.paragraphs
        ]

    def _restored(self, paragraph: Paragraph, number: int, answer: str) -> str:
        source = paragraph.shown
        if "\n" in answer and "\n" not in source:
            if number == len(self.shown):  # nothing marks its end, so the next line may be a remark
                raise StructureError("more text follows its last paragraph")
            answer = " ".join(answer.split())
        if problem := tags.answer_problem(source, answer) or self._line_problem(source, answer):
            raise StructureError(f"paragraph {number} {problem}")
        answer = tags.with_verbatim_of(source, answer)
        return paragraph.markup.restored(answer) if paragraph.markup else answer

    def _line_problem(self, source: str, answer: str) -> str:
        if self._file.is_tagged and source.count("\n") != answer.count("\n"):
            return f"does not have {source.count(chr(10)) + 1} lines"
        if self._file.is_markdown and markdown.count_items(source) > markdown.count_items(answer):
            return "has lost an item of a list, or a row of a table"
        return ""


def has_markup(chunk: Chunk) -> bool:
    """Whether an answer that ignored its structure would damage the file."""
    if (file := chunk.within) is None or not file.is_markdown:
        return bool(file and file.is_tagged)
    has_code = any(file.code_within(chunk.start, chunk.end))
    return has_code or bool(markdown.markup_spans(chunk.text, file.link_labels))


def spread_over(file: FileText, span: Span, text: str) -> list[tuple[int, int, str]]:
    """A person's text for a stretch of the file: a paragraph of it for each there, else all of it for all."""
    spans, texts = file.paragraphs(*span), file.split(text)
    if len(spans) != len(texts):
        return [(*span, text)]
    try:
        marks.check_lengths([file.text[start:end] for start, end in spans], texts)
    except StructureError:
        if not file.is_tagged:  # there, each must go into an element of its own
            return [(*span, text)]
    return [(start, end, each) for (start, end), each in zip(spans, texts, strict=True)]
