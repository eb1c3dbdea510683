"""Answers that must meet the caller's JSON Schema."""

import json
import re
from typing import Any

from referencing.exceptions import Unresolvable

from corral.common.errors import invalid
from corral.common.json_schema.patterns import PatternError
from corral.common.json_schema.usability import flaw_in
from corral.common.json_schema.validation import TooCostlyError, error_in

_FENCED = re.compile(r"\s*```\w*\n(.*)```\s*", re.DOTALL)


def check_schema(schema: dict[str, Any]) -> None:
    if flaw := flaw_in(schema):
        raise invalid(f"output_schema is not a JSON Schema that corral can use: {flaw}.")


def check_output(text: str, schema: dict[str, Any]) -> tuple[str, str]:
    """The JSON text, or else what to tell the model."""
    fenced = _FENCED.fullmatch(text)
    output = (fenced[1] if fenced else text).strip()
    try:
        value = json.loads(output)
    except (ValueError, RecursionError):
        return "", "Now give that answer as JSON."
    try:
        error = error_in(value, schema)
    except (TooCostlyError, PatternError) as cause:
        raise invalid(f"The answer cannot be checked: {cause}; simplify the schema.") from cause
    except (Unresolvable, RecursionError) as cause:
        raise invalid("output_schema has a $ref that leads nowhere; keep all of it in one schema.") from cause
    return ("", f"That JSON is wrong at {error.json_path}: {error.message[:200]}") if error else (output, "")
