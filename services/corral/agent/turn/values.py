"""The values that a text names, found by their form and in any language: codes, numbers and names."""

import re
from contextlib import suppress

_MOST_CHARS = 8000
# ASCII only, so that a code ends where a script without spaces begins.
_TOKEN = re.compile(r"\d{1,3}(?:,\d{3})+(?:\.\d+)?|/?\w(?:[\w.:/@-]{0,200}\w)?", re.ASCII)
_CODE = re.compile(r"[\d_@/]|\.[A-Za-z]{2}|^[A-Z]{2,}(?:-\w+)*$")
_NUMBER = re.compile(r"\d{1,3}(?:[ \u00a0\u202f'’]\d{3}(?!\d))+(?:[.,]\d+)?|\d+(?:[.,]\d+)*")
_GROUPED = r"[1-9]\d{{0,2}}(?:\{}\d{{3}})+"
_QUOTED = re.compile(r"""["“„«「]([^"“”„«»「」\n]{1,200})["”“»」]|(?<!\w)'([^'\n]{1,200})'(?!\w)""")
_CAPITALISED = re.compile(r"(?<![\w-])[A-ZÀ-ÞА-Я][a-zß-ÿа-я]+(?: [A-ZÀ-ÞА-Я][a-zß-ÿа-я]+){0,4}(?![\w-])")
_AND = "and|&|und|et|en|y|e|и"
_BETWEEN_CLAUSES = re.compile(r"[,.]? (?:and then|and|then|und dann|und|et puis|puis|y luego|e poi) ", re.I)
_LONGEST_SENTENCE = 300
_CODE_ITEM = r"(?<![\w./-])(?=[\w/-]{0,60}(?:\d|\.\w))\w[\w./-]{0,60}(?<![.])"
_QUOTED_ITEM = r"\"[^\"\n]{1,200}\"|(?<!\w)'[^'\n]{1,200}'"
_NAME_ITEM = r"(?<= )[A-ZÀ-ÞА-Я][a-zß-ÿа-я]+(?: [A-ZÀ-ÞА-Я][a-zß-ÿа-я]+){0,4}"
_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_UNITS = {word: n for n, word in enumerate(_SMALL.split())} | {
    word: 10 * n for n, word in enumerate(_TENS.split(), 2)
}
_UNITS |= {"noon": 12, "midday": 12, "midnight": 0}
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 1000, "million": 10**6, "billion": 10**9}


def codes_in(text: str) -> list[str]:
    """Tokens that are no ordinary words, such as A-1042, notes.txt, KLM and 17."""
    return list(dict.fromkeys(each for each in _TOKEN.findall(text[:_MOST_CHARS]) if _CODE.search(each)))


def record_codes_in(text: str) -> list[str]:
    """Less the abbreviations, times and small amounts that have the form of a code."""
    return [
        code
        for code in codes_in(text)
        if (len(code) > 2 if code.isdigit() else code[0].isalpha() and not code.isalpha())
    ]


def quotations_in(text: str) -> list[str]:
    return [double or single for double, single in _QUOTED.findall(text[:_MOST_CHARS])]


def names_in(text: str) -> list[str]:
    """A sentence's first word has a capital whatever it is, so it is no name by itself."""
    names = []
    for match in _CAPITALISED.finditer(text := text[:_MOST_CHARS]):
        before = text[max(match.start() - 4, 0) : match.start()].rstrip(" \"'*")
        if " " in match[0] or (before and before[-1] not in ".!?¿\n"):
            names.append(match[0])
    return list(dict.fromkeys(names))


def clauses_in(text: str) -> list[str]:
    """A short request, cut where "and" or "then" stands outside quotes."""
    if len(text) > _LONGEST_SENTENCE:
        return [text]
    masked = _QUOTED.sub(lambda quote: "_" * len(quote[0]), text)
    joints = [joint.span() for joint in _BETWEEN_CLAUSES.finditer(masked)]
    starts, ends = [0, *(end for _, end in joints)], [*(start for start, _ in joints), len(text)]
    return [text[start:end] for start, end in zip(starts, ends, strict=True)]


def listed_with(value: str, text: str) -> list[tuple[str, bool]]:
    """The other items of an enumeration such as "A-1, A-2 and A-3", and whether each is plainly of its kind.

    A plain word is an item only at the end of the text: elsewhere it may begin another clause.
    """
    text = text[:_MOST_CHARS].rstrip(" .!")
    for item in (_CODE_ITEM, _QUOTED_ITEM, _NAME_ITEM):
        for listing in re.finditer(rf"(?:{item})(?:, (?:{item})){{0,50}},? (?:{_AND}) (?:{item})", text):
            items = [each[0].strip("\"'") for each in re.finditer(item, f" {listing[0]}")]
            if value in items:
                return [(each, True) for each in items if each != value]
    last = re.search(rf"(?<!\w){re.escape(value)},? (?:{_AND}) (\w+)$", text)
    return [(last[1], False)] if last else []


def written_numbers(text: str) -> dict[str, set[float]]:
    """Each number in digits, with what it may mean: 1,250 is 1250 in London and 1.25 in Berlin."""
    return {written: _readings(written) for written in _NUMBER.findall(text[:_MOST_CHARS])}


def _readings(written: str) -> set[float]:
    readings, digits = set(), re.sub(r"[^\d.,]", "", written)
    for group, point in (",.", ".,"):
        whole, _, fraction = digits.partition(point)
        if whole.isdigit() or re.fullmatch(_GROUPED.format(group), whole):
            with suppress(ValueError):
                readings.add(float(f"{whole.replace(group, '')}.{fraction}"))
    if not readings or re.search(r"\s", written):  # a list, such as 1,2,3 or 5 100
        readings |= {float(part) for part in re.findall(r"\d+", written)}
    return readings


def numbers_in(text: str) -> set[float]:
    """Without their signs. English words for numbers count too."""
    numbers = {reading for readings in written_numbers(text).values() for reading in readings}
    total = group = 0.0
    is_open = False
    for word in [*re.findall(r"[a-z]+|\d+(?:\.\d+)?|[^\w\s-]", text[:_MOST_CHARS].lower()), "."]:
        if word in _UNITS:
            group, is_open = (group if is_open else 0) + _UNITS[word], True
        elif word in _SCALES:
            group, is_open = (group or 1) * _SCALES[word], True
            total, group = (total + group, 0) if _SCALES[word] >= 1000 else (total, group)
        elif word != "and" or not is_open or (group or total) < 100:
            numbers |= {total + group} if is_open else set()
            total, group, is_open = 0, float(word) if word[0].isdigit() else 0, False
    return numbers


def mentions(text: str, value: object) -> bool:
    """As whole words, in any case."""
    needle = str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()
    edge = "[A-Za-z0-9À-ɏ]"
    return bool(needle and re.search(rf"(?<!{edge}){re.escape(needle)}(?!{edge})", text, re.IGNORECASE))
