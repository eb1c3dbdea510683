"""Finds which of many tools knows a request's id or name, by trying it on each. No model is asked."""

from collections.abc import Sequence

from corral.agent.records import Call, Tool
from corral.agent.turn.guided.binding import SHAPED
from corral.agent.turn.guided.options import Option
from corral.agent.turn.guided.progress import Progress
from corral.agent.turn.guided.values import mentions


def next_probe(options: Sequence[Option], progress: Progress) -> tuple[Tool, Call] | None:
    """The first untried look-up that takes one id or name of the request, or nothing and may list it."""
    named = _names_in(progress)
    for option in (each for each in options if each.tool.read_only):
        tool, parameters = option.tool, option.tool.parameters.get("properties", {})
        if progress.failures_of(tool.name):
            continue
        if named and not parameters:
            return tool, Call(name=tool.name, arguments={})
        if len(parameters) == 1:
            ((name, schema),) = parameters.items()
            values = [each for each in schema.get("enum", ()) if str(each) in named]
            if values and (option.fit >= SHAPED or not str(values[0]).isdigit()):  # "15" is no city
                return tool, Call(name=tool.name, arguments={name: values[0]})
    return None


def _names_in(progress: Progress) -> set[str]:
    """A name in lower case is known only by the model's having taken it for one."""
    given = (value for call, _ in progress.failed for value in call.arguments.values())
    taken = {str(value) for value in given if mentions(progress.request, value)}
    return taken | {value.text for value in progress.open_values if value.shape != "date" and not value.spelt}
