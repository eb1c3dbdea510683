"""Writes the files that follow from the source. With --check, fails if a committed one is stale."""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from corral import __version__
from corral.cli.main import build_command
from corral.common.config import published_schema
from scripts.bench.tables import markdown

ROOT = Path(__file__).parents[1]
NOTICE = "`make generate` writes this page from the source."
CONFIG_PAGE = "docs/reference/configuration.md"
END_OF_PROSE = "<!-- `make generate` writes the rest of this page from the source. -->"
TYPE_NAMES = {"string": "text", "boolean": "true or false", "object": "keys and values"}

Json = dict[str, Any]


def cell(text: str) -> str:
    return " ".join(text.split()).replace("|", "\\|")


def options_of(schema: Json, definitions: Json) -> list[Json]:
    if "$ref" in schema:
        return [definitions[schema["$ref"].rpartition("/")[2]]]
    if "anyOf" not in schema:
        return [schema]
    return [o for each in schema["anyOf"] for o in options_of(each, definitions) if o.get("type") != "null"]


def type_name(schema: Json, definitions: Json) -> str:
    names = []
    for option in options_of(schema, definitions):
        if values := option.get("enum") or [option["const"]] if "const" in option or "enum" in option else []:
            names.append(", ".join(f"`{value}`" for value in values))
        elif option.get("type") == "array":
            names.append(f"list of {type_name(option['items'], definitions)}")
        else:
            names.append(TYPE_NAMES.get(kind := option.get("type", "anything"), kind))
    return ", or ".join(names)


def sections_in(schema: Json, path: str, definitions: Json) -> Iterator[tuple[str, Json]]:
    for option in options_of(schema, definitions):
        if "properties" in option:
            yield path, option
            for key, member in option["properties"].items():
                yield from sections_in(member, f"{path}.{key}".lstrip("."), definitions)
        elif "items" in option:
            yield from sections_in(option["items"], f"{path}[]", definitions)
        else:
            for member in (*option.get("patternProperties", {}).values(), option.get("additionalProperties")):
                if isinstance(member, dict):
                    yield from sections_in(member, f"{path}.NAME", definitions)


def config_reference(schema: Json) -> Iterator[str]:
    yield (ROOT / CONFIG_PAGE).read_text().partition(END_OF_PROSE)[0] + END_OF_PROSE
    for path, section in sections_in(schema, "", schema["$defs"]):
        rows = []
        for key, member in section["properties"].items():
            default = member.get("default")
            shown = (
                "" if default in (None, "", []) or isinstance(default, dict) else f"`{json.dumps(default)}`"
            )
            default_cell = "required" if key in section.get("required", ()) else shown
            kind, meaning = type_name(member, schema["$defs"]), cell(member.get("description", ""))
            rows.append([f"`{key}`", kind, default_cell, meaning])
        yield f"## `{path}`" if path else "## Top level"
        yield markdown(["Key", "Type", "Default", "Meaning"], rows)


def command_reference(command: Any, name: str) -> Iterator[str]:
    subcommands = getattr(command, "commands", {})
    if name == "corral":
        yield f"# Commands\n\n{NOTICE} Every command takes `--config FILE` and `--help`."
    elif not subcommands or command.invoke_without_command:
        parameters = [each for each in command.params if each.name != "config"]
        words, rows = [name], []
        for each in parameters:
            if each.param_type_name == "argument":
                label = (each.metavar or each.name).upper().rstrip(".") + "..." * (each.nargs == -1)
                words.append(label if each.required else f"[{label}]")
            else:
                label = ", ".join(each.opts) + (
                    "" if each.is_flag else f" {each.metavar or each.name.upper()}"
                )
            default = f" Default: {each.default}." if each.default else ""
            if each.help or each.param_type_name == "option":
                rows.append(f"- `{label}`: {cell(each.help or '')}{default}".rstrip(": "))
        yield f"## `{' '.join(words)}`\n\n{cell(command.help)}"
        yield from ["\n".join(rows)] * bool(rows)
    for key, subcommand in sorted(subcommands.items()):
        yield from command_reference(subcommand, f"{name} {key}")


def generated() -> dict[str, str]:
    schema, chart = published_schema(), (ROOT / "helm/corral/Chart.yaml").read_text()
    return {
        "deploy/corral.schema.json": json.dumps(schema, indent=2, ensure_ascii=False) + "\n",
        CONFIG_PAGE: "\n\n".join(config_reference(schema)) + "\n",
        "docs/reference/commands.md": "\n\n".join(command_reference(build_command(), "corral")) + "\n",
        "helm/corral/Chart.yaml": re.sub(r"(?m)^(version|appVersion): .*", rf"\1: {__version__}", chart),
    }


def main() -> None:
    for name, text in generated().items():
        if "--check" not in sys.argv:
            (ROOT / name).write_text(text)
        elif (ROOT / name).read_text() != text:
            sys.exit(f"{name} is stale. Run `make generate` and commit the result.")


if __name__ == "__main__":
    main()
