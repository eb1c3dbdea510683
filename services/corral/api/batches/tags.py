"""Inline markup as it travels in a paragraph: `<em1>text</em1>` around text, and `<img2/>` alone.

A tag's name is its kind and a number that is unique within its paragraph. Only the reader of the file knows
which element, with which attributes, a name stands for.
"""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import count

EMPHASIS = frozenset({"b", "em", "i", "strong", "u"})
FREE = EMPHASIS | {"sub", "sup"}
"""Kinds that need no attributes, so a person may add one that the source does not have."""
VERBATIM = frozenset({"code", "math"})
"""Kinds whose content the model reads, and may not change."""
OTHER = "x"
"""Anything else that has no text, such as the two ends of a Word field. These keep their order."""
KINDS = FREE | VERBATIM | {OTHER, "a", "cite", "img", "span"}

_NAME = rf"(?:{'|'.join(sorted(KINDS))})\d{{1,5}}"
TAG = re.compile(rf"<(/?)({_NAME}) ?(/?)>", re.IGNORECASE)
_VERBATIM = re.compile(rf"<((?:{'|'.join(sorted(VERBATIM))})\d+)>.*?</\1>", re.DOTALL)
_ESCAPED = "<\N{WORD JOINER}"
_MAX_DEPTH = 100


@dataclass
class Element:
    name: str
    children: list["Element | str"] = field(default_factory=list)

    @property
    def kind(self) -> str:
        return kind_of(self.name)

    @property
    def text(self) -> str:
        return "".join(child if isinstance(child, str) else child.text for child in self.children)


def kind_of(name: str) -> str:
    return name.rstrip("0123456789")


def escape(text: str) -> str:
    """Makes a book's own text safe to put between tags, even if it looks like one."""
    return TAG.sub(lambda tag: _ESCAPED + tag[0][1:], text) if "<" in text else text


def unescape(text: str) -> str:
    return text.replace(_ESCAPED, "<")


def without_tags(text: str) -> str:
    return TAG.sub("", text) if "<" in text else text


def prose_of(text: str) -> str:
    """Without tags, code and formulas."""
    return without_tags(_VERBATIM.sub(" ", text)) if "<" in text else text


def normalized(text: str) -> str:
    """With each tag in its one spelling: models also write `<EM1>` and `<img2 />`."""
    return TAG.sub(lambda tag: tag[0].replace(" ", "").lower(), text) if "<" in text else text


def names_in(text: str) -> list[str]:
    """In the order in which they open."""
    return [name for closes, name, _ in TAG.findall(text) if not closes]


def parse(text: str) -> list[Element | str]:
    """Never fails: a stray end tag is dropped, and an element that is left open ends with the text."""
    stack, position = [Element("")], 0
    for tag in TAG.finditer(text):
        if tag.start() > position:
            stack[-1].children.append(unescape(text[position : tag.start()]))
        closes, name, is_empty, position = tag[1], tag[2].lower(), tag[3], tag.end()
        if not closes:
            stack[-1].children.append(element := Element(name))
            stack += [] if is_empty or len(stack) > _MAX_DEPTH else [element]
        elif name in (names := [each.name for each in stack]):
            del stack[names.index(name) :]
    if position < len(text):
        stack[-1].children.append(unescape(text[position:]))
    return stack[0].children


def with_verbatim_of(source: str, answer: str) -> str:
    """The answer, with the source's own code and formulas between their tags."""
    originals = {match[1]: match[0] for match in _VERBATIM.finditer(source)}
    return _VERBATIM.sub(lambda match: originals.get(match[1], match[0]), answer) if originals else answer


def answer_problem(source: str, answer: str) -> str:
    """Why an answer does not have the source's markup, or nothing. Elements may change places."""
    if "<" not in source and "<" not in answer:
        return ""
    wanted, given = (Counter(tag[0] for tag in TAG.finditer(text)) for text in (source, answer))
    if wanted != given:
        missing = list(wanted - given)
        return f"lacks {' '.join(missing[:4])}" if missing else f"has a stray {next(iter(given - wanted))}"
    if _nesting(source) != _nesting(answer):
        return "has its tags in the wrong order"
    emptied = _empty_pairs(answer) - _empty_pairs(source)
    return f"has no text inside <{min(emptied)}>" if emptied else ""


def correction_problem(source: str, text: str) -> str:
    """As `answer_problem`, for a person: they may leave tags out, and add emphasis."""
    known, names = set(names_in(source)), names_in(text)
    if stray := next((name for name in names if name not in known and kind_of(name) not in FREE), None):
        return f"has <{stray}>, which its source does not have"
    if twice := next((name for name, times in Counter(names).items() if times > 1), None):
        return f"has <{twice}> twice"
    unpaired = set(_nesting(text)[1]) - set(_nesting(source)[1])
    return f"has {min(unpaired)} without its other half" if unpaired else ""


def _nesting(text: str) -> tuple[dict[str, str], list[str], list[str]]:
    """Each element's parent, the tags whose other half is outside the text, and the order of `OTHER`."""
    parents: dict[str, str] = {}
    unpaired: list[str] = []
    for tag in TAG.finditer(text):
        closes, name, is_empty = tag.groups()
        if closes and unpaired[-1:] == [f"<{name}>"]:
            unpaired.pop()
            continue
        if not closes:
            parents[name] = unpaired[-1] if unpaired else ""
        if not is_empty:
            unpaired.append(tag[0])
    return parents, unpaired, [name for name in parents if kind_of(name) == OTHER]


def _empty_pairs(text: str) -> set[str]:
    return set(re.findall(rf"<({_NAME})>\s*</\1>", text))


def renumbered(text: str, like: str) -> str | None:
    """The text with the tag names of `like`, kind by kind and in order. None if that would be a guess."""
    theirs: dict[str, list[str]] = defaultdict(list)
    ours: dict[str, list[str]] = defaultdict(list)
    for by_kind, each in ((theirs, like), (ours, text)):
        for name in names_in(each):
            by_kind[kind_of(name)].append(name)
    unused = count(1000)  # far above any number that the source has
    new_names: dict[str, str] = {}
    for kind, names in ours.items():
        if kind in FREE:
            theirs[kind] += [f"{kind}{next(unused)}" for _ in names]
        elif len(names) != len(theirs[kind]) and (theirs[kind] or kind != "span"):
            return None
        new_names |= zip(names, theirs[kind], strict=False)
    return TAG.sub(lambda tag: f"<{tag[1]}{new}{tag[3]}>" if (new := new_names.get(tag[2])) else "", text)
