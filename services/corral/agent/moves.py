"""What a run does next, decided from its stored steps alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from corral.agent.history.compaction import Compaction, compact
from corral.agent.history.memory import describe_memory, remembered
from corral.agent.history.sizes import room_for_prompt, size_of_prompt
from corral.agent.records import (
    Call,
    Compacted,
    Ended,
    Failure,
    Intent,
    Memory,
    ModelTraits,
    Result,
    Routed,
    Said,
    Tool,
)
from corral.agent.rounds import Exchange, rounds_of
from corral.agent.run import Run
from corral.agent.turn.asking import next_ask
from corral.agent.turn.state import Ask, Turn
from corral.api.errors import Code
from corral.common.config.agent import AgentConfig

_LAST_TRIES = 2
_SHRINK_AFTER_OVERFLOW = 0.7


@dataclass(frozen=True)
class Prepare:
    pass


@dataclass(frozen=True)
class AskModel:
    turn: Turn
    ask: Ask
    prompt_size: int


@dataclass(frozen=True)
class CallTools:
    calls: tuple[Call, ...]
    """They run together."""
    tools: tuple[Tool, ...]


@dataclass(frozen=True)
class Compact:
    model: ModelTraits
    compaction: Compaction
    earlier_summary: str
    room: int


@dataclass(frozen=True)
class Store:
    step: Result | Ended


Move = Prepare | AskModel | CallTools | Compact | Store


def next_move(run: Run, earlier: Sequence[Run], config: AgentConfig, overflowed: bool = False) -> Move:
    """`overflowed` says that a host has just refused this turn's prompt as too long."""
    if run.routed is None:
        return Prepare()
    if calls := run.unanswered_calls:
        return _call_tools(run, calls, _tools(run, run.routed))
    if run.turns and not run.turns[-1].calls and not run.turns[-1].correction:
        return Store(Ended(status="succeeded", output=run.turns[-1].text.strip()))
    return _ask_model(run, run.routed, earlier, config, overflowed)


def _call_tools(run: Run, calls: list[Call], tools: dict[str, Tool]) -> CallTools | Store:
    begun = {intent.call.id for intent in run.all(Intent)}
    first, tool = calls[0], tools[calls[0].name]
    if first.id in begun and not (tool.read_only or tool.idempotent):
        text = f"{first.name} was interrupted. It may or may not have taken effect, and was not run again."
        unknown = Result(call_id=first.id, name=first.name, text=text, is_error=True, outcome_unknown=True)
        return Store(unknown.model_copy(update={"warnings": (text,)}))
    together = tuple(takewhile(lambda call: tools[call.name].read_only, calls))
    return CallTools(together or (first,), tuple(tools.values()))


def _ask_model(
    run: Run, routed: Routed, earlier: Sequence[Run], config: AgentConfig, overflowed: bool
) -> Move:
    session = [*earlier, run]
    rounds = [each for other in session if _is_remembered(other, run) for each in rounds_of(other)]
    memory = next(
        (step.memory for other in reversed(session) for step in reversed(other.all(Compacted))), Memory()
    )
    task = (run.turn, 0)
    tools = _tools(run, routed)
    offered = dict.fromkeys(
        [*routed.offered, *(tool.name for result in run.all(Result) for tool in result.unlocked)]
    )
    exchanges = [each for each in rounds if isinstance(each, Exchange) and each.position > task]
    rejected = tuple(reversed(list(takewhile(lambda said: said.correction, reversed(run.turns)))))
    if len(rejected) > config.max_corrections + _LAST_TRIES:
        return _fail(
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
    return _fail(
        Code.INVALID_ARGUMENT, f"The input and tools do not fit {window}; send less, or raise its `num_ctx`."
    )


def _is_remembered(other: Run, run: Run) -> bool:
    """An input that came to nothing, such as one too long for the window, would only be in the way."""
    return other is run or any(not said.correction for said in other.turns)


def _tools(run: Run, routed: Routed) -> dict[str, Tool]:
    unlocked = [tool for result in run.all(Result) for tool in result.unlocked]
    return {tool.name: tool for tool in (*routed.tools, *unlocked)}


def _fail(code: Code, message: str) -> Store:
    return Store(Ended(status="failed", error=Failure(code=code, message=message)))
