"""The file in which a suite's servers record their changes, one JSON object a line."""

import json
import os
import time
from pathlib import Path
from typing import Any

from corral.cli.evaluation.suite import EFFECTS_VARIABLE
from corral.common.errors import invalid


def clear_effects(file: Path) -> None:
    """Empties the file, and sets its time exactly: a server may detect a new task by that time."""
    file.write_bytes(b"")
    os.utime(file, ns=(time.time_ns(),) * 2)


def read_effects(file: Path) -> list[dict[str, Any]]:
    advice = f"A server wrote a line to {EFFECTS_VARIABLE} that is not a JSON object; correct the server."
    try:
        effects = [json.loads(line) for line in file.read_bytes().splitlines() if line.strip()]
    except ValueError as error:
        raise invalid(advice) from error
    if not all(isinstance(each, dict) for each in effects):
        raise invalid(advice)
    return effects
