"""Takes what a result names on to the look-ups that take such a value.

A small model chooses its second tool badly, but reads a few short results well. So a lead that is plain
from the structure is followed without asking it.
"""

from corral.agent.state.records import Call, Tool
from corral.agent.turn.guided.choosing import choose_reader, only_reads, possible_readers, ranked
from corral.agent.turn.guided.dead_ends import gives_something
from corral.agent.turn.guided.identifiers import (
    can_be_filled,
    candidates,
    new_values,
    untried,
    values_for,
)
from corral.agent.turn.guided.job import Job
from corral.agent.turn.guided.parameters import (
    first_text,
    identifiers_of,
    only_parameter,
    required,
    takes_one_name,
)
from corral.agent.turn.guided.reading import read
from corral.agent.turn.guided.starting import asked_about
from corral.agent.turn.result_text import best_match, fields_in, is_one_record
from corral.agent.turn.shortlist import searchable
from corral.agent.turn.stated import leaves
from corral.agent.turn.values import mentions, names_in
from corral.text.ranking import terms

_MOST_LEADS = 4
_MOST_NAMES = 3
_MOST_GUESSES = 8


def follow_leads(job: Job, goal: Tool | None, *, thorough: bool = False) -> bool:
    """True if that found more. `thorough` also follows the leads that cost a question and seem off topic."""
    before, tried = len(job.found), set[str]()
    while job.turn.uses("chaining") and len(job.found) - before < _MOST_LEADS and not job.must_stop:
        if tool := _next_tool(job, goal, tried, thorough):
            tried.add(tool.name)
            if only_reads(job, tool) and read(job, tool, chained=True):
                tried.clear()
        elif _try_names(job, goal, thorough):
            tried.clear()
        else:
            break
    return len(job.found) > before


def _unused(job: Job) -> list[Tool]:
    unused = [tool for tool in possible_readers(job) if tool.name not in job.used]
    return ranked(job, [tool for tool in unused if can_be_filled(job, tool)])


def _next_tool(job: Job, goal: Tool | None, tried: set[str], thorough: bool) -> Tool | None:
    """The goal, one that takes a choice of the request, or one with a parameter named like a result's key."""
    unused = [tool for tool in _unused(job) if tool.name not in tried]
    keyed = [tool for tool in unused if _keyed_values(job, tool)]
    takes_amounts = (
        goal in unused and goal and required(goal) and not (first_text(goal) or identifiers_of(goal))
    )
    if goal in keyed or takes_amounts:
        return goal
    chosen = [t for t in asked_about(job) if t in unused and any("enum" in s for s in required(t).values())]
    if tool := choose_reader(job, chosen):
        return tool
    wanted = [t for t in keyed if thorough or _is_plain_lead(job, t) or _seems_needed(job, t, goal)]
    if wanted:
        return wanted[0] if wanted[0].read_only else choose_reader(job, wanted)
    return goal if goal and goal in unused and _may_take_a_found_text(job, goal) else None


def _keyed_values(job: Job, tool: Tool) -> list[object]:
    """A category is no lead: it gives other things of its kind."""
    texts = [name for name, each in required(tool).items() if "enum" not in each]
    values = [value for name in identifiers_of(tool) for value in candidates(job, tool, name)]
    values += [value for name in texts for value in untried(job, tool, name, values_for(job, tool, name))]
    return [value for value in dict.fromkeys(values) if _is_new(job, value)]


def _is_plain_lead(job: Job, tool: Tool) -> bool:
    """A server's own read-only tool, for the one record that a result is about."""
    is_one = len(_keyed_values(job, tool)) == 1 or best_match(job.request, job.found[-1:], any_line=True)
    is_last_link = len(job.found[-1][0].arguments) > 1  # such as a price for a weight and a service
    takes_one = [schema.get("type") for schema in required(tool).values()] in (["string"], ["integer"])
    return bool(tool.read_only and is_one and takes_one and not is_last_link and tool.source in _sources(job))


def _sources(job: Job) -> set[str]:
    return {tool.source for tool in job.tools if tool.name in job.used}


def _seems_needed(job: Job, tool: Tool, goal: Tool | None) -> bool:
    """The goal is not reached, a result gave only an id, or the tool speaks of what no result has."""
    used = job.used
    if tool.source in _sources(job) and (
        (goal and goal.name not in used) or _gives_only_its_value(job, tool)
    ):
        return True
    covered = [searchable(each) for each in job.tools if each.name in used] + [r.text for _, r in job.found]
    still_open = set(terms(job.request)) - set(terms(" ".join(covered)))
    return not still_open.isdisjoint(terms(searchable(tool)))


def _gives_only_its_value(job: Job, tool: Tool) -> bool:
    added = [value for _, value in fields_in(job.found[-1][1].text) if not mentions(job.request, value)]
    return len(added) == 1 and str(added[0]) in map(str, _keyed_values(job, tool))


def _may_take_a_found_text(job: Job, tool: Tool) -> bool:
    """Such as a file of a listing, or a query over a table that was just described."""
    if identifiers_of(tool) or not (name := first_text(tool)) or (takes_one_name(tool) and _names(job)):
        return False
    was_just_tried = any(call.name == tool.name for call, _ in job.made[job.made.index(job.found[-1]) + 1 :])
    return not was_just_tried and bool(untried(job, tool, name, new_values(job)))


def _names(job: Job) -> list[str]:
    """Those of the latest record that no look-up has taken. Prose has no keys to say what they name."""
    text = job.found[-1][1].text
    text = text if is_one_record(text) else best_match(job.request, job.found[-1:], any_line=True)
    keyed = {value for tool in job.tools for name in required(tool) for value in values_for(job, tool, name)}
    names = [value for _, value in fields_in(text) if str(value).istitle()] or names_in(text)
    new = [name for name in dict.fromkeys(names) if name not in keyed and _is_new(job, name)]
    return new[:_MOST_NAMES]


def _is_new(job: Job, value: object) -> bool:
    given = [leaf for call, _ in job.found for leaf in leaves(call.arguments)]
    return not mentions(f"{job.request} {given}", value)


def _try_names(job: Job, goal: Tool | None, thorough: bool) -> bool:
    tools = [t for t in _unused(job) if takes_one_name(t) and (t.source in _sources(job) or t == goal)]
    # Where fields have keys and none names the tool's parameter, its taking one of them is a long shot.
    is_prose = not fields_in(job.found[-1][1].text)
    likely = [t for t in tools if t.read_only and (is_prose or thorough or _seems_needed(job, t, goal))]
    likely.sort(key=lambda tool: tool != goal)
    guesses = [_call_with(tool, name) for tool in likely for name in _names(job)]
    for call in guesses[:_MOST_GUESSES]:
        if not (job.must_stop or job.was_made(call)) and gives_something(job, job.call(call), guessed=True):
            return True
    unmarked = [tool for tool in tools if not tool.read_only]
    if not (thorough or any(_seems_needed(job, tool, goal) for tool in unmarked)):
        return False
    for name in [name for name in _names(job) if name not in job.followed]:
        job.followed.add(name)
        tool = choose_reader(job, unmarked, f"Look up {name}.")
        if tool and not (job.must_stop or job.was_made(call := _call_with(tool, name))):
            job.rounds += 1
            if gives_something(job, job.call(call), guessed=True):
                return True
    return False


def _call_with(tool: Tool, value: str) -> Call:
    return Call(name=tool.name, arguments={only_parameter(tool): value})
