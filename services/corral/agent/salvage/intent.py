"""Decides whether a block of calls is meant to run, or is only shown, quoted, recalled or considered.

A model that calls a tool sets the call apart and then stops. One that shows a call introduces it, or
goes on to talk about it. So a block that is introduced or followed by prose runs only when that prose
says that the model is acting.
"""

import re
from dataclasses import dataclass, replace

from . import cues
from .language import is_english
from .layout import Block

_NEAR = 600  # characters of prose that bear on a block
_LONGEST_LINK = 80
_CALL_FENCES = {"tool_code", "tool_call", "tool_calls", "tool", "tool_use", "function", "function_call"}
_DATA_FENCES = {None, "", "json", "jsonc", "json5", "jsonl"}
_SENTENCE_BREAK = re.compile(r"(?<!e\.g\.)(?<=[.!?。])\s+|\n+")
_QUOTED_LINE = re.compile(r"\s*(?:>|\||//|#|\$ |\[?\d{2,4}[-:]\d\d)|.*[=(]\s*$")
_REACT_THOUGHT = re.compile(r"(?m)^\W{0,2}Thought(?: \d+)?\W{0,2}:.*\s*\Z")
_CLOSING_PLEASANTRY = re.compile(r"(?i)let me know(?![^.]*\b(?:run|send|proceed|ahead|should|me to)\b)[^.]*")
_FINDING_OUT = re.compile(r"(?i)\b(?:see|check\w*|out|up|learn|verify) (?:what|whether|if|how|where|which)\b")
_ROLE = re.compile(r"(?i)\A\s*assistant:?(?=\s*\Z)")
_FULL_STOPS = (".", "!", "…", "。", "！")
_QUOTES = "`\"'“”‘«»"


@dataclass(frozen=True)
class _Context:
    """The prose around a block, or around a series of them."""

    before: str
    after: str
    lead: str
    """The last sentence before it."""

    @property
    def introduced(self) -> bool:
        finished = self.lead.rstrip("*_)" + _QUOTES).endswith(_FULL_STOPS)
        return bool(self.lead) and (not finished or cues.POINTING_AHEAD.search(self.lead) is not None)


def meant_blocks(blocks: list[Block]) -> list[Block]:
    meant: list[Block] = []
    follows_shown = False
    for series in _in_series(blocks):
        after = series[-1].after
        result = cues.INVENTED_RESULT.search(after)
        context = _context_of(series[0], after[: result.start()] if result else after)
        if all(_is_meant(block, context, follows_shown) for block in series):
            meant += [replace(block, unclear=_is_unclear(block, context)) for block in series]
            if result:
                break
        elif not series[0].thought:
            follows_shown = True
    return meant


def _in_series(blocks: list[Block]) -> list[list[Block]]:
    """Groups blocks that only an "and" or a "2." separates. They are judged by the prose around the group."""
    series: list[list[Block]] = []
    for block in blocks:
        link = block.before.strip()
        linked = (
            series
            and not (block.thought or series[-1][-1].thought)
            and len(link) <= _LONGEST_LINK
            and (link in ("-", "*") or cues.NEXT_STEP.match(link))
            and not any(cue.search(link) for cue in (cues.ACTING, cues.HEDGING, cues.SHOWING, cues.ASKING))
            and not (cues.DECLINING.search(link) or cues.RECALLING.search(link))
        )
        if linked:
            series[-1].append(block)
        else:
            series.append([block])
    return series


def _context_of(block: Block, after: str) -> _Context:
    before, after = (re.sub("[\ufeff\u200b]", "", s).replace("’", "'") for s in (block.before, after))
    before = _ROLE.sub("", before[-_NEAR:])
    if block.label == "react" or block.labelled_action:
        before = _REACT_THOUGHT.sub("", before)
    sentences = [part for part in _SENTENCE_BREAK.split(before) if re.search(r"[^\W\d]", part)]
    return _Context(
        before, _CLOSING_PLEASANTRY.sub("", after[:_NEAR]), sentences[-1].strip() if sentences else ""
    )


