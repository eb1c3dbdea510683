"""Finds the skills in the configured folders."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from corral.broker.skills.parsing import Skill, parse_skill


@dataclass
class Shelf:
    skills: dict[str, Skill] = field(default_factory=dict)
    unusable: dict[Path, str] = field(default_factory=dict)


def scan(folders: Iterable[Path]) -> Shelf:
    shelf = Shelf()
    for folder in folders:
        for file in sorted(folder.rglob("SKILL.md")):
            try:
                skill = parse_skill(file.read_text("utf-8-sig"), file.parent)
                shelf.skills.setdefault(skill.name, skill)
            except (OSError, ValueError) as error:
                shelf.unusable[file] = str(error)
    return shelf
