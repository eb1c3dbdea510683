"""Reads one SKILL.md."""

import re
from dataclasses import dataclass
from pathlib import Path

import yaml

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    body: str
    folder: Path


def parse_skill(text: str, folder: Path) -> Skill:
    """Raises ValueError with the reason why it cannot be used."""
    if not (front := _FRONT_MATTER.match(text)):
        raise ValueError("it does not start with front matter between two `---` lines")
    try:
        fields = yaml.load(front[1], yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise ValueError("its front matter is not valid YAML") from error
    if not isinstance(fields, dict) or not fields.get("description"):
        raise ValueError("it has no description")
    name = str(fields.get("name") or folder.name)
    return Skill(name, str(fields["description"]), text[front.end() :].strip(), folder)
