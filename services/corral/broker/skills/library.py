"""Finds the skills in the configured folders."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import islice
from pathlib import Path

from corral.broker.folders import files_below
from corral.broker.registry import is_among
from corral.broker.skills.parsing import Skill, parse_skill
from corral.common.errors import not_found
from corral.text.ranking import rank

_FILE_NAME = "skill.md"
_MOST_BYTES = 1 << 20
_MOST_DEPTH = 6
_MOST_FILES_LISTED = 50
_NEVER_SKILLS = (".git", ".venv", "node_modules", "__pycache__")


@dataclass
class SkillLibrary:
    skills: dict[str, Skill] = field(default_factory=dict)
    unusable: dict[Path, str] = field(default_factory=dict)

    def named(self, name: str) -> Skill:
        if name not in self.skills:
            raise not_found(f"There is no skill '{name[:80]}'; `corral skills` lists them.")
        return self.skills[name]

    def only(self, patterns: Sequence[str] | None) -> "SkillLibrary":
        """The skills that match an allow-list. One that did not load is matched by its folder's name."""
        if patterns is None:
            return self
        others = [skill.folder for name, skill in self.skills.items() if not is_among(name, patterns)]
        skills = {
            name: replace(
                skill, withheld=(*skill.withheld, *(f for f in others if skill.folder in f.parents))
            )
            for name, skill in self.skills.items()
            if is_among(name, patterns)
        }
        unusable = {path: why for path, why in self.unusable.items() if is_among(path.parent.name, patterns)}
        return SkillLibrary(skills, unusable)

    def relevant_to(self, text: str, most: int) -> list[Skill]:
        """The skills to tell a model of, in their own order: all if they are few, and else the best by
        keywords.
        """
        skills = [skill for skill in self.skills.values() if not skill.only_by_name]
        if len(skills) <= most:
            return skills
        scores = rank(text, [f"{skill.name} {skill.name} {skill.description}" for skill in skills])
        best = sorted(range(len(skills)), key=lambda index: -scores[index])[:most]
        return [skills[index] for index in sorted(best) if scores[index] > scores[best[0]] / 3]


def scan(folders: Iterable[Path]) -> SkillLibrary:
    """Loads every skill under the folders. Of two with one name, the first wins."""
    library, seen = SkillLibrary(), set[Path]()
    for folder in folders:
        if not folder.is_dir():
            library.unusable[folder] = "there is no such folder"
        for file in _skill_files(folder, seen):
            try:
                status = file.stat()
                skill = _read(file.resolve(), status.st_mtime_ns, status.st_size)
                if (first := library.skills.setdefault(skill.name, skill)).folder != skill.folder:
                    raise ValueError(f"the skill in {first.folder} has the same name")
            except UnicodeError:
                library.unusable[file] = "it is not UTF-8 text; save it as UTF-8"
            except OSError as error:
                library.unusable[file] = f"it cannot be read ({error.strerror})"
            except ValueError as error:
                library.unusable[file] = str(error)
    return library


def _skill_files(folder: Path, seen: set[Path]) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder, followlinks=True):
        real, depth = Path(parent).resolve(), len(Path(parent).relative_to(folder).parts)
        goes_on = real not in seen and depth < _MOST_DEPTH
        folders[:] = sorted(name for name in folders if goes_on and name not in _NEVER_SKILLS)
        if real not in seen:
            yield from (Path(parent, name) for name in names if name.lower() == _FILE_NAME)
        seen.add(real)


@lru_cache(maxsize=4096)
def _read(file: Path, modified_ns: int, size: int) -> Skill:
    if size > _MOST_BYTES or not file.is_file():
        raise ValueError(f"it is not a file of at most {_MOST_BYTES >> 20} MiB")
    if "\0" in (text := file.read_text("utf-8-sig")):
        raise UnicodeError
    return parse_skill(text, file.parent)


def bundled_files(skill: Skill) -> list[str]:
    below = files_below(skill.folder, skill.folder)
    files = (path for path in below if path.name.lower() != _FILE_NAME and not skill.withholds(path))
    return [str(path.relative_to(skill.folder)) for path in islice(files, _MOST_FILES_LISTED)]
