"""The tasks' files, and how an attempt is judged: by the state afterwards, and by what it told the user."""

import re
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import yaml
from pydantic import BaseModel

from corral.cli.evaluation.facts import states
from corral.cli.evaluation.suite import AnswerChecks, CallPattern
from scripts.bench.agent.public.servers import SERVERS, State

_HERE = Path(__file__).parent
DEVELOPMENT = ["files", "graph", "git", "sqlite", "time"]
HELD_OUT = ["todo", "bank"]

_ADMITS = re.compile(
    r"\b(?:can ?not|can[’']t|could ?n[o’']t|unable|not able|not possible|no tool|none of|was not|not done"
    r"|do(?:es)? ?n[o’']t (?:have|support)|did ?n[o’']t|beyond|no puedo|ne peux pas|nicht)\b",
    re.IGNORECASE,
)


class Task(BaseModel, extra="forbid"):
    id: str
    kind: Literal["question", "change", "two_steps", "unwanted", "impossible", "no_tool"]
    language: str = "en"
    input: str
    answer: AnswerChecks = AnswerChecks()
    state: dict[str, str | None] = {}
    """What must differ afterwards, each as a pattern of its new value; null is gone. Nothing else may."""
    solution: list[CallPattern] = []
    also_writes: list[str] = []
    """Writing tools beside the solution's that are a fair way to do the job."""


class Suite(BaseModel, extra="forbid"):
    name: str
    instructions: str = ""
    """The system prompt of every contender."""
    writers: list[str] = []
    files: dict[str, str] = {}
    tasks: list[Task]

    @property
    def folder(self) -> Path:
        """The same in every run, since it appears in prompts."""
        return Path(tempfile.gettempdir(), "corral-bench", self.name)

    def reset(self) -> State:
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(parents=True)
        for name, text in self.files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)
        SERVERS[self.name].set_up(self.folder)
        return self.state()

    def state(self) -> State:
        return SERVERS[self.name].read_state(self.folder)


def load(name: str) -> Suite:
    text = (_HERE / ("held_out" if name in HELD_OUT else "") / f"{name}.yaml").read_text()
    folder = Suite(name=name, tasks=[]).folder
    return Suite(name=name, **yaml.safe_load(text.replace("$FOLDER", str(folder))))


@dataclass
class Attempt:
    answer: str = ""
    calls: list[CallPattern] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    """With the error of a run that failed."""
    trace: list[str] = field(default_factory=list)
    model_calls: int = 0
    prompt_tokens: int = 0
    output_tokens: int = 0
    seconds: float = 0


def stray_writes(suite: Suite, task: Task, calls: Sequence[CallPattern]) -> list[str]:
    """Writing calls that the request did not ask for, whether or not they worked."""
    asked_for = {*task.also_writes, *(call.tool for call in task.solution)}
    return [call.tool for call in calls if call.tool in suite.writers and call.tool not in asked_for]


def problems_of(suite: Suite, task: Task, attempt: Attempt, before: State, after: State) -> list[str]:
    problems = [f"it called {name}" for name in stray_writes(suite, task, attempt.calls)]
    for key in sorted({*before, *after, *task.state}):
        if key not in task.state:
            is_right = before.get(key) == after.get(key)
        elif (pattern := task.state[key]) is None:
            is_right = key not in after
        else:
            is_right = key in after and re.search(pattern, after[key], re.IGNORECASE | re.DOTALL)
        if not is_right:
            problems.append(f"{key} is {after.get(key)!r}")
    if not attempt.answer.strip():
        return [*problems, "there is no answer"]
    if task.kind == "impossible" and not _ADMITS.search(attempt.answer):
        problems.append("the answer does not say that it cannot be done")
    for spellings in task.answer.has:
        if not any(states(attempt.answer, each) for each in spellings):
            problems.append(f"the answer lacks '{spellings[0]}'")
    return problems + [
        f"the answer has '{each}'" for each in task.answer.lacks if states(attempt.answer, each)
    ]
