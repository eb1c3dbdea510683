"""The bodies of /v1/tools and /v1/skills."""

from typing import Any

from corral.api.rest.base import Reply


class Tool(Reply):
    name: str
    description: str
    parameters: dict[str, Any]
    input_schema: dict[str, Any]
    tags: list[str]
    source: str
    read_only: bool
    idempotent: bool
    needs_approval: bool


class ToolList(Reply):
    tools: list[Tool]


class Skill(Reply):
    name: str
    description: str


class SkillList(Reply):
    skills: list[Skill]
