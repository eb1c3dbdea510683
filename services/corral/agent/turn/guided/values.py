"""The things that a request or a result names, which an argument may be taken from."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import combinations_with_replacement
from typing import Any, Literal

from corral.agent.turn.guided.wording import topics
from corral.api.errors import CorralError
from corral.common.jsontext import check_depth
from corral.common.ranking import terms

Shape = Literal["code", "number", "name", "date", "words"]

PATH = re.compile(r"(?![\d/.:-]+$|\w+://|\S*@).*(?:/|\.[A-Za-z]).*")
ADDRESS = re.compile(r"(?:\w+://|www\.|[\w.-]+\.[a-z]+/)\S*|[\w.-]+\.(?:com|org|net|io)")

_MOST_CHARS = 4000
_LONGEST_VALUE = 60
_MOST_WORDS = 60
_LONGEST_PHRASE = 4
_NUMBER_WORDS = re.findall(r"\w+", "one two three four five six seven eight nine ten eleven twelve")
_NUMBER = r"-?\d{1,18}(?:\.\d{1,18})?"
_CAPITAL = r"[A-ZÀ-ÞА-Я](?:[^\W\d_]|['’-](?!s\b)(?=[^\W\d_])|['’](?=s [A-Z]))*"
_MENTION = re.compile(
    r'["“](?P<quoted>[^"“”\n]{1,60})["”]'
    rf"|(?<![\w.:/@-])(?P<number>{_NUMBER})(?![\w/@-]|[.:]\w)"
    r"|(?<![\w.:/@-])(?P<code>(?=[\w.:/@-]{0,60}?(?:\d|_|@|[/.]\w))/?\w(?:[\w.:/@-]*\w)?|[A-Z]{2,}\b(?:-\w+)*)"
    rf"|(?<!\w)(?P<name>{_CAPITAL}(?: (?:(?:&|of|for|the|de|van|von|la) )?"
    rf"(?![A-Z]{{2}}|[A-Z]\w*-?\d){_CAPITAL})*)(?![\w-])"
    rf"|\b(?P<spelt>{'|'.join(_NUMBER_WORDS)})\b"
)
# A sentence's first word has a capital whatever it is.
_OPENERS = re.compile(
    r"(?:I|It|Its|The|There|This|That|These|They|We|My|Our|Your|Their|He|She|His|Her|What|Which|Who|Whose|When"
    r"|Where|Why|How|Is|Are|Was|Does|Do|Did|Can|Could|Would|Will|Has|Have|Please|Give|Get|Find|Tell|Show|Put"
    r"|In|On|At|For|To|If|And|But|No|Not|Sorry|Error|Unknown|Invalid|Try|Use|Look|See)(?:['’]\w+)?(?: |$)"
)
_BETWEEN_FIELDS = re.compile(r"[;|]|, (?=[\w ]{1,30}[:=])| (?=\w{1,30}=)")
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:\d\d)")
_FIELD = re.compile(
    r"\s*(?:[-*] )?(?P<key>[^\W\d][\w ]{0,30}?)(?:\s*:\s+|\s*=\s*)(?P<value>(?:(?!: )[^=])+?)\s*"
)
_LABEL_BEFORE = re.compile(r"[^\W\d_]+(?: (?:id|number|no\.|code|ref)\b)?(?: is)?[ :#=]*$", re.IGNORECASE)
_LABEL_AFTER = {False: re.compile(r" [a-z]+"), True: re.compile(r"(?: [a-z]+){1,2}")}  # "3 balcony seats"
_DATE = re.compile(
    r"(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day|January|February|March|April|May|June|July|August"
    r"|(?:Septem|Octo|Novem|Decem)ber"
)


@dataclass(frozen=True)
class Value:
    text: str
    shape: Shape
    label: frozenset[str]
    """The stems of its key, or of the words beside it."""
    keyed: bool = False
    spelt: bool = False
    """A number in words, which is an amount and never an id."""


def values_in_prose(text: str) -> list[Value]:
    text, found = text[:_MOST_CHARS], []
    for match in _MENTION.finditer(text):
        kind, value = match.lastgroup, match[match.lastgroup or 0]
        before, after = text[max(match.start() - 30, 0) : match.start()], text[match.end() : match.end() + 30]
        if kind == "name" and not (value := _without_opener(value, before)):
            continue
        if kind == "code" and value.isalpha() and re.search(r"\d $", before):
            continue  # a unit
        if kind == "spelt":
            value = str(_NUMBER_WORDS.index(value) + 1)
        label = _LABEL_BEFORE.search(before), _LABEL_AFTER[kind in ("number", "spelt")].match(after)
        near = [each[0] for each in label if each] + ([value] if kind == "name" and " " in value else [])
        found.append(Value(value, _shape_of(value), frozenset(terms(" ".join(near))), spelt=kind == "spelt"))
    return found


def _without_opener(name: str, before: str) -> str:
    if before.strip() and before.rstrip()[-1] not in ".!?:":
        return "" if name.partition("'")[0] == "I" else name
    if opener := _OPENERS.match(name):
        return name[opener.end() :]
    return name if " " in name else ""


def _shape_of(text: str) -> Shape:
    if re.fullmatch(_NUMBER, text):
        return "number"
    if " " not in text and re.search(r"[\d_@/]|\.\w|^[A-Z]{2,}", text):
        return "code"
    if _DATE.fullmatch(text):
        return "date"
    return "name" if text[0].isupper() else "words"


def records_in(text: str) -> list[list[Value]]:
    """A result's values, with one list for each item if it lists several."""
    text = text[:_MOST_CHARS]
    if documents := _json_documents(text):
        return [record for document in documents for record in _json_records(document)]
    lines = [line for line in text.splitlines() if line.strip()]
    keys = [field["key"] for line in lines if (field := _FIELD.fullmatch(line))]
    by_line = [[value for part in _BETWEEN_FIELDS.split(line) for value in _in_part(part)] for line in lines]
    is_one_thing = len(set(keys)) == len(keys) > len(lines) / 2
    return [[value for values in by_line for value in values]] if is_one_thing else by_line


