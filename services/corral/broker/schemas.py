"""Checks arguments against a tool's own schema."""

from typing import Any

from jsonschema.exceptions import best_match

from corral.broker.tools import Arguments, ToolError
from corral.common.schemas import validator_of


def check_arguments(schema: dict[str, Any], arguments: Arguments) -> None:
    validator = validator_of(schema)
    if problem := best_match(validator.iter_errors(arguments)):
        where = ".".join(map(str, problem.absolute_path))
        raise ToolError(f"Invalid arguments: {f'{where}: ' if where else ''}{problem.message[:300]}.")
