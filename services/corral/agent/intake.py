"""Checks what a caller asks for, before there is a run."""

import math
import re
from datetime import UTC, datetime
from typing import TypeVar

from corral.agent.records import Task
from corral.agent.run import Run
from corral.agent.turn.output import check_schema
from corral.api.errors import Code, CorralError
from corral.api.v1 import agent_pb2 as pb
from corral.api.v1 import broker_pb2, gateway_pb2, router_pb2
from corral.common import tracing
from corral.common.config.agent import AgentConfig
from corral.common.errors import invalid, too_large
from corral.common.jsontext import parse_object
from corral.common.names import sortable_id
from corral.common.runtime import Runtime
from corral.common.schema_checks import run_checks
from corral.common.trust import current_caller

Limit = TypeVar("Limit", int, float)

_NAME = re.compile(r"[^\x00-\x1f\x7f]{0,200}")


def checked_name(name: str, what: str) -> str:
    if not _NAME.fullmatch(name):
        raise invalid(f"`{what}` may have at most 200 characters, and no control characters.")
    return name


async def new_run(asked: pb.Task, runtime: Runtime, *, background: bool) -> Run:
    asked.input = await _input_of(asked, runtime)
    team, limits = current_caller().team, runtime.config.agent
    run = await run_checks(lambda: run_for(asked, team, limits, background=background))
    if runtime.config.team(run.team).calls_per_minute:  # once accepted, a run waits at the limit
        await runtime.peers.gateway.CheckRate(gateway_pb2.CheckRateRequest())
    await _expect_a_model(run.task.model, runtime, patient=background)
    return run


def run_for(asked: pb.Task, team: str, limits: AgentConfig, *, background: bool, schedule: str = "") -> Run:
    if not (text := asked.input).strip():
        raise invalid("The input is empty; send some text.")
    if len(text) > (limit := limits.max_input_chars):
        raise too_large(f"The input is over {limit} characters; send less, or raise `agent.max_input_chars`.")
    schema = parse_object(asked.output_schema_json, "output_schema") if asked.output_schema_json else None
    if schema is not None:
        check_schema(schema)
    model, skill = checked_name(asked.model, "model"), checked_name(asked.skill, "skill")
    return Run(
        id=f"run_{sortable_id()}",
        team=team,
        task=Task(
            input=text,
            model=model,
            skill=skill,
            output_schema=schema,
            max_seconds=_lower(asked.max_seconds, limits.max_seconds),
            max_steps=_lower(asked.max_steps, limits.max_steps),
            max_tokens=_lower(asked.max_tokens, limits.max_tokens),
            schedule=schedule,
            traceparent=tracing.traceparent_for("accept run"),
        ),
        created_at=datetime.now(UTC),
        session=checked_name(asked.session, "session"),
        background=background,
        idempotency_key=checked_name(asked.idempotency_key, "idempotency_key"),
    )


async def _input_of(asked: pb.Task, runtime: Runtime) -> str:
    if not asked.prompt:
        if asked.prompt_arguments:
            raise invalid("`prompt_arguments` needs a `prompt`.")
        return asked.input
    request = broker_pb2.GetPromptRequest(name=asked.prompt, arguments=asked.prompt_arguments)
    return f"{(await runtime.peers.broker.GetPrompt(request)).text}\n\n{asked.input}".strip()


async def _expect_a_model(model: str, runtime: Runtime, *, patient: bool) -> None:
    """So that the caller gets the cause as a status, and not as a run that has failed."""
    gateway = runtime.peers.gateway
    try:
        if model.strip().lower() not in ("", "auto"):
            await gateway.Resolve(gateway_pb2.ResolveRequest(model=model, body_json="{}"))
        if not patient:
            await _expect_a_host(runtime)
    except CorralError as error:
        if not (patient and error.code is Code.UNAVAILABLE):
            raise


async def _expect_a_host(runtime: Runtime) -> None:
    for refresh in (False, True):
        listing = await runtime.peers.gateway.ListModels(gateway_pb2.ListModelsRequest(refresh=refresh))
        if any(model.hosts and "completion" in model.capabilities for model in listing.models):
            return
    await runtime.peers.router.Route(router_pb2.RouteRequest(input="."))  # it knows best what is missing


def _lower(asked: Limit, configured: Limit | None) -> Limit | None:
    if not 0 <= asked < math.inf:
        raise invalid("A run's limit must be a positive number.")
    return min((limit for limit in (asked, configured) if limit), default=None)
