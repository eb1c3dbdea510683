"""The attempts that a chunk may use at one stage, in order, and how far the stored answers get it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from corral.checkpoint.batches.gates import STRUCTURE
from corral.checkpoint.batches.models import ResolvedModel
from corral.checkpoint.batches.stages import JobStage, StageText, Task
from corral.checkpoint.keys import KeyedCall, body_for_attempt
from corral.checkpoint.replies import OVERFLOW


class Attempt(NamedTuple):
    key: str
    call: KeyedCall


class Choice(NamedTuple):
    """Which attempts at a request count, after a re-roll or a rename. `ChoiceRow` explains the fields."""

    floor: int = 0
    accepted: str = ""
    accepted_attempt: int = 0
    substitute: str = ""
    split: bool = False


@dataclass(frozen=True, slots=True)
class Progress:
    """Where the stored answers end: at one that passes, at one that is missing, or at the last."""

    attempt: Attempt
    result: StageText | None = None
    """Of the answer that passes."""
    verdict: str = ""
    """On the last answer that was judged."""
    calls_left: int = 0
    broke_structure: bool = False
    """Some answer failed for its structure, so smaller parts may do better."""
    is_substitute: bool = False
    """The result is the choice's substitute, and no answer to `attempt`."""


class Attempts:
    """All attempts at one request."""

    def __init__(self, team: str, stage: JobStage, task: Task) -> None:
        self._team, self._stage, self.task = team, stage, task
        self._bodies = [(model, model.body_for(task.messages, task.num_predict)) for model in stage.models]
        self.request = self._attempt(*self._bodies[0], 0).key
        self.choice = Choice()
        self.planned: list[Attempt] = []
        self.accepted: Attempt | None = None

    def follow(self, choice: Choice) -> None:
        self.choice, self.planned = choice, self.starting_at(choice.floor)
        # It is gone if it was the answer of a model that the stage no longer has.
        candidates = self.numbered(choice.accepted_attempt) if choice.accepted else []
        self.accepted = next((each for each in candidates if each.key == choice.accepted), None)

    @property
    def keys(self) -> list[str]:
        return [each.key for each in (*self.planned, self.accepted) if each]

    def _attempt(self, model: ResolvedModel, body: str, number: int) -> Attempt:
        call = KeyedCall(
            self._team, "", number, model.digest, body_for_attempt(body, "", number), model.model
        )
        return Attempt(call.key, call)

    def numbered(self, number: int) -> list[Attempt]:
        """That attempt of each of the stage's models."""
        return [self._attempt(model, body, number) for model, body in self._bodies]

    def starting_at(self, floor: int) -> list[Attempt]:
        """A model that always says the same is asked once, and not at all when that was rejected."""
        (model, body), *escalation = self._bodies
        numbers = range(floor, floor + self._stage.settings.attempts)
        if model.is_greedy:
            numbers = range(0 if floor and escalation else 1)
        attempts = [self._attempt(model, body, number) for number in numbers]
        for larger, body in escalation:
            # Escalating to the stage's own model must not land on one of its attempts.
            own = larger.digest == model.digest
            attempts.append(
                self._attempt(larger, body, 0 if larger.is_greedy else numbers.stop if own else floor)
            )
        return attempts

    def progress(self, answers: Mapping[str, Any]) -> Progress:
        """What was accepted goes first, so that a looser gate changes no text that someone has read."""
        verdict = ""
        if self.choice.split:
            return Progress(
                self.planned[0], verdict=f"{STRUCTURE}: it is done in parts", broke_structure=True
            )
        if self.choice.substitute:
            verdict, result = self._stage.judge(self.choice.substitute, self.task)
            if not verdict:
                return Progress(self.planned[0], result, is_substitute=True)
        if self.accepted and (answer := answers.get(self.accepted.key)):
            verdict, result = self._stage.judge_answer(answer, self.task)
            if not verdict:
                return Progress(self.accepted, result)
        return self._progress_in_order(answers, verdict)

    def _progress_in_order(self, answers: Mapping[str, Any], verdict: str) -> Progress:
        overflowed: set[str] = set()  # no other seed makes it fit
        last, broke_structure = self.planned[0], False
        for index, attempt in enumerate(self.planned):
            if attempt.call.digest in overflowed:
                continue
            if (answer := answers.get(attempt.key)) is None:
                return Progress(attempt, None, verdict, len(self.planned) - index)
            verdict, result = self._stage.judge_answer(answer, self.task)
            if not verdict:
                return Progress(attempt, result)
            last, broke_structure = attempt, broke_structure or verdict.startswith(STRUCTURE)
            if answer.done_reason == OVERFLOW:
                overflowed.add(attempt.call.digest)
        return Progress(last, None, verdict, broke_structure=broke_structure)
