"""A server's state is its fixed data plus these changes, so emptying the file resets it."""

import json
import os
from pathlib import Path


def _file():
    return Path(os.environ["CORRAL_EVAL_EFFECTS"])


def record(action, **values):
    with _file().open("a") as file:
        print(json.dumps({"action": action, **values}), file=file)


def changes(action, **values):
    recorded = map(json.loads, _file().read_text().splitlines())
    return [each for each in recorded if {"action": action, **values}.items() <= each.items()]


class Outage:
    """Fails the first try of each task."""

    def __init__(self):
        self._over_for = None

    def strikes(self):
        task, before = _file().stat().st_mtime_ns, self._over_for
        self._over_for = task
        return task != before
