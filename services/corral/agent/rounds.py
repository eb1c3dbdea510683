"""A conversation as the model will read it: the steps that were taken, without those that were taken back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from corral.agent.records import Call, PastRound, Position, Result, Said
from corral.agent.run import Run


@dataclass(frozen=True)
class Asked:
    position: Position
    text: str
    images: tuple[str, ...] = ()


@dataclass(frozen=True)
class Exchange:
    """Calls and their results. They enter and leave a prompt together."""

    position: Position
    text: str
    pairs: tuple[tuple[Call, Result], ...]


@dataclass(frozen=True)
class Answered:
    position: Position
    text: str


Round = Asked | Exchange | Answered


def rounds_of(run: Run) -> list[Round]:
    results = {result.call_id: result for result in run.all(Result)}
    given = run.attached
    rounds = _rounds_in(run.turn, run.task.input, given.images, given.rounds)
    for index, step in enumerate(run.steps, len(given.rounds)):
        if isinstance(step, Said) and step.purpose == "turn" and not step.correction:
            position = (run.turn, index)
            if pairs := tuple((call, results[call.id]) for call in step.calls if call.id in results):
                rounds.append(Exchange(position, step.text, pairs))
            elif not step.calls:
                rounds.append(Answered(position, step.text))
    return rounds


def history_of(run: Run) -> list[Round]:
    """The caller's own `messages` before the input. They take the turns before the run's."""
    turns = enumerate(run.attached.history)
    return [
        each for number, turn in turns for each in _rounds_in(number, turn.input, turn.images, turn.rounds)
    ]


def _rounds_in(turn: int, text: str, images: tuple[str, ...], replies: Sequence[PastRound]) -> list[Round]:
    return [
        Asked((turn, 0), text, images),
        *(
            Exchange((turn, index), each.text, each.pairs)
            if each.pairs
            else Answered((turn, index), each.text)
            for index, each in enumerate(replies, 1)
        ),
    ]


def without_images(rounds: Sequence[Round]) -> tuple[Round, ...]:
    return tuple(
        replace(each, images=()) if isinstance(each, Asked) and each.images else each for each in rounds
    )
