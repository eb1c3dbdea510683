"""A conversation as the model will read it: a list of rounds, without the replies that were rejected."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from corral.agent.state.records import Call, ModelReply, PastRound, Position, Result
from corral.agent.state.run import Run


@dataclass(frozen=True)
class UserInput:
    position: Position
    text: str
    images: tuple[str, ...] = ()


@dataclass(frozen=True)
class ToolExchange:
    """Calls and their results. They enter and leave a prompt together."""

    position: Position
    text: str
    pairs: tuple[tuple[Call, Result], ...]


@dataclass(frozen=True)
class FinalAnswer:
    position: Position
    text: str


Round = UserInput | ToolExchange | FinalAnswer


def rounds_of(run: Run) -> list[Round]:
    results = {result.call_id: result for result in run.all(Result)}
    given = run.attached
    rounds = _rounds_in(run.ordinal, run.task.input, given.images, given.rounds)
    for index, step in enumerate(run.steps, len(given.rounds)):
        if isinstance(step, ModelReply) and step.purpose == "turn" and not step.correction:
            position = (run.ordinal, index)
            if pairs := tuple((call, results[call.id]) for call in step.calls if call.id in results):
                rounds.append(ToolExchange(position, step.text, pairs))
            elif not step.calls:
                rounds.append(FinalAnswer(position, step.text))
    return rounds


def history_of(run: Run) -> list[Round]:
    """The rounds of the caller's own `messages` before the input, placed as if they were earlier runs."""
    return [
        each
        for ordinal, past in enumerate(run.attached.history)
        for each in _rounds_in(ordinal, past.input, past.images, past.rounds)
    ]


def _rounds_in(ordinal: int, text: str, images: tuple[str, ...], replies: Sequence[PastRound]) -> list[Round]:
    return [
        UserInput((ordinal, 0), text, images),
        *(
            ToolExchange((ordinal, index), each.text, each.pairs)
            if each.pairs
            else FinalAnswer((ordinal, index), each.text)
            for index, each in enumerate(replies, 1)
        ),
    ]


def without_images(rounds: Sequence[Round]) -> tuple[Round, ...]:
    return tuple(
        replace(each, images=()) if isinstance(each, UserInput) and each.images else each for each in rounds
    )
