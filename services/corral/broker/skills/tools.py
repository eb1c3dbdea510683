"""The tools through which a model reads skills."""

import asyncio
from collections.abc import Callable

from corral.broker.folders import inside, read_text
from corral.broker.skills.allowed_tools import patterns_for
from corral.broker.skills.library import SkillLibrary, bundled_files
from corral.broker.skills.parsing import Skill
from corral.broker.tools import Arguments, Result, Tool, ToolError, once_unlocked, takes, text

LOAD_SKILL, READ_SKILL_FILE = "load_skill", "read_skill_file"
_MOST_SUGGESTED = 8


async def loaded(skill: Skill) -> Result:
    allows = tuple(patterns_for(skill.allowed_tools)) if skill.allowed_tools else ()
    if not (files := await asyncio.to_thread(bundled_files, skill)):
        return Result(skill.body, allows=allows)
    listing = f"Files of the skill {skill.name}, for {READ_SKILL_FILE}: {', '.join(files)}"
    return Result(f"{skill.body}\n\n{listing}", unlocks=(READ_SKILL_FILE,), allows=allows)


def skill_tools(library: Callable[[], SkillLibrary]) -> list[Tool]:
    """`library` gives the skills of whoever makes the call."""

    def unknown(name: str) -> ToolError:
        close = ", ".join(skill.name for skill in library().relevant_to(name, _MOST_SUGGESTED))
        return ToolError(f"There is no such skill{f'; use one of: {close}' if close else ''}.")

    async def load(arguments: Arguments) -> Result:
        if not (skill := library().skills.get(arguments["name"])) or skill.only_by_name:
            raise unknown(arguments["name"])
        return await loaded(skill)

    async def read(arguments: Arguments) -> Result:
        if not (skill := library().skills.get(arguments["skill"])):
            raise unknown(arguments["skill"])
        if not (path := inside(skill.folder, arguments["path"])) or skill.withholds(path):
            raise ToolError("That file is hidden, or outside the skill's folder.")
        return Result(await asyncio.to_thread(read_text, path, arguments["path"][:200]))

    name = text("The skill's name.")
    return [
        Tool(
            LOAD_SKILL,
            "Load a skill's instructions before doing a task that it describes.",
            takes(name=name),
            load,
            read_only=True,
            keep_results=True,
            useful_for=once_unlocked,
        ),
        Tool(
            READ_SKILL_FILE,
            "Read a file that comes with a skill.",
            takes(skill=name, path=text("As the skill lists it.")),
            read,
            aliases=(LOAD_SKILL,),
            read_only=True,
            useful_for=once_unlocked,
        ),
    ]
