"""Keeps a call that replaces a whole text from losing what the user did not ask to have replaced.

Asked to add eggs to a list, a small model writes "eggs" as the file's whole content.
"""

from corral.agent.state.records import Call, Result, Tool
from corral.agent.turn.guided import prompts
from corral.agent.turn.guided.arguments import fill
from corral.agent.turn.guided.choosing import choose_reader, possible_readers
from corral.agent.turn.guided.dead_ends import gives_something
from corral.agent.turn.guided.job import Job
from corral.agent.turn.guided.parameters import content_parameter, required
from corral.agent.turn.result_text import is_structured
from corral.text.ranking import terms

_LEAST_SHARE_KEPT = 0.5


def keeping_old_text(job: Job, tool: Tool, call: Call) -> Call | str:
    """The call, with the old text in its content where that belongs; or why it must not be made."""
    name = content_parameter(tool)
    if not name or (old := _old_text(job, tool, call, name)) is None:
        return call
    if old.text.strip() in call.arguments[name] or job.choose(prompts.effect_on_text(tool))[0] == "appends":
        return call
    is_addition = job.choose_once(prompts.edit_kind(job.turn))[0] == "add"
    if not (is_addition or _names_a_part(job.request, old.text, call)):
        return call
    refusal = f"it would have replaced the whole {name}"
    if old.unlocked or is_structured(old.text):  # only the first part of the text, or a record about it
        return refusal
    if _keeps_most(old.text, call.arguments[name]):
        return call
    if is_addition:
        return _with(call, name, f"{old.text.rstrip()}\n{call.arguments[name].strip()}\n")
    rewritten = fill(job, tool, writes=True, note=f"Write the whole {name}, with only that changed.")
    if isinstance(rewritten, Call) and _keeps_most(old.text, rewritten.arguments[name]):
        return _with(call, name, rewritten.arguments[name])
    return refusal


def _names_a_part(request: str, old: str, call: Call) -> bool:
    """The request has a word of the old text that the call drops, as in "change Tuesday to Friday"."""
    return bool(set(terms(request)) & set(terms(old)) - set(terms(str(list(call.arguments.values())))))


def _old_text(job: Job, writer: Tool, call: Call, content: str) -> Result | None:
    """From a reader of the same server that takes the writer's other arguments. None if there is no text."""
    target = {name: call.arguments[name] for name in required(writer) if name != content}
    readers = [
        tool
        for tool in possible_readers(job)
        if target and tool.source == writer.source and required(tool).keys() == target.keys()
    ]
    if (reader := choose_reader(job, readers, prompts.CONTENTS)) is None:
        return None
    earlier = [pair for pair in job.calls_of(reader) if pair[0].arguments == target]
    if not earlier:
        pair = job.call(Call(name=reader.name, arguments=target))
        return pair[1] if gives_something(job, pair) else None
    return earlier[-1][1] if earlier[-1] in job.found else None


def _keeps_most(old: str, new: str) -> bool:
    words = set(terms(old))
    return len(words & set(terms(new))) > _LEAST_SHARE_KEPT * len(words)


def _with(call: Call, name: str, text: str) -> Call:
    return call.model_copy(update={"arguments": call.arguments | {name: text}})
