"""What an evaluation found. This is a stored format: `--save` writes it, and `--compare` reads it."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from statistics import fmean

from pydantic import BaseModel

from corral.api.agents import AUTO
from corral.common.errors import invalid


class Outcome(BaseModel):
    model: str
    suite: str
    id: str
    kind: str
    input: str
    problems: list[str]
    """Empty when the task is solved."""
    answer: str = ""
    trace: list[str] = []
    tool_calls: int = 0
    model_calls: int = 0
    prompt_tokens: int = 0
    output_tokens: int = 0
    seconds: float = 0
    agent: str = ""

    @property
    def variant(self) -> str:
        """What was tried: a model, an agent, or an agent on a model."""
        return " on ".join(each for each in (self.agent, self.model) if each not in ("", AUTO)) or AUTO

    @property
    def solved(self) -> bool:
        return not self.problems


class Results(BaseModel):
    outcomes: list[Outcome]


def read_results(path: Path) -> Results:
    try:
        return Results.model_validate(json.loads(path.read_bytes()))
    except OSError as error:
        raise invalid(f"Cannot read {path}: {error.strerror}.") from error
    except ValueError:
        raise invalid(f"{path} is not a result of `corral eval`; write one with --save.") from None


def grouped(outcomes: Iterable[Outcome], key: Callable[[Outcome], str]) -> dict[str, list[Outcome]]:
    groups = defaultdict(list)
    for outcome in outcomes:
        groups[key(outcome)].append(outcome)
    return groups


HEADINGS = ("solved", "share", "tool calls", "model calls", "tokens read", "tokens written", "seconds")


def summary(outcomes: Sequence[Outcome]) -> list[str]:
    """One cell for each of HEADINGS. Costs are means for a task."""
    solved = sum(outcome.solved for outcome in outcomes)
    costs = {"tool_calls": 1, "model_calls": 1, "prompt_tokens": 0, "output_tokens": 0, "seconds": 1}
    means = [
        f"{fmean(getattr(each, cost) for each in outcomes):.{digits}f}" for cost, digits in costs.items()
    ]
    return [f"{solved}/{len(outcomes)}", f"{solved / len(outcomes):.0%}", *means]


def paired(earlier: Results, outcomes: Sequence[Outcome]) -> list[tuple[Outcome, Outcome]]:
    """Pairs one variant's outcomes with earlier ones: the same variant's, or else the only variant's."""
    by_variant = grouped(earlier.outcomes, lambda each: each.variant)
    theirs = by_variant.get(outcomes[0].variant) or (earlier.outcomes if len(by_variant) == 1 else [])
    before = {(each.suite, each.id): each for each in theirs}
    return [(before[each.suite, each.id], each) for each in outcomes if (each.suite, each.id) in before]
