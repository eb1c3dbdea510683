"""Lists the public names that no proto or OpenAPI holds. With --check, fails if one has gone."""

import importlib
import inspect
import pkgutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from corral import client
from corral.api import rest
from corral.cli.batches.batchfile import BatchFile
from corral.cli.evaluation.suite import Suite
from corral.cli.main import build_command
from corral.common.config import Config
from scripts.references import sections_in

BASELINE = Path(__file__).parents[1] / "contracts/names.txt"


def python_names() -> Iterator[str]:
    for name in client.__all__:
        yield f"corral.client.{name}"
    for name, member in inspect.getmembers(client.Client):
        if name == "__init__" or not name.startswith("_"):
            yield f"Client.{name}"
            parameters = inspect.signature(member).parameters.values() if callable(member) else ()
            for place, each in enumerate(parameters):
                if each.name != "self":
                    position = f"{place}: " if each.kind is each.POSITIONAL_OR_KEYWORD else ""
                    yield f"Client.{name}({position}{each.name})"
    for found in pkgutil.iter_modules(rest.__path__, f"{rest.__name__}."):
        for name, member in inspect.getmembers(importlib.import_module(found.name), inspect.isclass):
            if member.__module__ == found.name:
                yield f"{found.name}.{name}"


def command_names(command: Any, name: str) -> Iterator[str]:
    yield name
    options = (each for each in command.params if each.param_type_name == "option")
    yield from (f"{name} {flag}" for each in options if each.name != "config" for flag in each.opts)
    for key, subcommand in getattr(command, "commands", {}).items():
        yield from command_names(subcommand, f"{name} {key}")


def key_names(kind: str, model: type[BaseModel]) -> Iterator[str]:
    schema = model.model_json_schema()
    for path, section in sections_in(schema, "", schema["$defs"]):
        yield from (f"{kind}: {f'{path}.{key}'.lstrip('.')}" for key in section["properties"])


def names() -> set[str]:
    files = {"config": Config, "batch": BatchFile, "suite": Suite}
    keys = (name for kind, model in files.items() for name in key_names(kind, model))
    return {*python_names(), *command_names(build_command(), "corral"), *keys}


def main() -> None:
    if "--check" not in sys.argv:
        BASELINE.write_text("".join(f"{name}\n" for name in sorted(names())))
    elif gone := set(BASELINE.read_text().splitlines()) - names():
        sys.exit("\n".join(["The last release had these, and programs may use them:", *sorted(gone)]))


if __name__ == "__main__":
    main()
