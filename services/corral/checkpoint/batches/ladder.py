"""The attempts that a chunk may use, in order, and how far the stored answers get it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from corral.checkpoint.batches.job import JobStage, Task
from corral.checkpoint.batches.wires import Wire
from corral.checkpoint.keys import Call, body_for_attempt
from corral.checkpoint.replies import OVERFLOW


class Rung(NamedTuple):
    key: str
    call: Call


class Choice(NamedTuple):
    floor: int = 0
    accepted: str = ""
    accepted_attempt: int = 0


class Ladder:
    def __init__(self, team: str, stage: JobStage, task: Task) -> None:
        self._team, self._stage = team, stage
        self._bodies = [(wire, wire.body_for(task.messages, task.num_predict)) for wire in stage.wires]
        self.request = self._rung(*self._bodies[0], 0).key

    def _rung(self, wire: Wire, body: str, attempt: int) -> Rung:
        call = Call(self._team, "", attempt, wire.digest, body_for_attempt(body, "", attempt), wire.model)
        return Rung(call.key, call)

    def at(self, attempt: int) -> list[Rung]:
        """That attempt of each of the stage's models."""
        return [self._rung(wire, body, attempt) for wire, body in self._bodies]

    def rungs(self, floor: int) -> list[Rung]:
        """A model that always says the same is asked once, and not at all when that was rejected."""
        (wire, body), *escalation = self._bodies
        attempts = range(floor, floor + self._stage.settings.attempts)
        if wire.is_greedy:
            attempts = range(0 if floor and escalation else 1)
        rungs = [self._rung(wire, body, attempt) for attempt in attempts]
        for wire, body in escalation:
            # Escalating to the stage's own model must not land on one of its attempts.
            own = wire.digest == self._bodies[0][0].digest
            rungs.append(self._rung(wire, body, 0 if wire.is_greedy else attempts.stop if own else floor))
        return rungs

    def accepted(self, choice: Choice) -> Rung | None:
        """Nothing if it was the answer of a model that the stage no longer has."""
        candidates = self.at(choice.accepted_attempt) if choice.accepted else []
        return next((rung for rung in candidates if rung.key == choice.accepted), None)


@dataclass(frozen=True, slots=True)
class Reach:
    """Where the stored answers end: at one that passes, at one that is missing, or at the last."""

    rung: Rung
    answer: Any | None
    verdict: str
    """On the last answer that was judged."""
    calls_left: int = 0


def climb(
    rungs: Sequence[Rung], accepted: Rung | None, answers: Mapping[str, Any], judge: Callable[[Any], str]
) -> Reach:
    # The accepted attempt goes first, so that a looser gate changes no text that someone has read.
    verdict = ""
    if accepted and (answer := answers.get(accepted.key)) and not (verdict := judge(answer)):
        return Reach(accepted, answer, "")
    overflowed: set[str] = set()  # no other seed makes it fit
    for index, rung in enumerate(rungs):
        if rung.call.digest in overflowed:
            continue
        if (answer := answers.get(rung.key)) is None:
            return Reach(rung, None, verdict, len(rungs) - index)
        reach = Reach(rung, answer, verdict := judge(answer))
        if not verdict:
            break
        if answer.done_reason == OVERFLOW:
            overflowed.add(rung.call.digest)
    return reach
