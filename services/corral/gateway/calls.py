"""Makes a call for the relay out of a request."""

from typing import Any

import orjson

from corral.api.v1 import common_pb2
from corral.api.v1 import gateway_pb2 as pb
from corral.common.config import Config
from corral.common.config.fleet import ModelsConfig
from corral.common.errors import invalid
from corral.common.trust import Caller
from corral.gateway.bodies import (
    PATHS,
    WRITING_PATHS,
    Body,
    envelope_for,
    resolve_body,
    with_envelope,
    without_load_settings,
)
from corral.gateway.catalog import Pin
from corral.gateway.relay import Call
from corral.gateway.scheduling.conversations import mark_messages
from corral.gateway.scheduling.tickets import INTERACTIVE, Ticket, Want


def path_of(endpoint: pb.Endpoint.ValueType) -> str:
    if endpoint not in PATHS:
        raise invalid("There is no such endpoint.")
    return PATHS[endpoint]


def resolved(path: str, given: Body, pin: Pin, models: ModelsConfig) -> Body:
    return resolve_body(path, given, pin.facts, models.profile(pin.key), models.num_ctx)


def is_operator(caller: Caller, config: Config) -> bool:
    """Whether the caller may say what hosts have loaded. A run or a batch knows only its team."""
    return caller.admin or not config.teams or config.team(caller.team).admin


def permitted(given: Body, caller: Caller, config: Config) -> Body:
    """Ordinary clients send `num_ctx` and `keep_alive` unasked, so these are dropped, and not refused."""
    return given if is_operator(caller, config) else without_load_settings(given)


def call_for(
    request: pb.InferRequest, given: Body, pin: Pin, config: Config, caller: Caller, only_host: str = ""
) -> Call:
    path = path_of(request.endpoint)
    # A service has its body from Resolve, which judged it. Anybody else could only claim so.
    verbatim = request.resolved and (caller.service or is_operator(caller, config))
    if not verbatim:
        given = permitted(given, caller, config)
    body = resolved(path, given, pin, config.models)
    keep_alive: Any = given.get("keep_alive")
    if keep_alive is None:
        keep_alive = config.models.profile(pin.key).keep_alive
    text = request.body_json.encode() if verbatim else orjson.dumps(body)
    wire = with_envelope(text, envelope_for(path, body, request.model, keep_alive))
    if request.priority not in common_pb2.Priority.values():
        raise invalid("There is no such priority.")
    priority = request.priority or INTERACTIVE
    patient = caller.service and (bool(caller.run_id) or priority != INTERACTIVE)
    num_ctx = body["options"]["num_ctx"]
    want = Want(pin.key, num_ctx, caller.team, priority, request.digest, only_host, patient=patient)
    ticket = Ticket(want, *mark_messages(pin.key, body.get("messages", ())))
    stream = request.stream and path in WRITING_PATHS
    texts = len(body["input"]) if path == "/api/embed" and isinstance(body.get("input"), list) else 0
    return Call(pin, path, wire, ticket, stream, request.confirm_digest and bool(request.digest), texts)


def asks_to_unload(request: pb.InferRequest, given: Body) -> bool:
    has_nothing_to_answer = not given.get("messages") and not given.get("prompt")
    at_once = given.get("keep_alive") in (0, "0", "0s", "0m", "0h")
    return at_once and has_nothing_to_answer and path_of(request.endpoint) in WRITING_PATHS
