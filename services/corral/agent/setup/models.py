"""A run's model: its traits, and the model that takes over when it cannot go on."""

from contextlib import suppress

from corral.agent.state.records import ModelTraits, Routed
from corral.agent.state.run import Run
from corral.api.errors import CorralError
from corral.api.v1 import gateway_pb2
from corral.common.config import Config
from corral.common.config.fleet import Profile
from corral.common.errors import invalid
from corral.common.runtime import Runtime

_CAPABLE_PARAMETERS = 3e9  # Granite 3.3, at 2.5B, is the largest model that guidance was measured to help


async def escalated(run: Run, shortfall: str, runtime: Runtime) -> Routed:
    """The run's set-up again, for the model that `escalate_to` names.

    That model does not escalate further.
    """
    assert run.routed is not None
    old = run.routed.model
    model = (await _successor(run, old.escalate_to, runtime)).model_copy(update={"escalate_to": ""})
    reason = f"{old.name} did not finish, so {model.name} took over"
    return _routed_again(run.routed, model, reason, f'{reason}. It had said: "{shortfall}"')


async def fallen_back(run: Run, runtime: Runtime) -> Routed | None:
    """The run's set-up again, for its alias's next model.

    That model starts the task anew, so this is None once a tool may have changed something.
    """
    if run.routed is None or run.changes or run.calls_in_doubt:
        return None
    old = run.routed.model
    for place, name in enumerate(old.fallbacks, 1):
        with suppress(CorralError):
            model = (await _successor(run, name, runtime)).model_copy(
                update={"fallbacks": old.fallbacks[place:]}
            )
            reason = f"{old.name} could not be served, so {model.name} took over"
            return _routed_again(run.routed, model, reason, f"{reason}.")
    return None


async def _successor(run: Run, name: str, runtime: Runtime) -> ModelTraits:
    resolved = await runtime.peers.gateway.Resolve(gateway_pb2.ResolveRequest(model=name, body_json="{}"))
    if run.attached.images and "vision" not in resolved.capabilities:
        raise invalid(f"{resolved.model} cannot see images.")
    return traits_of(resolved, runtime.config)


def _routed_again(routed: Routed, model: ModelTraits, reason: str, warning: str) -> Routed:
    return Routed(
        **routed.model_dump(exclude={"at", "warnings", "route", "model"}),
        route=routed.route.model_copy(update={"reason": reason}),
        model=model,
        warnings=(warning,),
    )


def traits_of(resolved: gateway_pb2.ResolveResponse, config: Config) -> ModelTraits:
    profile = config.models.profile(resolved.model)
    return ModelTraits(
        name=resolved.model,
        digest=resolved.digest,
        num_ctx=resolved.num_ctx,
        capabilities=tuple(resolved.capabilities),
        guided=_needs_guidance(resolved, profile),
        escalate_to=profile.escalate_to or "",
        fallbacks=tuple(resolved.fallbacks),
    )


def _needs_guidance(model: gateway_pb2.ResolveResponse, profile: Profile) -> bool:
    if profile.guidance:
        return profile.guidance == "full"
    return 0 < model.parameter_count < _CAPABLE_PARAMETERS and "thinking" not in model.capabilities
