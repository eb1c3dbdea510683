"""Decides a guided task's next step: a small question, a choice among few calls, or the answer."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from corral.agent.records import Call, Result, Tool
from corral.agent.shortlist import searchable
from corral.agent.turn.guided import prompts, wording
from corral.agent.turn.guided.binding import LOOSE, NAMED, SHAPED, Parameter, parameters_of
from corral.agent.turn.guided.options import Option, option_for
from corral.agent.turn.guided.progress import Progress
from corral.agent.turn.guided.searching import next_probe
from corral.agent.turn.guided.values import Value, mentions
from corral.agent.turn.state import Ask, Pair, Turn

_SURE = 0.4
_PROMISE_WEIGHT = 5
_SKILL_TOPICS = 2
_MOST_FAILURES = 5
_MOST_PROBES = 30
_MOST_FAILED_GUESSES = 3
_MOST_OFFERED = 3
_LONGEST_ADVICE = 2
_CLOSE_ENOUGH = 0.5


def lead(turn: Turn) -> Ask | None:
    """None when nothing is left but to answer."""
    progress = Progress(turn)
    if _must_stop(progress):
        return None
    if probe := _probe(progress):
        return probe
    if not (turn.done or turn.has_skill) and (skills := _skill_loader(turn)):
        return prompts.for_call(turn, [], [skills], may_answer=False)
    if tool := _second_try(progress):
        return prompts.for_call(
            turn, [*known(progress), turn.done[-1]], [tool], may_answer=not tool.read_only
        )
    if not (options := _worthwhile(progress)):
        return None
    is_start = not (progress.found or progress.failed)
    if is_start and (turn.done or turn.has_skill):  # a skill is loaded, and says what to do
        tools = [o.tool for o in options if o.relevance or o.fit >= SHAPED or _skill_names(o.tool, turn)]
        return prompts.for_call(turn, known(progress), tools, may_answer=True) if tools else None
    if is_start and turn.uses("gate") and _may_need_no_tool(progress, options):
        if wording.is_conversation(progress.request) and not any(option.relevance for option in options):
            return None
        if not turn.asides:
            return prompts.for_gate(turn)
        if turn.asides[-1].confidence >= _SURE and not wording.is_evasive(turn.asides[-1].raw):
            return None
    tools = [option.tool for option in options]
    # Only a call that is known to change nothing may be the model's only way on.
    must_call = all(tool.read_only for tool in tools) and bool(
        turn.done or turn.asides or options[0].fit >= SHAPED
    )
    return prompts.for_call(turn, known(progress), tools, may_answer=not must_call)


def _must_stop(progress: Progress) -> bool:
    done, failed = progress.turn.done, progress.failed
    return (
        any(result.refused or result.outcome_unknown for _, result in done)
        or sum(call.id not in progress.turn.probes for call, _ in failed) >= _MOST_FAILURES
        or len(failed) >= _MOST_PROBES + _MOST_FAILURES
        or (bool(progress.found) and all(pair in failed for pair in done[-_MOST_FAILED_GUESSES:]))
    )


def _probe(progress: Progress) -> Ask | None:
    if not progress.is_searching or len(progress.failed) >= _MOST_PROBES or _second_try(progress):
        return None
    if not (probe := next_probe([option for option, _ in _worths(progress)], progress)):
        return None
    return replace(prompts.for_call(progress.turn, [], [probe[0]], may_answer=False), foregone=probe[1])


def known(progress: Progress, *, to_answer: bool = False) -> list[Pair]:
    """The calls that the model sees. One that failed and was got round stays only in the record."""
    turn = progress.turn
    shown = [pair for exchange in turn.exchanges for pair in exchange.pairs]
    if not turn.uses("take_back"):
        return shown
    failed = {call.id: (call, result) for call, result in progress.failed}
    acts = {tool.name for tool in turn.tools if wording.seems_to_act(tool, turn.tools)}
    acted = has_acted(progress)

    def matters(pair: Pair) -> bool:
        call, result = pair
        if call.id not in failed or result.refused or result.outcome_unknown:
            return True
        if progress.advice_in(failed[call.id]) and any(call.name == c.name for c, _ in progress.found):
            return True
        unanswered = not progress.found and call == progress.failed[0][0]
        return to_answer and (unanswered or (call.name in acts and not acted))

    return list(filter(matters, shown))


def has_acted(progress: Progress) -> bool:
    used = {call.name for call, _ in progress.found}
    return any(
        tool.name in used and wording.seems_to_act(tool, progress.turn.tools) for tool in progress.turn.tools
    )


def _skill_loader(turn: Turn) -> Tool | None:
    """The tool that loads skills, bound to the skill that suits the request best."""
    loader = next((tool for tool in turn.offered if tool.keep_results and parameters_of(tool)), None)
    wanted = wording.topics(turn.task.text)
    overlaps = {
        name: len(wording.shared(wanted, wording.topics(f"{name} {text}"))) for name, text in turn.skills
    }
    if loader is None or (best := max(overlaps.values(), default=0)) < _SKILL_TOPICS:
        return None
    names = [name for name, overlap in overlaps.items() if overlap == best]
    return _bound(loader, {parameters_of(loader)[0].name: {"enum": names}})


def _skill_names(tool: Tool, turn: Turn) -> bool:
    return any(mentions(text, tool.name) for text in (turn.system, *(result.text for _, result in turn.done)))


def _bound(tool: Tool, arguments: Mapping[str, object]) -> Tool:
    schema = {"type": "object", "properties": arguments, "required": list(arguments)}
    return tool.model_copy(update={"parameters": schema})


def _second_try(progress: Progress) -> Tool | None:
    """The tool that has just failed, if its failure says how to succeed."""
    turn = progress.turn
    if not progress.failed or progress.failed[-1] != turn.done[-1]:
        return None
    call, result = turn.done[-1]
    tool = next((tool for tool in turn.tools if tool.name == call.name), None)
    if tool is None or len(progress.failures_of(tool.name)) > 1 or wording.seems_to_act(tool, turn.tools):
        return None
    arguments: dict[str, object] = {name: {"enum": [value]} for name, value in call.arguments.items()}
    if not wording.may_pass(result):
        advice, blamed = progress.advice_in(turn.done[-1]), _blamed(call, result, parameters_of(tool))
        if progress.is_searching and len(advice) > _LONGEST_ADVICE and not _bears_on(advice, progress):
            return None  # the wrong tool has listed what it does know
        for parameter in blamed:
            values = [parameter.typed(value) for value in advice if parameter.can_hold(value)]
            arguments[parameter.name] = {"enum": values} if len(blamed) == 1 else parameter.schema
            if not values:
                return None
        if not blamed:
            return None
    return _bound(tool, arguments)


def _bears_on(advice: Sequence[Value], progress: Progress) -> bool:
    call, result = progress.turn.done[-1]
    listing = result.text[max(result.text.find(advice[0].text), 0) :]
    return bool(wording.shared(wording.topics(progress.request), wording.topics(f"{call.name} {listing}")))


def _blamed(call: Call, result: Result, parameters: Sequence[Parameter]) -> list[Parameter]:
    suspects = [each for each in parameters if each.name in call.arguments and each.is_decisive]
    return [each for each in suspects if mentions(result.text, call.arguments[each.name])] or suspects


def _worthwhile(progress: Progress) -> list[Option]:
    worths = _worths(progress)
    return [option for option, worth in worths if worth >= worths[0][1] - _CLOSE_ENOUGH][:_MOST_OFFERED]


def _worths(progress: Progress) -> list[tuple[Option, float]]:
    """The best first."""
    intent = _intent(progress)
    options = [option for tool in progress.likely if (option := option_for(tool, progress))]
    options = [option for option in options if not option.acts or _is_called_for(option, intent, progress)]
    if has_acted(progress):
        options = [option for option in options if option.acts and option.relevance and progress.open_values]
    elif progress.found:
        options = [option for option in options if option.acts or _leads_on(option, progress)]

    def worth(option: Option) -> float:
        is_ordered = option.acts and intent == "orders"
        failures = len(progress.failures_of(option.tool.name)) * (not option.leads)
        relevance = -failures + min(option.relevance, 3) * (2.5 if option.leads else 1)
        return (
            option.fit
            + relevance
            + _PROMISE_WEIGHT * progress.promise[option.tool.name]
            + 0.75 * max(option.bound - 1, 0)
            + 2 * is_ordered
            + 3 * (option.tool.called_for and not progress.failures_of(option.tool.name))
        )

    return sorted(((option, worth(option)) for option in options), key=lambda pair: -pair[1])


def _intent(progress: Progress) -> wording.Intent:
    actions = [tool for tool in progress.likely if wording.seems_to_act(tool, progress.turn.tools)]
    return wording.intent_of(progress.request, actions) if actions else "asks"


def _is_called_for(action: Option, intent: wording.Intent, progress: Progress) -> bool:
    tool, request = action.tool, progress.request
    if intent == "asks" or wording.seems_to_remove(tool) > wording.speaks_of_removing(request):
        return False
    if progress.failures_of(tool.name) and not _corrects_a_value(action, progress):
        return False
    if wording.shared(wording.topics(request), wording.topics(tool.name.split("_")[0])):
        return True  # the user has used its very verb
    others = [
        each
        for each in progress.likely
        if each.name != tool.name and wording.seems_to_act(each, progress.turn.tools)
    ]
    failed = [each for each in progress.at_hand if each.name != tool.name and progress.failures_of(each.name)]
    if any(wording.seems_to_act(each, progress.turn.tools) for each in failed):
        return False  # actions are not tried in turn until one goes through
    speaks_of_it = wording.shared(wording.topics(request), wording.topics(searchable(tool)))
    return (
        bool(speaks_of_it)
        or not others
        or progress.promise[tool.name] > max(progress.promise[each.name] for each in others)
        or (action.fit == NAMED)
    )


def _corrects_a_value(action: Option, progress: Progress) -> bool:
    """An action that failed gets one more try, and never on something that a mere listing named."""
    looked_up = " ".join(result.text for call, result in progress.found if call.arguments)
    return len(progress.failures_of(action.tool.name)) == 1 and all(
        mentions(looked_up, lead.text) for lead in action.leads
    )


def _leads_on(option: Option, progress: Progress) -> bool:
    if not progress.turn.uses("chaining"):
        return False
    if not option.leads:
        return option.fit >= NAMED or bool(option.relevance and option.fit >= SHAPED) or option.relevance > 1
    if not progress.uncovered:  # though "the driver" is covered by a `driver_id`, that is seldom the answer
        about = wording.shared(wording.topics(progress.request), wording.topics(option.tool.name))
        return bool(about) and option.fit == NAMED
    is_guess = option.fit < SHAPED and all(value.keyed for value in option.leads)
    is_asked_about = any(value.label & wording.topics(progress.request) for value in option.leads)
    takes_any_name = set(option.tool.parameters.get("properties", ())) <= {"name", "query", "title"}
    return (
        not is_guess or (takes_any_name and is_asked_about) or bool(option.relevance and option.fit >= LOOSE)
    )


def _may_need_no_tool(progress: Progress, options: Sequence[Option]) -> bool:
    is_keyed = _intent(progress) == "orders" or any(
        v.shape == "code" and not v.text.isalpha() for v in progress.asked_for
    )
    return not is_keyed and not any(
        option.tool.called_for or (option.fit >= NAMED and option.relevance) for option in options
    )
