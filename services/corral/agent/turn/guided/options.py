"""The calls that could be made next. Their arguments are bound to known values, so that none is invented."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from corral.agent.records import Tool
from corral.agent.shortlist import searchable
from corral.agent.turn.guided import wording
from corral.agent.turn.guided.binding import LOOSE, NAMED, SHAPED, Parameter, fit
from corral.agent.turn.guided.progress import Progress
from corral.agent.turn.guided.values import ADDRESS, PATH, Value, phrases_in, records_in, values_in_prose
from corral.common.ranking import terms

_MOST_CHOICES = 12
_GUESS = 0.5
_EVERYWHERE = frozenset(terms("name person number id use"))


@dataclass(frozen=True)
class Option:
    tool: Tool
    """With its parameters bound."""
    fit: float
    relevance: int
    """How many of the request's open topics it speaks of."""
    bound: int
    """How many of its arguments have a value that fits well."""
    acts: bool
    leads: frozenset[Value]
    """The values from results that it would follow."""


class _Bound(NamedTuple):
    fit: float
    choices: list[Any] | None = None
    """None leaves the model free."""
    values: Sequence[Value] = ()


def relevance_of(tool: Tool, progress: Progress) -> int:
    return len(wording.shared(progress.uncovered - _EVERYWHERE, wording.topics(searchable(tool))))


def option_for(tool: Tool, progress: Progress) -> Option | None:
    """None if an argument is not at hand, or the call would bring nothing new."""
    parameters = progress.parameters_of(tool)
    bound = {each.name: _bind(each, tool, progress) for each in parameters}
    kept = [each for each in parameters if each.required or _is_wanted(bound[each.name], parameters)]
    bindings = [bound[each.name] for each in kept]
    keys = [bound[each.name].choices or () for each in kept if each.is_key]
    if not all(each.fit for each in bindings):
        return None
    if len({choice for each in keys for choice in each}) < len(keys):
        return None  # one id cannot stand for two things
    places = [bound[each.name].fit for each in parameters if each.is_a_place]
    if places and not (any(places) or relevance_of(tool, progress) or any(b.fit >= NAMED for b in bindings)):
        return None  # it works on files or pages, and the request is about something else
    values = {value for each in bindings if each.choices for value in each.values}
    leads, acts = values & set(progress.leads), wording.seems_to_act(tool, progress.turn.tools)
    if not (leads or values & set(progress.open_values)):
        was_tried = any(call.name == tool.name for call, _ in progress.turn.done)
        takes_up = any(value in progress.open_values for each in bindings for value in each.values)
        if was_tried or (
            progress.found and not (acts or takes_up or (values and relevance_of(tool, progress)))
        ):
            return None
    if progress.failures_of(tool.name) and not any(
        bound[p.name].values and bound[p.name].choices for p in kept if p.is_decisive
    ):
        return None  # the model would write the same again
    schema = {
        "type": "object",
        "properties": {each.name: _schema(each, bound[each.name]) for each in kept},
        "required": [each.name for each in kept if each.required or bound[each.name].choices],
    }
    fits = [each.fit for each in bindings] or [LOOSE]
    bound_tool = tool.model_copy(update={"parameters": schema}) if progress.turn.uses("grounding") else tool
    return Option(
        bound_tool,
        (min(fits) + max(fits)) / 2,
        relevance_of(tool, progress),
        _values_taken(bindings),
        acts,
        frozenset(leads),
    )


def _values_taken(bindings: Sequence[_Bound]) -> int:
    loose = [each.values for each in bindings if each.fit < SHAPED and not each.choices and each.values]
    return sum(each.fit >= SHAPED for each in bindings) + min(
        len(loose), len({v for each in loose for v in each})
    )


def _bind(parameter: Parameter, tool: Tool, progress: Progress) -> _Bound:
    if "enum" in parameter.schema:
        leads = [lead for lead in progress.leads if lead.keyed and parameter.is_named_by(lead)]
        if choices := parameter.choices_in(progress.request):
            return _Bound(NAMED, choices)
        choices = parameter.choices_in(" ".join(lead.text for lead in leads))
        # A category leads to other things of its kind, so an id or a name is the likelier link.
        return _Bound(SHAPED, choices, leads) if choices and parameter.required else _Bound(_GUESS)
    if parameter.kind not in ("string", "integer", "number"):
        return _Bound(LOOSE)
    if parameter.is_a_place:
        return _bind_place(parameter, tool, progress)
    from_request = _best(parameter, tool, progress, progress.open_values, from_result=False)
    from_result = _best(parameter, tool, progress, _leads_for(tool, progress), from_result=True)
    if from_result.fit > from_request.fit or (from_result.fit == from_request.fit > 0 and parameter.is_key):
        return from_result
    if not (parameter.is_key or parameter.is_numeric):
        if from_result.fit:
            return _Bound(
                from_result.fit,
                [*(from_result.choices or ()), *(from_request.choices or ())],
                [*from_result.values, *from_request.values],
            )
        return _bind_text(parameter, tool, progress, from_request)
    if from_request.fit:
        return from_request
    earlier = _best(parameter, tool, progress, [*progress.asked_for, *progress.remembered], from_result=False)
    return earlier._replace(fit=min(earlier.fit, SHAPED))


