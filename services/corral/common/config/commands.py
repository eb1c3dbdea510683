"""The operator's own programs as tools."""

import re
from pathlib import Path
from typing import Any, Self

from pydantic import Field, model_validator

from corral.common.config.policy import ToolPolicy, Variables
from corral.common.json_schema.usability import flaw_in
from corral.common.yaml_files import DocumentPath

PLACEHOLDER = re.compile(r"\{\{\s*([\w-]+)\s*\}\}")


class CommandConfig(ToolPolicy):
    description: str
    """The model reads its first sentence."""
    parameters: dict[str, Any] = {"type": "object", "properties": {}}
    """The JSON Schema of an object."""
    command: str
    """The program. No shell runs it."""
    args: list[str | list[str]] = []
    """May hold `{{ parameter }}`. An item, or an inner list, is left out when its parameter is absent."""
    stdin: str = ""
    """May hold `{{ parameter }}`."""
    env: Variables = {}
    """Its whole environment."""
    cwd: DocumentPath = Field(Path(), validate_default=True)
    """The folder that it runs in."""
    max_output_bytes: int = Field(1 << 20, gt=0)
    """A program that writes more is stopped."""

    @model_validator(mode="before")
    @classmethod
    def _check_quoting(cls, data: Any) -> Any:
        args = data.get("args") if isinstance(data, dict) else None
        if isinstance(args, list) and any(isinstance(item, dict) for item in args):
            raise ValueError('args: put quotes around an item with braces or a colon, as in "{{ name }}"')
        return data

    @model_validator(mode="after")
    def _check_placeholders(self) -> Self:
        if flaw := flaw_in(self.parameters):
            raise ValueError(f"parameters: this is not a JSON Schema ({flaw})")
        if "properties" not in self.parameters and self.parameters.keys() - {"type"}:
            raise ValueError("parameters: put each parameter under `properties`")
        if PLACEHOLDER.search(self.command):
            raise ValueError("command: the program cannot be a placeholder")
        texts = [self.stdin, *(text for group in self.groups for text in group)]
        named = {name for text in texts for name in PLACEHOLDER.findall(text)}
        if unknown := sorted(named - self.parameters.get("properties", {}).keys()):
            raise ValueError(f"the placeholder '{unknown[0]}' is not among the parameters' `properties`")
        return self

    @property
    def groups(self) -> list[list[str]]:
        return [[item] if isinstance(item, str) else item for item in self.args]
