"""Finds which of many tools knows a request's id or name, by trying it on each. No model is asked."""

from collections.abc import Sequence

from corral.agent.records import Call, Tool
from corral.agent.turn.guided.options import Option
from corral.agent.turn.guided.progress import Progress


def next_probe(options: Sequence[Option], progress: Progress) -> tuple[Tool, Call] | None:
    """The first untried look-up that takes nothing but one id or name of the request."""
    named = {value.text for value in progress.open_values if value.shape != "date" and not value.spelt}
    for tool in (option.tool for option in options if option.tool.read_only):
        parameters = tool.parameters.get("properties", {})
        if len(parameters) == 1 and not progress.failures_of(tool.name):
            ((name, schema),) = parameters.items()
            if values := [each for each in schema.get("enum", ()) if str(each) in named]:
                return tool, Call(name=tool.name, arguments={name: values[0]})
    return None
