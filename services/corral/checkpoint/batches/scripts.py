"""Compares texts that are written in different scripts."""

from collections import defaultdict

import regex

_HAN, _KANA = regex.compile(r"\p{Han}"), regex.compile(r"[\p{Hiragana}\p{Katakana}ー]")
_HANGUL = regex.compile(r"\p{Hangul}")
# About how many letters of English, with their spaces, one character stands for.
_CHINESE_WEIGHT, _KANJI_WEIGHT, _KANA_WEIGHT, _HANGUL_WEIGHT = 3.8, 3.0, 1.7, 2.4

_CODES = {
    "Latin": "Latn", "Cyrillic": "Cyrl", "Greek": "Grek", "Arabic": "Arab", "Hebrew": "Hebr",
    "Armenian": "Armn", "Georgian": "Geor", "Hangul": "Kore Hang", "Devanagari": "Deva", "Bengali": "Beng",
    "Gujarati": "Gujr", "Gurmukhi": "Guru", "Kannada": "Knda", "Malayalam": "Mlym", "Sinhala": "Sinh",
    "Tamil": "Taml", "Telugu": "Telu", "Ethiopic": "Ethi", "Thai": "Thai", "Lao": "Laoo", "Khmer": "Khmr",
    "Myanmar": "Mymr", "Tibetan": "Tibt", "Han": "Hans Hant Hani Jpan",
}  # fmt: skip
_UNSPACED = {name: rf"\p{{{name}}}" for name in ("Thai", "Lao", "Khmer", "Myanmar", "Tibetan")}
_UNSPACED["Han"] = r"\p{Han}\p{Hiragana}\p{Katakana}ー"
_SPACED = [name for name in _CODES if name not in _UNSPACED]
# At least four words or characters, so that a name or an abbreviation is no phrase.
_PHRASE = regex.compile(
    "|".join(
        [rf"(?P<{name}>(?<!\p{{L}})(?:[\p{{{name}}}\p{{M}}]++[\p{{P}}\s]*+){{4,}})" for name in _SPACED]
        + [rf"(?P<{name}>(?:[{letters}]\p{{M}}*+\p{{P}}*+){{4,}})" for name, letters in _UNSPACED.items()]
    )
)


def weighted_length(text: str) -> float:
    """About how long the text would be in English."""
    if text.isascii():
        return len(text)
    han, kana, hangul = (len(script.findall(text)) for script in (_HAN, _KANA, _HANGUL))
    weighted = (
        han * (_KANJI_WEIGHT if kana else _CHINESE_WEIGHT) + kana * _KANA_WEIGHT + hangul * _HANGUL_WEIGHT
    )
    return len(text) - han - kana - hangul + weighted


def script_shares(text: str) -> dict[str, float]:
    """For each script, the share of the text that is phrases in it. Japanese counts as `Han`."""
    shares: dict[str, float] = defaultdict(float)
    whole = weighted_length(text)
    for phrase in _PHRASE.finditer(text):
        shares[phrase.lastgroup] += weighted_length(phrase[0]) / whole
    return shares


def script_named(code: str) -> str:
    """The name in `script_shares` of the script with this ISO 15924 code. Empty if it has none."""
    return next((name for name, codes in _CODES.items() if code in codes.split()), "")
