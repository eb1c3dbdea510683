"""Finds a fact in prose, whatever its case, punctuation or way of writing a number."""

import re
import unicodedata

_UNSPACED = r"\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # Thai, Lao, kana and Han: each sign is a word
_WORD = re.compile(rf"(?:(?<![\w-])-)?\d+(?:[.,:]\d+)*|[{_UNSPACED}]|[^\W\d_{_UNSPACED}]+")
_NUMBER = re.compile(r"(?P<whole>-?(?:\d{1,3}(?:,\d{3})+|\d+))(?:\.(?P<fraction>\d+))?")


def words(text: str) -> list[str]:
    folded = unicodedata.normalize("NFKC", text).casefold().replace("\N{MINUS SIGN}", "-")
    return [_plain(word) for word in _WORD.findall(folded)]


def _plain(word: str) -> str:
    """A number in one spelling: 1,240.50 becomes 1240.5, and 07:40 becomes 7:40."""
    if number := _NUMBER.fullmatch(word):
        fraction = (number["fraction"] or "").rstrip("0")
        word = number["whole"].replace(",", "") + (f".{fraction}" if fraction else "")
    return re.sub(r"^0+(?=\d)", "", word)


def _spaced(text: str) -> str:
    return f" {' '.join(words(text))} "


def states(text: str, phrase: str) -> bool:
    """Whether the text has the phrase as whole words: 47 is not in 147 or 47.5."""
    return _spaced(phrase) in _spaced(text)


def hedges(text: str, phrase: str) -> bool:
    """Whether the phrase is offered as one of two: "47 or 52"."""
    sentences = re.split(r"[.!?]\s|\n", text)
    return any(states(each, f"{phrase} or") or states(each, f"or {phrase}") for each in sentences)
