"""What the English of a request, a tool's description or a result gives away."""

import re
from collections.abc import Set
from typing import Literal

from corral.agent.records import Result, Tool
from corral.common.ranking import terms

Intent = Literal["asks", "orders", "unclear"]

_REMOVING = (
    "cancel|clear|close|delete|discard|dismiss|drop|erase|purge|refund|remove|reset|revoke|scrap|void|wipe"
    "|withdraw|call off|get rid"
)
_CHANGING = (
    "add|adjust|apply|approve|archive|assign|attach|book|buy|change|charge|commit|create|deploy|disable|edit"
    "|email|enable|enrol|enroll|extend|file|flag|forward|grant|hold|increase|insert|invite|issue|lend|lock|log|lower"
    "|mail|make|mark|merge|message|move|notify|order|pay|place|post|print|publish|push|put|raise|record|redirect|reduce"
    "|register|remind|rename|renew|reopen|replace|reply|reschedule|reserve|restart|restock|restore|run|save"
    "|schedule|sell|send|set|share|ship|sign|start|stop|store|submit|subscribe|switch|top up|transfer|turn"
    "|unlock|update|upload|write"
)
_CLAUSE = (
    r"(?:^|[.!?:;,]\s+|\b(?:and|then|so|please|kindly|just|(?:can|could|would|will) you"
    r"|(?:want|wants|need|needs|like) to)\s+)"
)
_QUESTION = re.compile(
    rf"{_CLAUSE}(?:(?:at|by|for|from|in|of|on|to|under|with) )?"
    r"(?:what|which|who|whom|whose|when|where|why|how)\b"
    rf"|{_CLAUSE}(?:tell|show|list|find|look|check|describe|explain"
    r"|remind me (?:what|who|when|where|how|of))\b"
    r"|(?:^|[.!?]\s+)(?:is|are|was|were|does|did|has|do|have)\b[^.!?]*\?"
    r"|\b(?:know|wonder\w*|ask\w*|forgot\w*)\b|\b(?:give|get) (?:me|us) (?:an?|the|their|his|her|its)\b",
    re.IGNORECASE,
)
_ORDER = re.compile(rf"{_CLAUSE}(?:{_REMOVING}|{_CHANGING})\b", re.IGNORECASE)
_LOOSE_ORDER = re.compile(rf"{_CLAUSE}(?:get|give|have|let|open|take)\b|\bplease\b", re.IGNORECASE)
_REMOVAL = re.compile(rf"\b(?:{_REMOVING})(?:s|d|e?d|led|ped)?\b", re.IGNORECASE)
_DOING = re.compile(rf"\W*(?:{_REMOVING}|{_CHANGING})(?:e?s)?\b(?! (?:details?|info\w*|status|lookup))", re.I)

_CONVERSATION = re.compile(
    r"\W*(?:(?:hi|hello|hey|thanks|thank you|ok|okay|bye|goodbye|good \w+)\b[^?]{0,30}(?:how are you\W*)?$"
    r"|(?:please |can you |could you )?(?:write|compose|translate|explain|define|rephrase|summari[sz]e|say)\b"
    r"|tell me a|(?:who|what|how) are you|what can you)",
    re.IGNORECASE,
)

_FAILURE = re.compile(
    r"\W*(?:error|failed|failure|sorry|invalid|unknown|unable|cannot|can't|could ?n[o']t"
    r"|no|none|nothing|nobody)\b"
    r"|\W*there (?:is|are) no\b|.{0,80}\b(?:not (?:be )?found|does ?n[o']t exist|no such|not recogni[sz]ed"
    r"|not (?:a )?valid|unavailable|timed out|is not (?:an?|one of|known|on|in) )|.*\btry again\b",
    re.IGNORECASE | re.DOTALL,
)
_EMPTY = re.compile(r'\s*(?:\{\s*"\w+"\s*:\s*)?(?:\[\s*\]|\{\s*\}|null|"")?\s*\}?\s*')
_PASSING = re.compile(r"try again|retry|timed? ?out|temporar|\bbusy\b|unavailable|rate.limit", re.IGNORECASE)
_ADVICE = re.compile(
    r"\b(?:(?:replaced|superseded) by|(?:merged|moved|renamed) (?:in)?to|now called"
    r"|did you mean|try|use|one of|(?:are|has|available|options|valid \w+):):? "
    r"(?P<choices>[^.;?\n]+?)(?: instead)?(?:[.;?\n]|$)",
    re.IGNORECASE,
)
_LONGEST_FAILURE = 300


