"""Whether a session's next prompt fits its model, and what to do if not."""

from collections.abc import Callable, Sequence

from corral.agent.history.compaction import Compaction, compact, minimal_memory
from corral.agent.history.memory import View, view_of
from corral.agent.history.sizes import tokens_per_unit
from corral.agent.state.conversation import history_of, rounds_of
from corral.agent.state.records import Compacted, Memory, ModelReply, ModelTraits
from corral.agent.state.run import Run

_LONGEST_REPLY = 2048
_SHARE_LEFT_AFTER_OVERFLOW = 0.6


def fit(
    session: Sequence[Run], model: ModelTraits, size_of_view: Callable[[View], int], overflowed: bool
) -> View | Compaction | None:
    """What the session's last run shows its model; or the compaction to make first; or None, if nothing fits.

    `overflowed` says that a host has just refused the last view as too long.
    """
    run = session[-1]
    rounds = history_of(run) + [
        each for other in session if other is run or _stays_in_session(other) for each in rounds_of(other)
    ]
    memories = [step.memory for other in session for step in other.all(Compacted)]
    memory = memories[-1] if memories else Memory()
    view = view_of(rounds, memory)
    size = size_of_view(view)
    scale = tokens_per_unit(model.num_ctx, _replies_of(model, session))
    window = int(model.num_ctx / scale)
    room = window - int(min(model.num_ctx // 4, _LONGEST_REPLY) / scale)
    if not overflowed and (size <= room or isinstance(run.steps[-1], Compacted)):
        return view

    minimal = view_of(rounds, minimal_memory(rounds))
    least = size_of_view(minimal)
    room = max(room, (least + window) // 2)  # a long task shares what is left with the reply
    if overflowed:
        room = min(least + int((min(room, size) - least) * _SHARE_LEFT_AFTER_OVERFLOW), size - 1)
    if size <= room:
        return view
    if compaction := compact(rounds, memory, room, lambda each: size_of_view(view_of(rounds, each))):
        return compaction
    # Our size is an overestimate, so send the shortest view and let the host refuse it if it must. Nothing is
    # stored, so the session forgets nothing.
    return None if overflowed else minimal


def _stays_in_session(run: Run) -> bool:
    """Whether later prompts show this run. One that failed before any reply would only take up room."""
    was_stopped = run.ended is not None and run.ended.status == "cancelled"
    return was_stopped or any(not reply.correction for reply in run.turns)


def _replies_of(model: ModelTraits, session: Sequence[Run]) -> list[ModelReply]:
    runs = [run for run in session if run.routed and run.routed.model.name == model.name]
    return [reply for run in runs for reply in run.all(ModelReply)]
