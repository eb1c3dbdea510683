"""Turns a session's rounds into what the model reads, after the compactions that `Memory` records."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from corral.agent.history.sizes import clip
from corral.agent.history.statements import StatementIndex
from corral.agent.state.conversation import Round, ToolExchange, UserInput
from corral.agent.state.records import Memory, Result

SHORTENED_SIZE = 40


@dataclass(frozen=True)
class View:
    """A conversation as the model is to read it."""

    notes: str
    """The summary, statements and skills of the dropped rounds. It goes at the end of the system prompt."""
    rounds: tuple[Round, ...]


def view_of(rounds: Sequence[Round], memory: Memory) -> View:
    index = StatementIndex(memory.stated, memory.statements)
    shown: list[Round] = []
    for each in still_in_prompt(rounds, memory):
        if isinstance(each, UserInput) and (recalled := index.recall(each.text, memory.longest_note)):
            shown.append(UserInput((each.position[0], -1), _listed("I said earlier:", recalled)))
        shown.append(_shortened(each, memory) if isinstance(each, ToolExchange) else each)
    return View(describe_memory(memory), tuple(shown))


def still_in_prompt(rounds: Sequence[Round], memory: Memory) -> list[Round]:
    """The rounds that are not dropped. A run's input stays for as long as any of its rounds does."""
    spared = (memory.dropped_before[0], 0)
    return [each for each in rounds if each.position >= memory.dropped_before or each.position == spared]


def describe_memory(memory: Memory) -> str:
    parts = list(memory.instructions)
    if memory.statements:
        parts.append(_listed("The user said earlier:", memory.statements))
    if summary := clip(memory.summary, memory.longest_note):
        parts.append(f"The conversation so far: {summary}")
    return "\n\n".join(parts)


def _listed(heading: str, lines: Sequence[str]) -> str:
    return "\n- ".join([heading, *lines])


def _shortened(exchange: ToolExchange, memory: Memory) -> ToolExchange:
    if exchange.position < memory.shortened_before:
        size = SHORTENED_SIZE
    elif memory.clipped and exchange.position == memory.clipped[0]:
        size = memory.clipped[1]
    else:
        return exchange
    return replace(exchange, pairs=tuple((call, _clipped(result, size)) for call, result in exchange.pairs))


def _clipped(result: Result, size: int) -> Result:
    if result.keep:
        return result
    text = clip(result.text, size)
    whole = text == result.text and not result.images
    return result if whole else result.model_copy(update={"text": f"{text} [cut]", "images": ()})
