"""What follows from a language's BCP 47 tag."""

from functools import cache

from langcodes import Language

_RIGHT_TO_LEFT = frozenset({"Adlm", "Arab", "Hebr", "Nkoo", "Rohg", "Syrc", "Thaa"})
_VERTICAL = frozenset({"Hani", "Hans", "Hant", "Jpan", "Kore", "Mong"})


@cache
def script_of(language: str) -> str:
    """Its ISO 15924 code, such as `Latn` or `Jpan`."""
    return Language.get(language).maximize().script or "Latn"


def is_right_to_left(language: str) -> bool:
    return script_of(language) in _RIGHT_TO_LEFT


def may_be_vertical(language: str) -> bool:
    return script_of(language) in _VERTICAL


def is_same_language(one: str, other: str) -> bool:
    return one.partition("-")[0].lower() == other.partition("-")[0].lower()
