"""Decides whether a block of calls is meant to run, or is only shown, quoted, recalled or considered.

A model that calls a tool sets the call apart and then stops. The further a block is from that,
the more the words around it must say that the model is acting.
"""

import re

from . import cues
from .layout import Block

_NEAR = 600  # characters of prose that bear on a block
_CALL_FENCES = {"tool_code", "tool_call", "tool_calls", "tool", "tool_use", "function", "function_call"}
_DATA_FENCES = {"", "json", "jsonc", "json5", "jsonl"}
_SENTENCE_BREAK = re.compile(r"(?<!e\.g\.)(?<=[.!?。])\s+|\n+")
_QUOTED_LINE = re.compile(r"\s*(?:>|\||//|#|\$ |\[?\d{2,4}[-:]\d\d)")
_LIST_MARK = re.compile(r"\s*(?:[-*•]|\d{1,2}[.)])\s+")
_QUOTES = "`\"'“‘«"


def meant_blocks(blocks: list[Block]) -> list[Block]:
    meant: list[Block] = []
    shown = False
    for block in blocks:
        result = cues.INVENTED_RESULT.search(block.after)
        after = block.after[: result.start()] if result else block.after
        if _is_meant(block, _plain(block.before[-_NEAR:]), _plain(after[:_NEAR]), shown):
            meant.append(block)
            if result:
                break
        elif not block.thought:
            shown = True
    return meant


def _plain(prose: str) -> str:
    return prose.replace("’", "'").replace("\ufeff", "")


def _is_meant(block: Block, before: str, after: str, follows_shown: bool) -> bool:
    if block.in_code or (block.thought and not block.last):
        return False
    line = before.rpartition("\n")[2]
    if not before.strip().strip("`") and not after.strip().strip("`."):
        return True
    if _QUOTED_LINE.match(line) or _continues_sentence(after):
        return False
    lead = _last_sentence(before)
    if _is_disowned(before, lead, after):
        return False
    return _is_acting(before, lead, after) or not (follows_shown or _needs_a_word(block, line, lead, after))


def _continues_sentence(after: str) -> bool:
    """Whether the block is a noun in a sentence that goes on."""
    rest = after.partition("\n")[0].lstrip(_QUOTES + "”’», \t)")
    return (rest[:1].islower() or rest[:1] in ("?", "|")) and not re.match(r"(?:and|then|now)\W*$", rest)


def _last_sentence(before: str) -> str:
    sentences = [part for part in _SENTENCE_BREAK.split(before) if re.search(r"[^\W\d]", part)]
    return sentences[-1].strip() if sentences else ""


def _is_disowned(before: str, lead: str, after: str) -> bool:
    acting_at = _last(cues.ACTING, before)
    return bool(
        cues.SHOWING.search(before)
        or cues.WITHHOLDING.search(lead)
        or _last(cues.WITHHOLDING, before) > acting_at
        or _last(cues.DISTANT, lead) > _last(cues.ACTING, lead)
        or cues.RETRACTING.match(after)
        or cues.SHOWING.search(after)
        or cues.WITHHOLDING.search(after)
        or cues.COMMENTING.search(after)
    )


def _is_acting(before: str, lead: str, after: str) -> bool:
    if cues.ACTING.search(lead):
        return True
    if lead.endswith(":"):
        return False
    return _last(cues.ACTING, before) > _last(cues.DISTANT, before) or bool(cues.ACTING.match(after.strip()))


def _needs_a_word(block: Block, line: str, lead: str, after: str) -> bool:
    """Whether the block stands as examples do, so that it runs only if the model says that it is acting."""
    native = (block.marked and block.fence is None) or block.fence in _CALL_FENCES
    if line.rstrip().endswith(tuple(_QUOTES)) or _LIST_MARK.fullmatch(line):
        return True
    if line.strip() and line.rstrip()[-1] not in ".!:…。：":
        return True
    if native:
        return bool(lead.endswith((":", "：")) and after.strip())
    if block.fence is not None and (block.marked or block.fence not in _DATA_FENCES):
        return True
    return bool(lead.rstrip("*").endswith((":", "：")) or (lead and after.strip()))


def _last(cue: re.Pattern[str], prose: str) -> int:
    return max((match.start() for match in cue.finditer(prose)), default=-1)
