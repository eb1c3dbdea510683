"""SubRip subtitles. Each cue is a paragraph, and keeps its times."""

import math
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import BinaryIO

from pysubs2 import SSAFile

from corral.api.batches import tags
from corral.common.errors import invalid
from corral.formats.documents import LINE_BREAK, Document, Replacement, tidy
from corral.formats.text import BOM, MIB

_MOST_BYTES = 32 * MIB
_LINE_CHARS = 42  # the usual limit of subtitling guides
_CUE_BREAK = r"\N"
_MARKUP = re.compile(r"<(/?)(i|b|u|s|font)\b[^<>]*>|\{\\[^{}]*\}", re.IGNORECASE)
_POSITION = re.compile(r"(?:\{\\[^{}]*\})*")
_NEW_SPEAKER = re.compile(r"(?:<[^<>]*>)*\s*[-–—]")


class Subtitles(Document):
    def _read(self) -> SSAFile:
        text = self.file.text(_MOST_BYTES)
        cues = SSAFile.from_string(text, "srt", keep_html_tags=True)
        if (text.strip() and not cues) or any("-->" in cue.text for cue in cues):
            arrows = (number for number, line in enumerate(text.split("\n"), 1) if _has_bad_times(line))
            example = "00:01:02,500 --> 00:01:04,000"
            raise invalid(f"{self.file.name}, line {next(arrows, 1)}: write a cue's times as in {example}.")
        return cues

    def sections(self) -> Iterator[tuple[str, list[str]]]:
        yield "", [text for cue in self._read() if (text := _Cue(cue.text).text)]

    def write(self, output: BinaryIO, replacements: Mapping[str, Sequence[Replacement]]) -> None:
        cues = self._read()
        with_text = [(event, cue) for event in cues if (cue := _Cue(event.text)).text]
        for (event, cue), new in zip(with_text, replacements[""], strict=True):
            if new != (cue.text, ""):
                event.text = cue.replaced_by(new)
        own = list(self.file.raw_lines(_MOST_BYTES))
        lines = _with_own_times(cues.to_string("srt", keep_ssa_tags=True).split("\n"), own)
        line_end = "\r\n" if own and own[0].endswith("\r\n") else "\n"
        output.write((self.file.mark + line_end.join(lines)).encode())


def _with_own_times(lines: list[str], source: Sequence[str]) -> list[str]:
    """The library drops the coordinates that may follow a cue's times."""
    times = [line.removeprefix(BOM).strip() for line in source if "-->" in line]
    places = [at for at, line in enumerate(lines) if "-->" in line]
    replaced = dict(zip(places, times, strict=True)) if len(places) == len(times) else {}
    return [replaced.get(at, line) for at, line in enumerate(lines)]


def _has_bad_times(line: str) -> bool:
    return "-->" in line and not SSAFile.from_string(line, "srt")


class _Cue:
    """Lines that were broken only to fit the screen are joined, and broken again after translation."""

    def __init__(self, raw: str) -> None:
        position = _POSITION.match(raw)
        self._position = position[0] if position else ""
        first, *lines = tags.escape(raw.removeprefix(self._position)).split(_CUE_BREAK)
        joined = first + "".join((LINE_BREAK if _NEW_SPEAKER.match(line) else " ") + line for line in lines)
        self._most_lines = max(len(lines) + 1, 2)
        self._markup: dict[str, str] = {}
        self._open: list[str] = []
        self.text = tidy(_MARKUP.sub(self._as_tag, joined))

    def _as_tag(self, markup: re.Match[str]) -> str:
        closes, name = markup[1], (markup[2] or "").lower()
        number = len(self._markup) + 1
        if closes and self._open:
            tag = f"</{self._open.pop()}>"
        elif closes or not name:
            tag = f"<{tags.OTHER}{number}/>"
        else:
            self._open.append(f"{name if name in tags.EMPHASIS else 'span'}{number}")
            tag = f"<{self._open[-1]}>"
        self._markup[tag] = markup[0]
        return tag

    def replaced_by(self, new: Replacement) -> str:
        lines = [
            part
            for line in (*new.original.splitlines(), *new.text.splitlines())
            for part in _wrapped(line, self._most_lines)
        ]
        text = tags.TAG.sub(self._as_markup, _CUE_BREAK.join(lines))
        return self._position + tags.unescape(text).replace("-->", "→")  # an arrow would start a cue

    def _as_markup(self, tag: re.Match[str]) -> str:
        kind = tags.kind_of(tag[2])
        return self._markup.get(tag[0], f"<{tag[1]}{kind}>" if kind in ("i", "b", "u") else "")


def _wrapped(line: str, most_lines: int) -> list[str]:
    """In lines of about the same length, if one is too long."""
    if (count := min(math.ceil(len(tags.without_tags(line)) / _LINE_CHARS), most_lines)) <= 1:
        return [line]
    longest = max(map(len, line.split()))
    even = max(len(line) // count, longest)
    widths = range(even, len(line) + 1, max(even // 20, 1))
    tries = (textwrap.wrap(line, width, break_on_hyphens=False) for width in widths)
    return next((lines for lines in tries if len(lines) <= count), [line])
