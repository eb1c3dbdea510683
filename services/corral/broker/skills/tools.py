"""The tools through which a model reads skills."""

from corral.broker.skills.library import Shelf
from corral.broker.tools import Arguments, Result, Tool, ToolError, once_unlocked, takes, text

LOAD_SKILL = "load_skill"


def skill_tools(shelf: Shelf) -> list[Tool]:
    async def load(arguments: Arguments) -> Result:
        if not (skill := shelf.skills.get(arguments["name"])):
            raise ToolError(f"There is no such skill; use one of: {', '.join(shelf.skills)}.")
        return Result(skill.body)

    if not shelf.skills:
        return []
    return [
        Tool(
            LOAD_SKILL,
            "Load a skill's instructions before doing a task that it describes.",
            takes(name=text("The skill's name.")),
            load,
            read_only=True,
            keep_results=True,
            useful_for=once_unlocked,
        )
    ]
