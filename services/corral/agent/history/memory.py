"""Applies a session's memory to its rounds."""

from collections.abc import Sequence
from dataclasses import replace

from corral.agent.history.sizes import clip
from corral.agent.records import Memory, Position, Result
from corral.agent.rounds import Exchange, Round

SHORTENED_SIZE = 40


def describe_memory(memory: Memory) -> str:
    parts = list(memory.instructions)
    if memory.statements:
        parts.append("The user said earlier:\n" + "\n".join(f"- {line}" for line in memory.statements))
    if memory.summary:
        parts.append(f"The conversation so far: {memory.summary}")
    return "\n\n".join(parts)


def remembered(rounds: Sequence[Round], memory: Memory, task: Position) -> tuple[Round, ...]:
    """The rounds that are still in the prompt. The task is, wherever the cut lies."""
    kept = [each for each in rounds if each.position >= memory.dropped_before or each.position == task]
    return tuple(_shortened(each, memory) if isinstance(each, Exchange) else each for each in kept)


def _shortened(exchange: Exchange, memory: Memory) -> Exchange:
    if exchange.position < memory.shortened_before:
        size = SHORTENED_SIZE
    elif exchange.position < memory.clipped_before and memory.longest_result is not None:
        size = memory.longest_result
    else:
        return exchange
    return replace(exchange, pairs=tuple((call, _clipped(result, size)) for call, result in exchange.pairs))


def _clipped(result: Result, size: int) -> Result:
    if result.keep:
        return result
    text = clip(result.text, size)
    return result.model_copy(update={"text": text if text == result.text else f"{text} [cut]", "images": ()})
