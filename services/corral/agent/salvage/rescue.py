"""From a model's text to the calls that it meant."""

import re
from dataclasses import replace

from .check import check_call, unknown_tool
from .intent import meant_blocks
from .layout import Block, find_blocks
from .lone_call import tool_of_lone_call
from .markup import CALL_END, CALL_START, UNCLOSED_CALL_START
from .names import resolve_tool
from .results import Problem, Salvaged, SalvagedCall, Schemas
from .scan import Kind, scan
from .syntaxes.base import Draft, State

MAX_CALLS = 128

_JSON_CALL = '{"name": ..., "arguments": {...}}'
_BARE_START = re.compile(rf"(?:[^\n]*+\n)?{CALL_START}\s*+[^\s}}]*+(?: [^\s}}]*+)?")
_WRAPPED = re.compile(rf"\s*+(?:<tool_call>|<functioncall>|\[TOOL_CALLS\]|{UNCLOSED_CALL_START})\s*+[\[{{]")
_PLACEHOLDER = re.compile(r"\.\.\.|…|<(?:string|value|your[ _-][\w -]+|[\w -]+[ _-]here)>")
_ORPHAN_CLOSERS = re.compile(rf"</(?:parameter|arg_value)>(?:\s*{CALL_END})+\Z")


def salvage(text: str, schemas: Schemas, *, cut_off: bool = False) -> Salvaged:
    """The calls written in `text`, in order, and what is wrong with those that cannot run.

    `cut_off` says that the model hit its length limit. An answer, example or quotation gives neither.
    """
    pieces = []
    written = 0
    for piece in scan(text, schemas):
        pieces.append(piece)
        written += len(piece.drafts) if piece.kind is Kind.CALL else 0
        if written > MAX_CALLS:
            break
    outcomes: list[SalvagedCall | Problem] = []
    used: list[Block] = []
    for block in meant_blocks(find_blocks(text, pieces)):
        if found := _outcomes(block, schemas, cut_off):
            outcomes += found
            used.append(block)
        if found and any(draft.state is not State.COMPLETE for draft in _drafts(block)):
            block.end = len(text)  # nobody knows where a broken call ends, so what follows may be its value
            break
    if not used:
        if tool := tool_of_lone_call(text, schemas):
            advice = f"The call to {tool} could not be read; send it as {_JSON_CALL}."
            return Salvaged(problems=(Problem("bad_arguments", tool, advice),), syntax="pythonic", prose=text)
        return Salvaged(prose=text) if written else _without_calls(text, cut_off)
    if any(block.unclear for block in used):
        advice = "If you meant that call, send it alone; if it was an example, give your answer."
        return Salvaged(problems=(Problem("unclear", "", advice),), syntax=used[0].label, prose=text)
    if written > MAX_CALLS:
        outcomes = [
            Problem("bad_arguments", "", f"The reply has over {MAX_CALLS} calls; send a few at a time.")
        ]
    return Salvaged(
        calls=tuple(outcome for outcome in outcomes if isinstance(outcome, SalvagedCall)),
        problems=tuple(outcome for outcome in outcomes if isinstance(outcome, Problem)),
        syntax=used[0].label,
        prose=_without(text, used),
    )


def _without_calls(text: str, cut_off: bool) -> Salvaged:
    """Markup with no readable call: the text ended too soon, or a server's own parser ate the start."""
    ending = text.rstrip()[-200:]
    if _BARE_START.fullmatch(text.strip()) or (
        cut_off and _BARE_START.fullmatch(ending.rpartition("\n\n")[2])
    ):
        problem = Problem("truncated", "", "The tool call was cut off; send it again, complete.")
    elif _WRAPPED.match(text) or (_ORPHAN_CLOSERS.search(ending) and "<parameter" not in text):
        problem = Problem("bad_arguments", "", f"The tool call could not be read; send it as {_JSON_CALL}.")
    else:
        return Salvaged(prose=text)
    return Salvaged(problems=(problem,), syntax="markup", prose=text)


def _drafts(block: Block) -> list[Draft]:
    return [draft for piece in block.calls for draft in piece.drafts]


def _outcomes(block: Block, schemas: Schemas, cut_off: bool) -> list[SalvagedCall | Problem]:
    outcomes: list[SalvagedCall | Problem] = []
    for draft in _drafts(block):
        if cut_off and block.last and draft.state is State.GARBLED:
            draft = replace(draft, state=State.CUT)
        outcome = _outcome(draft, schemas)
        cut_call = isinstance(outcome, Problem) and outcome.kind == "truncated"
        if isinstance(outcome, Problem) and draft.doubtful and not block.marked and not cut_call:
            return []
        outcomes.append(outcome)
        if draft.state is not State.COMPLETE:
            break
    return outcomes


def _outcome(draft: Draft, schemas: Schemas) -> SalvagedCall | Problem:
    if draft.state is State.COMPLETE:
        checked = check_call(draft.name, draft.arguments, schemas)
        if isinstance(checked, SalvagedCall) and (key := _placeholder(checked)):
            return Problem("bad_arguments", checked.name, f'In {checked.name}, "{key}" needs a real value.')
        return checked
    tool = resolve_tool(draft.name, schemas)
    if tool is None:
        return unknown_tool(draft.name, schemas)
    if draft.state is State.CUT:
        return Problem(
            "truncated", tool, f"The call to {tool} was cut off; send it again, complete and shorter."
        )
    advice = "send them as one JSON object, and escape the quotes inside strings"
    return Problem("bad_arguments", tool, f"The arguments of {tool} could not be read; {advice}.")


def _placeholder(call: SalvagedCall) -> str | None:
    """The argument that holds a template's stand-in, such as "<path>", in place of a value."""
    only_types = all(value == "string" for value in call.arguments.values())
    for key, value in call.arguments.items():
        if isinstance(value, str) and (only_types or value == f"<{key}>" or _PLACEHOLDER.fullmatch(value)):
            return key
    return None


def _without(text: str, blocks: list[Block]) -> str:
    edges = [0, *(edge for block in blocks for edge in (block.start, block.end)), len(text)]
    parts = (text[start:end].strip() for start, end in zip(edges[::2], edges[1::2], strict=True))
    return "\n".join(part for part in parts if part)
