"""Fills a command's placeholders so that a value stays one argument, and never becomes an option."""

from collections.abc import Iterator
from typing import Any

from corral.broker.tools import Arguments, ToolError
from corral.common.config.commands import PLACEHOLDER, CommandConfig
from corral.common.jsontext import to_json


def argument_list(config: CommandConfig, given: Arguments) -> list[str]:
    values, filled, options_ended = _with_defaults(config, given), [], False
    for group in config.groups:
        if any(name not in values for template in group for name in PLACEHOLDER.findall(template)):
            continue
        for template in group:
            for argument in _expanded(template, values):
                if "\0" in argument:
                    raise ToolError("A value may not hold a NUL character.")
                if argument.startswith("-") and not (options_ended or _dash_is_configured(config, template)):
                    raise ToolError(f"'{argument[:80]}' starts with a dash, and would be read as an option.")
                filled.append(argument)
            options_ended |= template == "--"
    return filled


def standard_input(config: CommandConfig, given: Arguments) -> str:
    return _filled(config.stdin, _with_defaults(config, given))


def _with_defaults(config: CommandConfig, given: Arguments) -> Arguments:
    properties = config.parameters.get("properties", {})
    defaults = {name: each.get("default") for name, each in properties.items() if isinstance(each, dict)}
    return {name: value for name, value in (defaults | given).items() if value is not None}


def _dash_is_configured(config: CommandConfig, template: str) -> bool:
    """Whether an argument's leading dash comes from the config, in the template or in an `enum`."""
    if whole := PLACEHOLDER.fullmatch(template):
        schema = config.parameters["properties"][whole[1]]
        return isinstance(schema, dict) and "enum" in schema
    return template.startswith("-")


def _expanded(template: str, values: Arguments) -> Iterator[str]:
    whole = PLACEHOLDER.fullmatch(template)
    if whole and isinstance(items := values[whole[1]], list):
        yield from map(_as_text, items)
    else:
        yield _filled(template, values)


def _filled(template: str, values: Arguments) -> str:
    return PLACEHOLDER.sub(lambda match: _as_text(values.get(match[1], "")), template)


def _as_text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():  # JSON Schema takes 3.0 for an integer
        value = int(value)
    return value if isinstance(value, str) else to_json(value)
