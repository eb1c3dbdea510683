"""A conversation as the model will read it: the steps that were taken, without those that were taken back."""

from dataclasses import dataclass

from corral.agent.records import Call, Position, Result, Said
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
    rounds: list[Round] = [Asked((run.turn, 0), run.task.input)]
    for index, step in enumerate(run.steps):
        if isinstance(step, Said) and step.purpose == "turn" and not step.correction:
            position = (run.turn, index)
            if pairs := tuple((call, results[call.id]) for call in step.calls if call.id in results):
                rounds.append(Exchange(position, step.text, pairs))
            elif not step.calls:
                rounds.append(Answered(position, step.text))
    return rounds
