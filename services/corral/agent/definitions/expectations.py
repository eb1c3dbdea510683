"""Checks up front that the models, tools and schemas that a run or an agent names exist and can be used.

The caller then gets an error for the request, and not a run that fails later.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from corral.agent.definitions.narrowing import chosen
from corral.agent.turn.output import check_schema
from corral.api.agents import AGENT_PREFIX, Scope
from corral.api.errors import Code, CorralError
from corral.api.tasks import Function
from corral.api.v1 import broker_pb2, gateway_pb2, router_pb2
from corral.common.errors import invalid
from corral.common.json_schema.scheduling import run_checks
from corral.common.json_schema.usability import flaw_in
from corral.common.messages import message_of
from corral.common.runtime import Runtime


def scope_message(scope: Scope) -> broker_pb2.Scope:
    return message_of(broker_pb2.Scope, dict(scope))


@contextmanager
def unless_away(patient: bool) -> Iterator[None]:
    """With `patient`, ignores that a service is unavailable: background work can wait for it to return."""
    try:
        yield
    except CorralError as error:
        if not (patient and error.code is Code.UNAVAILABLE):
            raise


async def expect_sound_schemas(output_schema: dict[str, Any] | None, functions: Sequence[Function]) -> None:
    if output_schema is not None or functions:
        await run_checks(_check_schemas, output_schema, functions)


def _check_schemas(output_schema: dict[str, Any] | None, functions: Sequence[Function]) -> None:
    if output_schema is not None:
        check_schema(output_schema)
    names = [function.name for function in functions]
    for function in functions:
        if names.count(function.name) > 1:
            raise invalid(f"Two functions are named '{function.name}'; give each its own name.")
        if flaw := flaw_in(function.parameters):
            raise invalid(
                f"The parameters of {function.name} are not a JSON Schema that corral can use: {flaw}."
            )


async def expect_in_scope(scope: Scope, within: Scope | None, runtime: Runtime) -> None:
    if scope.tools or scope.skills or scope.collections:
        outer = scope_message(within) if within else None
        await runtime.peers.broker.CheckScope(
            broker_pb2.CheckScopeRequest(scope=scope_message(scope), within=outer)
        )


async def expect_a_model(
    model: str | None, runtime: Runtime, *, patient: bool, needs_vision: bool = False
) -> None:
    peers, model = runtime.peers, chosen(model) or ""
    if model.startswith(AGENT_PREFIX):
        name = model.removeprefix(AGENT_PREFIX)[:80]
        raise invalid(f"'{name}' is an agent, not a model; name it in `agent` (--agent), or in `agents`.")
    request = router_pb2.RouteRequest(input=".", model=model, needs_vision=needs_vision)
    with unless_away(patient):
        if model:
            resolved = await peers.gateway.Resolve(gateway_pb2.ResolveRequest(model=model, body_json="{}"))
            if needs_vision and "vision" not in resolved.capabilities:
                await peers.router.Route(request)  # raises the error that names the models with vision
        if (needs_vision or not patient) and not await _has_a_host(
            "vision" if needs_vision else "completion", runtime
        ):
            await peers.router.Route(router_pb2.RouteRequest(input=".", needs_vision=needs_vision))


async def _has_a_host(capability: str, runtime: Runtime) -> bool:
    for refresh in (False, True):
        listing = await runtime.peers.gateway.ListModels(gateway_pb2.ListModelsRequest(refresh=refresh))
        if any(model.hosts and capability in model.capabilities for model in listing.models):
            return True
    return False