def intent_of(request: str, actions: list[Tool]) -> Intent:
    verbs = "|".join(re.escape(re.split(r"[\W_]", tool.name)[0]) for tool in actions)
    if _ORDER.search(request) or (verbs and re.search(rf"{_CLAUSE}(?:{verbs})\b", request, re.IGNORECASE)):
        return "orders"
    if _QUESTION.search(request):
        return "asks"
    return "orders" if _LOOSE_ORDER.search(request) else "unclear"


def seems_to_act(tool: Tool, others: tuple[Tool, ...]) -> bool:
    """A server that marks some tools read-only has said that the rest are not."""
    if tool.read_only:
        return False
    marked = any(other.read_only and other.source == tool.source for other in others)
    return marked or tool.needs_approval or bool(_DOING.match(tool.description or _spaced(tool.name)))


def seems_to_remove(tool: Tool) -> bool:
    return bool(_REMOVAL.search(_spaced(tool.name)) or _REMOVAL.match(tool.description))


def speaks_of_removing(request: str) -> bool:
    return bool(_REMOVAL.search(request))


def is_conversation(request: str) -> bool:
    return bool(_CONVERSATION.match(request))


def is_evasive(answer: str) -> bool:
    """A model can be sure of these without knowing anything."""
    return not answer.strip() or bool(
        re.match(r"\W*(?:unknown|yes|no|not|none|i|it)\b", answer, re.IGNORECASE)
    )


def has_failed(result: Result) -> bool:
    """Many servers report a failure as ordinary text."""
    text = result.text
    return result.is_error or (
        len(text) <= _LONGEST_FAILURE and bool(_FAILURE.match(text) or _EMPTY.fullmatch(text))
    )


def words_advised(failure: str) -> list[str]:
    """Such as "gull" in "replaced by gull", which has no capital or digit to give it away."""
    advice = _ADVICE.search(failure[:_LONGEST_FAILURE])
    choices = re.split(r", (?:or |and )?| or ", advice["choices"]) if advice else []
    return [
        choice
        for each in choices
        if re.fullmatch(r"[a-z][a-z_-]+(?: [a-z]+)?", choice := each.strip(" '\""))
        and topics(choice) - {"again", "later"}
    ]


def may_pass(result: Result) -> bool:
    text = result.text[:_LONGEST_FAILURE]
    return bool(_PASSING.search(text)) and not re.search(r"\b(?:fix|correct|check)\b", text, re.IGNORECASE)


_ASKING_WORDS = frozenset(
    terms(
        "how who whom whose when where why many much tell give get show find know need want can could would"
        " should we us our there now right current currently about so if not no any some just d ll t m ve"
    )
)


def topics(text: str) -> set[str]:
    return set(terms(text)) - _ASKING_WORDS


def shared(stems: Set[str], others: Set[str]) -> set[str]:
    """Those of `stems` that are among `others`, or akin to one: weigh and weight, house and glasshouse."""
    return {stem for stem in stems if stem in others or any(_are_akin(stem, other) for other in others)}


def _are_akin(one: str, other: str) -> bool:
    short, long = sorted((one, other), key=len)
    return len(short) >= 4 and (
        long.endswith(short) or (long.startswith(short) and len(long) - len(short) <= 3)
    )


def _spaced(name: str) -> str:
    return re.sub(r"[\W_]+", " ", name)
