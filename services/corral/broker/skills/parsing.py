"""Reads one SKILL.md. Only the keys that corral uses are parsed, so a fault in another costs nothing."""

import re
import textwrap
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import yaml

from corral.broker.skills.allowed_tools import entries_in

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)
_KEY = re.compile(r"""^["']?([\w-]+)["']?[ \t]*:(?!//)""", re.MULTILINE)
_NAME = re.compile(r"[a-z0-9]+(?:-[a-z0-9]+)*")
_LONGEST_NAME, _LONGEST_DESCRIPTION, _MOST_LINES = 64, 1024, 500


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    body: str
    folder: Path
    only_by_name: bool = False
    """The model is never told of the skill; a run must name it."""
    allowed_tools: tuple[str, ...] = ()
    """If not empty, a run that loads the skill may use only these tools."""
    withheld: tuple[Path, ...] = ()
    """The folders of nested skills that the caller may not read."""

    def withholds(self, path: Path) -> bool:
        return any(path.resolve().is_relative_to(folder) for folder in self.withheld)

    @property
    def warnings(self) -> list[str]:
        folder = _folder_name(self.folder)
        checks = {
            f"its name differs from its folder's, '{folder}'": self.name != folder,
            "its name should be lower-case letters, digits and hyphens": not _NAME.fullmatch(self.name),
            f"its name is over {_LONGEST_NAME} characters": len(self.name) > _LONGEST_NAME,
            f"its description is over {_LONGEST_DESCRIPTION} characters": (
                len(self.description) > _LONGEST_DESCRIPTION
            ),
            "it has no instructions": not self.body,
            f"its body is over {_MOST_LINES} lines": self.body.count("\n") >= _MOST_LINES,
        }
        return [warning for warning, holds in checks.items() if holds]


def _folder_name(folder: Path) -> str:
    """Kubernetes keeps a mounted ConfigMap's files in a hidden folder inside it, such as `..2026_01_02`."""
    return folder.parent.name if folder.name.startswith("..") else folder.name


def parse_skill(text: str, folder: Path) -> Skill:
    """Raises ValueError with the reason why it cannot be used."""
    if not (front := _FRONT_MATTER.match(text)):
        raise ValueError("it does not start with front matter between two `---` lines")
    _, *parts = _KEY.split(textwrap.dedent(front[1]))
    keys = [key.lower() for key in parts[::2]]
    if twice := next((key for key in ("name", "description") if keys.count(key) > 1), None):
        raise ValueError(f"it has `{twice}` twice")
    fields = dict(zip(keys, parts[1::2], strict=True))
    if not (description := _scalar(fields.get("description", ""), is_prose=True)):
        raise ValueError("it has no description")
    only_by_name = _scalar(fields.get("disable-model-invocation", "")).lower() in ("true", "yes")
    name = _scalar(fields.get("name", "")) or _folder_name(folder)
    allowed_tools = entries_in(fields.get("allowed-tools", ""))
    return Skill(name, description, text[front.end() :].strip(), folder, only_by_name, allowed_tools)


def _scalar(written: str, *, is_prose: bool = False) -> str:
    """Unquoted prose is taken as it stands: YAML would refuse its colons, and cut it at a `#`."""
    value = re.sub(r"(?m)^#.*", "", written).strip()
    if value.startswith(("'", '"', "|", ">")) or not is_prose:
        with suppress(yaml.YAMLError, RecursionError):
            parsed = yaml.load(f"key: {value}", yaml.BaseLoader)["key"]
            value = parsed if isinstance(parsed, str) else value
    return " ".join(value.split())
