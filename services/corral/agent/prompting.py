"""What a run with no call outstanding asks of its model next, or how it ends."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from corral.agent.history import Compaction, View, fit
from corral.agent.history.sizes import size_of_prompt
from corral.agent.records import Ended, ModelTraits, Result, Routed, Said, failure
from corral.agent.rounds import Exchange, rounds_of
from corral.agent.run import Run
from corral.agent.turn.asking import next_ask
from corral.agent.turn.guided.wording import has_failed
from corral.agent.turn.state import Ask, Turn
from corral.api.errors import Code
from corral.common.config.agent import AgentConfig

_LAST_TRIES = 2


@dataclass(frozen=True)
class AskModel:
    turn: Turn
    ask: Ask
    prompt_size: int


@dataclass(frozen=True)
class Compact:
    model: ModelTraits
    compaction: Compaction


def next_prompt(
    run: Run, routed: Routed, earlier: Sequence[Run], config: AgentConfig, overflowed: bool
) -> AskModel | Compact | Ended:
    """`overflowed` says that a host has just refused this turn's prompt as too long."""
    if run.turns and not run.turns[-1].calls and not run.turns[-1].correction:
        return Ended(status="succeeded", output=run.turns[-1].text.strip())
    tools = run.tools
    offered = dict.fromkeys(
        [*routed.offered, *(tool.name for result in run.all(Result) for tool in result.unlocked)]
    )
    exchanges = [each for each in rounds_of(run) if isinstance(each, Exchange)]
    probes = _probes(run) if len(tools) > len(offered) else frozenset()
    rejected = tuple(reversed(list(takewhile(lambda said: said.correction, reversed(run.turns)))))
    if len(rejected) > config.max_corrections + _LAST_TRIES:
        return failure(
            Code.ABORTED, f"{routed.model.name} gave no usable reply ({rejected[-1].fault}); try another."
        )

    def asking_with(view: View) -> AskModel:
        turn = Turn(
            model=routed.model,
            config=config,
            system="\n\n".join(part for part in (routed.system, view.notes) if part),
            rounds=view.rounds,
            tools=tuple(tools.values()),
            offered=tuple(tools[name] for name in offered),
            done=tuple(pair for each in exchanges for pair in each.pairs),
            rejected=rejected,
            skills=tuple(routed.skills.items()),
            probes=probes,
            has_skill=bool(run.task.skill),
            asides=tuple(said for said in run.all(Said) if said.purpose == "gate"),
            out_of_rounds=len(exchanges) - len(probes) >= config.max_iterations,
            output_schema=run.task.output_schema,
        )
        ask = next_ask(turn)
        return AskModel(turn, ask, size_of_prompt(ask.body))

    fitted = fit([*earlier, run], routed.model, lambda view: asking_with(view).prompt_size, overflowed)
    if isinstance(fitted, View):
        return asking_with(fitted)
    if fitted:
        return Compact(routed.model, fitted)
    window = f"the {routed.model.num_ctx}-token window of {routed.model.name}"
    return failure(
        Code.INVALID_ARGUMENT, f"The input and tools do not fit {window}; send less, or raise its `num_ctx`."
    )


def _probes(run: Run) -> frozenset[str]:
    unasked = {call.id for said in run.turns if not said.host for call in said.calls}
    return frozenset(each.call_id for each in run.all(Result) if each.call_id in unasked and has_failed(each))
