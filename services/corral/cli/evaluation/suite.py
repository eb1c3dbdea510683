"""The suite file."""

import os
import sys
from collections import Counter
from collections.abc import Sequence
from datetime import date
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, model_validator

from corral.api.agents import AgentName, AgentSettings, problem_below
from corral.api.sections import Section
from corral.cli.evaluation.facts import words
from corral.common.config.agent import RouterConfig
from corral.common.config.mcp import McpServerConfig
from corral.common.config.policy import ToolRule
from corral.common.config.variables import Variables
from corral.common.errors import invalid
from corral.common.yaml_files import read_document, validate_document

EFFECTS_VARIABLE = "CORRAL_EVAL_EFFECTS"


def _as_text(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("YAML reads a bare yes, no, on, off, true or false as a switch; put it in quotes")
    return value.isoformat() if isinstance(value, date) else value


def _has_words(text: str) -> str:
    if not words(text):
        raise ValueError(f"'{text}' has no letter or digit to look for; write a word or a number")
    return text


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1), BeforeValidator(_as_text)]
Phrase = Annotated[str, BeforeValidator(_as_text), AfterValidator(_has_words)]
Spellings = Annotated[list[Phrase], Field(min_length=1), BeforeValidator(_as_list)]


class AnswerChecks(Section):
    has: Annotated[list[Spellings], BeforeValidator(_as_list)] = []
    """Facts that must all be stated. A list in the list holds the spellings of one fact."""
    lacks: Annotated[list[Phrase], BeforeValidator(_as_list)] = []
    """Wrong values. Those under `has` are passed over, so that tasks can share one list of candidates."""


class CallPattern(Section):
    tool: Name
    arguments: dict[str, Any] = {}


class ExpectedCall(CallPattern):
    times: int | None = Field(None, ge=0)
    """Absent is at least once."""


class CallChecks(Section):
    max: int | None = Field(None, ge=0)
    include: list[ExpectedCall] = []


class Task(Section):
    id: Name
    kind: Name = "task"
    """Any word. Success is reported for each kind."""
    input: Name
    answer: AnswerChecks = AnswerChecks()
    calls: CallChecks = CallChecks()
    effects: list[dict[str, Any]] = []
    """Every change that the suite's servers must record, each once. Any other change fails the task."""
    category: Name | None = None
    """Where the router should send the input. Such a task is only routed, not run."""
    solution: list[CallPattern] = []
    """Calls that solve the task. They are shown beside a failure, and a run need not make the same."""

    @model_validator(mode="after")
    def _check_checks(self) -> Self:
        judges_a_run = self.answer != AnswerChecks() or self.calls != CallChecks() or bool(self.effects)
        if self.category and judges_a_run:
            raise ValueError(f"'{self.id}' has a `category`, so it is not run; move its other checks")
        if not self.category and not judges_a_run:
            raise ValueError(f"'{self.id}' checks nothing; add `answer`, `calls`, `effects` or `category`")
        return self


class Suite(Section):
    name: Name | None = None
    mcp_servers: dict[str, McpServerConfig] = Field({}, alias="mcpServers")
    """Replaces the config's servers, tool rules and skills."""
    tools: dict[str, ToolRule] = {}
    router: RouterConfig | None = None
    """Replaces the config's."""
    agents: dict[AgentName, AgentSettings] = {}
    """Replaces the config's."""
    agent: Name | None = None
    """The one that gets the tasks, unless `--agent` names others."""
    values: dict[str, Any] = {}
    """Not read: a place for the YAML anchors that tasks share."""
    tasks: list[Task] = Field(min_length=1)

    @model_validator(mode="after")
    def _check_tasks(self) -> Self:
        below = {name: agent.agents or [] for name, agent in self.agents.items()}
        if problem := next(filter(None, (problem_below(name, below.get) for name in below)), ""):
            raise ValueError(f"agents: {problem}")
        for name, count in Counter(task.id for task in self.tasks).items():
            if count > 1:
                raise ValueError(f"{count} tasks have the id '{name}'; give each its own")
        for task in self.tasks:
            if task.effects and not self.mcp_servers:
                raise ValueError(f"'{task.id}' has `effects`, which only the suite's own `mcpServers` record")
            if task.category and self.router and task.category not in self.router.categories:
                raise ValueError(f"'{task.id}': '{task.category}' is not among `router.categories`; add it")
        return self

    def servers(self, effects_file: Path) -> dict[str, McpServerConfig]:
        """The suite's MCP servers, each with the file for its changes in its environment."""
        return {
            name: server.model_copy(update={"env": server.env | {EFFECTS_VARIABLE: str(effects_file)}})
            for name, server in self.mcp_servers.items()
        }


def load_suite(path: Path) -> Suite:
    data = read_document(path)
    if isinstance(data, dict) and "mcpServers" in data:  # `${...}` in a task's input stays text
        variables = {"PYTHON": sys.executable, **os.environ, "SUITE_DIR": str(path.absolute().parent)}
        data["mcpServers"] = Variables(path, variables).expand(data["mcpServers"])
    suite = validate_document(Suite, data, path)
    return suite.model_copy(update={"name": suite.name or path.stem})


def select(tasks: Sequence[Task], patterns: Sequence[str]) -> list[Task]:
    """The tasks whose id or kind matches a pattern such as `refund-*`. With no pattern, all."""

    def matches(task: Task, pattern: str) -> bool:
        return any(name == pattern or fnmatchcase(name, pattern) for name in (task.id, task.kind))

    for pattern in patterns:
        if not any(matches(task, pattern) for task in tasks):
            raise invalid(f"No task has the id or kind '{pattern}'; name one such as '{tasks[0].id}'.")
    return [task for task in tasks if not patterns or any(matches(task, each) for each in patterns)]