def _bind_place(parameter: Parameter, tool: Tool, progress: Progress) -> _Bound:
    form = ADDRESS if parameter.is_an_address else PATH
    tried = [call.arguments.get(parameter.name) for call, _ in progress.turn.done if call.name == tool.name]
    found = [value for _, result in progress.found for record in records_in(result.text) for value in record]
    for fits, values in (
        (NAMED, progress.open_values),
        (SHAPED, found if tool.read_only else []),  # a file is never changed just because it was listed
        (SHAPED, [*progress.asked_for, *progress.remembered]),
        (LOOSE, values_in_prose(progress.turn.system)),
    ):
        if places := [v for v in values if form.fullmatch(v.text) and v.text not in tried][:_MOST_CHOICES]:
            return _Bound(fits, [value.text for value in places], places)
    if tool.read_only and relevance_of(tool, progress) and not (tried or parameter.is_an_address):
        return _Bound(_GUESS, [".", *phrases_in(progress.request)])  # "the drafts folder"
    return _Bound(0)


def _bind_text(parameter: Parameter, tool: Tool, progress: Progress, named: _Bound) -> _Bound:
    was_tried = any(call.name == tool.name for call, _ in progress.turn.done)
    has_only_ids = not named.fit and any(re.search(r"\d", value.text) for value in progress.open_values)
    fit = (
        max(named.fit, LOOSE)
        + _GUESS * (named.fit == LOOSE and named.values[0].shape == "name")
        - _GUESS * has_only_ids
    )
    if parameter.is_composed or (progress.remembered and not named.fit):
        return _Bound(fit, None, named.values)
    if named.fit and (was_tried or named.fit == NAMED or parameter.takes_a_name):
        return named._replace(fit=fit)
    own_words = wording.topics(f"{tool.name} {parameter.name}")
    amounts = [each.name for each in progress.parameters_of(tool) if each.is_numeric and each.required]
    numbers = [value.text for value in progress.asked_for if value.shape == "number"]
    if len(numbers) <= len(amounts):  # none is left over for a text
        own_words |= wording.topics(" ".join(amounts + numbers))
    phrases = [each for each in phrases_in(progress.request) if not wording.topics(each) <= own_words]
    return _Bound(fit, None if was_tried else [*(named.choices or ()), *phrases] or None, named.values)


def _leads_for(tool: Tool, progress: Progress) -> list[Value]:
    """A tool is used again only for what the request asks about, such as an employee's manager."""
    if not any(call.name == tool.name for call, _ in progress.found):
        return progress.leads
    asked = wording.topics(progress.request) - wording.topics(tool.name)
    return [lead for lead in progress.leads if lead.keyed and lead.shape == "code" and lead.label & asked]


def _best(
    parameter: Parameter, tool: Tool, progress: Progress, values: Sequence[Value], *, from_result: bool
) -> _Bound:
    failed = {str(call.arguments.get(parameter.name)).casefold() for call in progress.failures_of(tool.name)}
    fits: dict[Value, int] = {}
    for value in values:
        if parameter.is_decisive and value.text.casefold() in failed:
            continue
        fits[value] = fit(parameter, value, from_result=from_result)
        if (
            0 < fits[value] < NAMED
            and (from_result or value.shape == "number")
            and progress.is_claimed(value)
        ):
            fits[value] = 0
    best = max(fits.values(), default=0)
    chosen = [value for value, each in fits.items() if best and each == best][:_MOST_CHOICES]
    return _Bound(best, [parameter.typed(value) for value in chosen], chosen)


def _is_wanted(bound: _Bound, parameters: Sequence[Parameter]) -> bool:
    """A small model fills in every optional parameter that it sees, mostly with rubbish."""
    is_only_way_in = (
        not any(each.required for each in parameters) and not bound.choices and bound.fit >= LOOSE
    )
    return bound.fit >= NAMED or is_only_way_in


def _schema(parameter: Parameter, bound: _Bound) -> dict[str, Any]:
    return parameter.schema | ({"enum": list(dict.fromkeys(bound.choices))} if bound.choices else {})
