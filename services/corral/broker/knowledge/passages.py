"""Cuts a document into the passages that are searched."""

import hashlib
import unicodedata
from collections.abc import Iterable
from dataclasses import asdict, dataclass

from corral.common.database import storable
from corral.common.errors import invalid
from corral.formats.sections import Section
from corral.text.chunking import chunk_spans
from corral.text.ranking import encode_terms

_MOST_CHARS = 800  # about the 256 tokens that small embedding models were trained on


@dataclass(frozen=True)
class Passage:
    place: str
    text: str
    headings: str
    """Each on a line. They often name what the text takes for granted."""

    @property
    def searched(self) -> str:
        """Without the file's name or the page, so that moving a text embeds nothing."""
        return self.headings + self.text

    @property
    def text_hash(self) -> str:
        return hashlib.sha256(self.searched.encode()).hexdigest()

    def columns(self, language: str = "") -> dict[str, object]:
        return asdict(self) | {"text_hash": self.text_hash, "terms": encode_terms(self.searched, language)}


def passages_of(name: str, sections: Iterable[Section]) -> list[Passage]:
    passages = []
    for section in sections:
        text, headings = _clean(section.text), [_clean(each) for each in section.headings]
        place = f"page {section.page}" if section.page else "".join(headings[-1:])
        for start, end in chunk_spans(text, _MOST_CHARS):
            passages.append(Passage(place, text[start:end], "".join(f"{each}\n" for each in headings)))
    if not passages:
        raise invalid(f"{name} has no text.")
    return passages


def _clean(text: str) -> str:
    return unicodedata.normalize("NFC", storable(text.encode(errors="replace").decode()))