def _is_meant(block: Block, context: _Context, follows_shown: bool) -> bool:
    if block.in_code or (block.thought and not block.last):
        return False
    line = context.before.rpartition("\n")[2]
    if _QUOTED_LINE.match(line) or _prose_says_not_meant(context) or _is_code(block, context):
        return False
    acting = _is_acting(context)
    if _continues_sentence(context.after):
        return (
            acting
            and bool(line.strip())
            and re.match(r"`? (?:and|to|now|so|first)\b", context.after) is not None
        )
    if acting:
        return True
    if follows_shown:
        return False
    return _is_placed_like_a_call(block, context, line)


def _is_unclear(block: Block, context: _Context) -> bool:
    """Prose in another language may say that the call is an example, and no cue would notice."""
    if block.thought:
        return False
    following = _SENTENCE_BREAK.split(context.after)
    if not (is_english(context.lead) and (is_english(context.before) or _is_acting(context))):
        return True
    return not (is_english(following[0]) and is_english(context.after))


def _continues_sentence(after: str) -> bool:
    """Whether the block is a noun in a sentence that goes on."""
    rest = after.partition("\n")[0].lstrip(_QUOTES + ", \t)-–—:(")
    return rest[:1].islower() or rest[:1] in ("?", "|")


def _prose_says_not_meant(context: _Context) -> bool:
    before, lead, after = context.before, context.lead, context.after
    return bool(
        (cues.SHOWING.search(before) and not cues.FOR_REAL.search(lead))
        or any(cue.search(lead) for cue in (cues.SHOWING, cues.ASKING))
        or (_reports(context) and not _FINDING_OUT.search(lead))
        or any(_comes_after_acting(cue, before) for cue in (cues.ASKING, cues.DECLINING, cues.DISPLAYING))
        or _comes_after_acting(cues.HEDGING, lead)
        or cues.RETRACTING.match(after)
        or any(cue.search(after) for cue in (cues.SHOWING, cues.ASKING, cues.DECLINING, cues.POINTING_BACK))
    )


def _reports(context: _Context) -> bool:
    recalls = context.introduced and _comes_after_acting(cues.RECALLING, context.lead)
    return recalls or cues.REPORTING.search(context.lead) is not None


def _comes_after_acting(cue: re.Pattern[str], prose: str) -> bool:
    """Whether the cue comes after every sign of acting. In "I could guess, but I'll check", it does not."""
    ends = [max((match.end() for match in c.finditer(prose)), default=0) for c in (cue, cues.ACTING)]
    return ends[0] > 0 and ends[0] >= ends[1]


def _is_code(block: Block, context: _Context) -> bool:
    programming = block.fence not in _CALL_FENCES | _DATA_FENCES
    return programming and cues.ABOUT_CALLS.search(context.before + context.after) is not None


def _is_acting(context: _Context) -> bool:
    if cues.ACTING.search(context.lead):
        return True
    if any(cue.search(context.lead) for cue in (cues.ABOUT_CALLS, cues.RECALLING, cues.CONTAINING)):
        return False
    if context.introduced:
        brief = len(context.lead.split()) <= 5 and not context.after.strip()
        plain = not cues.ABOUT_CALLS.search(context.before)
        return brief and plain and bool(cues.NEXT_STEP.match(context.lead) or cues.ASSENT.match(context.lead))
    return bool(cues.ACTING.search(context.before) or cues.ACTING.match(context.after.strip()))


def _is_placed_like_a_call(block: Block, context: _Context, line: str) -> bool:
    """Whether the block is set apart as a real call is. This decides when the prose gives no cue."""
    native = (block.marked and block.fence is None) or block.fence in _CALL_FENCES
    following = context.after.strip(_QUOTES + ".( \t\r\n")
    if following and not (cues.AWAITING.match(following) or cues.ACTING.match(following)):
        # The only other prose that may follow a real call is a result that the model has made up.
        remark = following[0].islower() or "?" in following or cues.ABOUT_CALLS.search(following)
        if context.lead or remark or not native:
            return False
    if not context.lead:
        return line.strip() in ("", "`")
    if not block.thought and (cues.ABOUT_CALLS.search(context.lead) or cues.CONTAINING.search(context.lead)):
        return False
    if native:
        unspaced_script = not context.lead.isascii() and not context.lead.endswith((":", "："))
        return not context.introduced or (unspaced_script and " " not in context.lead)
    return not (
        context.introduced
        or line.rstrip().endswith(tuple(_QUOTES))
        or block.marked
        or block.fence not in _DATA_FENCES
        or cues.RECALLING.search(context.before)
    )
