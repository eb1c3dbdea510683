"""Checks arguments against a tool's own schema."""

from typing import Any

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for
from referencing import Registry

from corral.broker.tools import Arguments, ToolError


def check_arguments(schema: dict[str, Any], arguments: Arguments) -> None:
    # An empty registry, or a `$ref` to a URL would be downloaded.
    validator = validator_for(schema, Draft202012Validator)(schema, registry=Registry())
    if problem := best_match(validator.iter_errors(arguments)):
        where = ".".join(map(str, problem.absolute_path))
        raise ToolError(f"Invalid arguments: {f'{where}: ' if where else ''}{problem.message[:300]}.")
