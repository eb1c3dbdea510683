"""Decides what leaves a prompt that has grown too long.

It makes much room at once: each change to the start of a prompt costs the host its cached prefix.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from corral.agent.history.sizes import size_of
from corral.agent.history.statements import keep_statements
from corral.agent.records import Memory, Position
from corral.agent.rounds import Asked, Exchange, Round

_SHARE_FOR_STATEMENTS = 0.2
_SHARE_FOR_SUMMARY = 0.1
_LONGEST_SUMMARY = 300


@dataclass(frozen=True)
class Compaction:
    memory: Memory
    dropped: tuple[Round, ...] = ()
    """The rounds that leave, for the summary to take in."""
    summary_size: int = 0


def compact(
    rounds: Sequence[Round], memory: Memory, task: Position, room: int, size_with: Callable[[Memory], int]
) -> Compaction | None:
    """`rounds` are those in the prompt now. None when not even the task and its newest round can fit."""
    newest = rounds[-1].position
    bare = _changed(memory, dropped_before=_after(newest), summary="", statements=())
    spare = room - size_with(_keeping_instructions(bare, rounds))
    if spare < 0:
        return None
    target = room - spare // 2

    shortened = _changed(memory, shortened_before=newest)
    if size_with(shortened) <= target:
        return Compaction(shortened)

    summary_size = min(int(spare * _SHARE_FOR_SUMMARY), _LONGEST_SUMMARY)

    def cut_at(position: Position) -> Compaction:
        dropped = tuple(each for each in rounds if each.position < position and each.position != task)
        inputs = [each.text for each in dropped if isinstance(each, Asked)]
        statements = keep_statements(memory.statements, inputs, int(spare * _SHARE_FOR_STATEMENTS))
        after = _changed(shortened, dropped_before=position, statements=statements, summary="")
        return Compaction(_keeping_instructions(after, dropped), dropped, summary_size)

    # An earlier run leaves whole, so that no answer stays without its question.
    cuts = [each.position for each in rounds if isinstance(each, Asked) or each.position > task]
    fitting = _first(cuts, lambda cut: size_with(cut_at(cut).memory) + summary_size <= target)
    compaction = cut_at(max(fitting or newest, memory.dropped_before))
    return _clipped(compaction, rounds[-1], room - summary_size, size_with)


def _clipped(
    compaction: Compaction, newest: Round, room: int, size_with: Callable[[Memory], int]
) -> Compaction | None:
    """Cuts the newest results, if they alone are too long."""
    if size_with(compaction.memory) <= room:
        return compaction
    if not isinstance(newest, Exchange):
        return None
    emptied = _changed(compaction.memory, clipped_before=_after(newest.position), longest_result=0)
    share = (room - size_with(emptied)) // len(newest.pairs)
    if share < size_of("a few words at least"):
        return None
    return Compaction(_changed(emptied, longest_result=share), compaction.dropped, compaction.summary_size)


def _first(cuts: Sequence[Position], fits: Callable[[Position], bool]) -> Position | None:
    index = bisect_left(cuts, True, key=fits)
    return cuts[index] if index < len(cuts) else None


def _keeping_instructions(memory: Memory, dropped: Sequence[Round]) -> Memory:
    exchanges = [each for each in dropped if isinstance(each, Exchange)]
    loaded = [result.text for each in exchanges for _, result in each.pairs if result.keep]
    return _changed(memory, instructions=tuple(dict.fromkeys([*memory.instructions, *loaded])))


def _after(position: Position) -> Position:
    return position[0], position[1] + 1


def _changed(memory: Memory, **changes: object) -> Memory:
    return memory.model_copy(update=changes)