def _in_part(text: str) -> list[Value]:
    field = _FIELD.fullmatch(text)
    return _keyed(field["key"], field["value"].rstrip(".")) if field else values_in_prose(text)


def _keyed(key: str, value: Any) -> list[Value]:
    if isinstance(value, bool) or value is None or not (text := str(value).strip()):
        return []
    label = frozenset(terms(key))
    if len(text) > _LONGEST_VALUE or len(text.split()) > 5 or re.search(r"[(,]", text):
        return [Value(each.text, each.shape, each.label | label) for each in values_in_prose(f"- {text}")]
    return [Value(text, _shape_of(text), label, keyed=True)]


def _json_documents(text: str) -> list[Any]:
    """An MCP server may send a list as one document after another."""
    documents, rest = [], text.strip()
    try:
        while rest.startswith(("{", "[")):
            document, end = json.JSONDecoder().raw_decode(rest)
            check_depth(document, "A result")
            documents.append(document)
            rest = rest[end:].lstrip()
    except (ValueError, RecursionError, CorralError):
        return []
    return [] if rest else documents


def _json_records(document: Any, key: str = "") -> list[list[Value]]:
    if isinstance(document, list):
        return [list(_leaves(item, key)) for item in document]
    lists = [name for name, value in document.items() if isinstance(value, list) and len(value) > 1]
    if len(lists) != 1:
        return [list(_leaves(document, key))]
    shared = list(_leaves({name: value for name, value in document.items() if name not in lists}, key))
    return [record + shared for record in _json_records(document[lists[0]], lists[0])]


def _leaves(value: Any, key: str) -> Iterator[Value]:
    if isinstance(value, dict):
        for name, member in value.items():
            yield from _leaves(member, f"{key} {name}" if name in ("id", "name", "code") else name)
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(item, key)
    else:
        yield from _keyed(key, value)


def as_sentences(text: str) -> str:
    """JSON costs a small model twice the tokens, and it reads fields better than braces."""
    documents = _json_documents(text) if len(text) <= _MOST_CHARS else []
    return "\n".join(map(_spelt_out, documents)) or text


def _spelt_out(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key.replace('_', ' ')}: {_spelt_out(each)}" for key, each in value.items())
    if isinstance(value, list):
        return "; ".join(map(_spelt_out, value)) or "none"
    if isinstance(value, str) and _TIMESTAMP.fullmatch(value):
        with suppress(ValueError):  # it would turn the hour into AM or PM itself, and wrongly
            return f"{datetime.fromisoformat(value):%-I:%M %p on %B %-d, %Y (%Z)}"
    return value if isinstance(value, str) else json.dumps(value)


def holds_a_timestamp(text: str) -> bool:
    return _TIMESTAMP.search(text[:_MOST_CHARS]) is not None


def spellings(text: str) -> list[str]:
    """The ways in which an answer may give a value: nobody says a timestamp as it is written."""
    if not _TIMESTAMP.fullmatch(text):
        return [text]
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return [text]
    return [text, *(f"{moment:{form}}" for form in ("%H:%M", "%-I:%M", "%Y-%m-%d", "%B %-d"))]


def mentions(text: str, value: object) -> bool:
    needle = str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()
    return bool(needle and re.search(rf"(?<![^\W_]){re.escape(needle)}(?![^\W_])", text, re.IGNORECASE))


def phrases_in(request: str) -> list[str]:
    """Its runs of a few words that begin and end with a word of substance. A long request gives none."""
    if len(request.split()) > _MOST_WORDS:
        return []
    phrases = []
    for clause in re.split(r"[.!?,;:](?: |$)|['’]s\b|[()\"]", request):
        words = clause.split()
        for start, end in combinations_with_replacement([i for i, w in enumerate(words) if topics(w)], 2):
            if end - start < _LONGEST_PHRASE and all(
                topics(w) or w in ("of", "and", "&") for w in words[start:end]
            ):
                phrases.append(" ".join(words[start : end + 1]))
    return phrases
