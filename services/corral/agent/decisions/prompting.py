"""What a run with no call outstanding asks of its model next, or how it ends."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from corral.agent.history import Compaction, View, fit
from corral.agent.state.conversation import ToolExchange, rounds_of, without_images
from corral.agent.state.records import Ended, ModelReply, ModelTraits, Result, Routed, failure
from corral.agent.state.run import Run
from corral.agent.turn.endings import ESCALATED
from corral.agent.turn.loop import strategy_for
from corral.agent.turn.state import ModelRequest, Turn
from corral.api.errors import Code
from corral.common.config.agent import AgentConfig
from corral.inference.prompt_size import size_of_prompt

# After `max_corrections`, the strategy may still ask this often for a plain answer.
_LAST_TRIES = 2


@dataclass(frozen=True)
class AskModel:
    turn: Turn
    step: ModelRequest | ModelReply


@dataclass(frozen=True)
class Escalate:
    """Hands the run over to the larger model that `escalate_to` names."""

    ending: ModelReply
    """The reply in which the model gave up. It ends the run if no other model can take over."""


@dataclass(frozen=True)
class Compact:
    """Shortens the conversation, so that the next prompt fits the model's window."""

    model: ModelTraits
    compaction: Compaction


def next_prompt(
    run: Run, routed: Routed, earlier: Sequence[Run], config: AgentConfig, overflowed: bool
) -> AskModel | Escalate | Compact | Ended:
    """`overflowed` says that a host has just refused this turn's prompt as too long."""
    own = run.since_routed
    if (turns := own.turns) and turns[-1].fault == ESCALATED:
        return Escalate(turns[-1])
    if turns and not turns[-1].calls and not turns[-1].correction:
        return Ended(status="succeeded", output=turns[-1].text.strip())
    tools = run.usable_tools
    offered = dict.fromkeys(
        [*routed.offered, *(tool.name for result in run.all(Result) for tool in result.unlocked)]
    )
    exchanges = [each for each in rounds_of(own) if isinstance(each, ToolExchange)]
    rejected = tuple(reversed(list(takewhile(lambda reply: reply.correction, reversed(turns)))))
    if len(rejected) > config.max_corrections + _LAST_TRIES:
        return failure(
            Code.ABORTED, f"{routed.model.name} gave no usable reply ({rejected[-1].fault}); try another."
        )
    strategy = strategy_for(routed.model)

    def asking_with(view: View) -> AskModel:
        turn = Turn(
            model=routed.model,
            config=config,
            system="\n\n".join(part for part in (routed.system, view.notes) if part),
            rounds=view.rounds if "vision" in routed.model.capabilities else without_images(view.rounds),
            tools=tuple(tools.values()),
            offered=tuple(tools[name] for name in offered if name in tools),
            done=tuple(pair for each in exchanges for pair in each.pairs),
            rejected=rejected,
            skills=tuple(routed.skills.items()),
            has_material=bool(run.task.skill or routed.sources or run.attached.images),
            short_answers=tuple(
                reply for reply in own.all(ModelReply) if reply.purpose not in ("turn", "summary")
            ),
            out_of_rounds=len(exchanges) >= config.max_iterations,
            output_schema=run.task.output_schema,
            escalate_to=routed.model.escalate_to,
        )
        return AskModel(turn, strategy.next_step(turn))

    def size_with(view: View) -> int:
        step = asking_with(view).step
        return size_of_prompt(step.chat) if isinstance(step, ModelRequest) else 0

    fitted = fit([*earlier, run], routed.model, size_with, overflowed)
    if isinstance(fitted, View):
        return asking_with(fitted)
    if fitted:
        return Compact(routed.model, fitted)
    window = f"the {routed.model.num_ctx}-token window of {routed.model.name}"
    return failure(
        Code.INVALID_ARGUMENT, f"The input and tools do not fit {window}; send less, or raise its `num_ctx`."
    )
