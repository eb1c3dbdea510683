"""What a run with no call outstanding asks of its model next, or how it ends."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from corral.agent.history.compaction import Compaction, compact
from corral.agent.history.memory import describe_memory, remembered
from corral.agent.history.sizes import room_for_prompt, size_of_prompt
from corral.agent.records import Compacted, Ended, Memory, ModelTraits, Result, Routed, Said, failure
from corral.agent.rounds import Exchange, rounds_of
from corral.agent.run import Run
from corral.agent.turn.asking import next_ask
from corral.agent.turn.state import Ask, Turn
from corral.api.errors import Code
from corral.common.config.agent import AgentConfig

_LAST_TRIES = 2
_SHRINK_AFTER_OVERFLOW = 0.7


@dataclass(frozen=True)
class AskModel:
    turn: Turn
    ask: Ask
    prompt_size: int


@dataclass(frozen=True)
class Compact:
    model: ModelTraits
    compaction: Compaction
    earlier_summary: str
    room: int


def next_prompt(
    run: Run, routed: Routed, earlier: Sequence[Run], config: AgentConfig, overflowed: bool
) -> AskModel | Compact | Ended:
    """`overflowed` says that a host has just refused this turn's prompt as too long."""
    if run.turns and not run.turns[-1].calls and not run.turns[-1].correction:
        return Ended(status="succeeded", output=run.turns[-1].text.strip())
    session = [*earlier, run]
    rounds = [each for other in session if _is_remembered(other, run) for each in rounds_of(other)]
    memory = next(
        (step.memory for other in reversed(session) for step in reversed(other.all(Compacted))), Memory()
    )
    task = (run.turn, 0)
    tools = run.tools
    offered = dict.fromkeys(
        [*routed.offered, *(tool.name for result in run.all(Result) for tool in result.unlocked)]
    )
    exchanges = [each for each in rounds if isinstance(each, Exchange) and each.position > task]
    rejected = tuple(reversed(list(takewhile(lambda said: said.correction, reversed(run.turns)))))
    if len(rejected) > config.max_corrections + _LAST_TRIES:
        return failure(
            Code.ABORTED, f"{routed.model.name} gave no usable reply ({rejected[-1].fault}); try another."
        )

    def asking_with(memory: Memory) -> AskModel:
        turn = Turn(
            model=routed.model,
            config=config,
            system="\n\n".join(part for part in (routed.system, describe_memory(memory)) if part),
            rounds=remembered(rounds, memory, task),
            tools=tuple(tools.values()),
            offered=tuple(tools[name] for name in offered),
            done=tuple(pair for each in exchanges for pair in each.pairs),
            rejected=rejected,
            out_of_rounds=len(exchanges) >= config.max_iterations,
            output_schema=run.task.output_schema,
        )
        ask = next_ask(turn)
        return AskModel(turn, ask, size_of_prompt(ask.body))

    move = asking_with(memory)
    same_model = [other for other in session if other.routed and other.routed.model.name == routed.model.name]
    room = room_for_prompt(routed.model.num_ctx, (said for other in same_model for said in other.all(Said)))
    if overflowed:
        room = int(min(room, move.prompt_size) * _SHRINK_AFTER_OVERFLOW)
    if move.prompt_size <= room or (isinstance(run.steps[-1], Compacted) and not overflowed):
        return move
    if compaction := compact(move.turn.rounds, memory, task, room, lambda m: asking_with(m).prompt_size):
        return Compact(routed.model, compaction, memory.summary, room)
    if not overflowed:
        return move  # our measure errs on the safe side, so the host has the last word
    window = f"the {routed.model.num_ctx}-token window of {routed.model.name}"
    return failure(
        Code.INVALID_ARGUMENT, f"The input and tools do not fit {window}; send less, or raise its `num_ctx`."
    )


def _is_remembered(other: Run, run: Run) -> bool:
    """An input that came to nothing, such as one too long for the window, would only be in the way."""
    return other is run or any(not said.correction for said in other.turns)
