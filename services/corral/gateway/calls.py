"""Makes a call for the relay out of a request."""

from typing import Any

import orjson

from corral.api.v1 import common_pb2
from corral.api.v1 import gateway_pb2 as pb
from corral.common.config.fleet import ModelsConfig
from corral.common.errors import invalid
from corral.common.trust import Caller
from corral.gateway.bodies import PATHS, WRITING_PATHS, Body, resolve_body, with_envelope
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


def call_for(
    request: pb.InferRequest, given: Body, pin: Pin, models: ModelsConfig, caller: Caller, only_host: str = ""
) -> Call:
    path = path_of(request.endpoint)
    body = resolved(path, given, pin, models)
    keep_alive: Any = given.get("keep_alive")
    if keep_alive is None:
        keep_alive = models.profile(pin.key).keep_alive
    text = request.body_json.encode() if request.resolved else orjson.dumps(body)
    # A host always streams to us: only so can its silence be told from a long answer.
    wire = with_envelope(text, request.model, path in WRITING_PATHS, keep_alive)
    if request.priority not in common_pb2.Priority.values():
        raise invalid("There is no such priority.")
    priority = request.priority or INTERACTIVE
    patient = caller.service and (bool(caller.run_id) or priority != INTERACTIVE)
    num_ctx = body["options"]["num_ctx"]
    want = Want(pin.key, num_ctx, caller.team, priority, request.digest, only_host, patient=patient)
    ticket = Ticket(want, *mark_messages(pin.key, body.get("messages", ())))
    stream = request.stream and path in WRITING_PATHS
    return Call(pin, path, wire, ticket, stream, request.confirm_digest and bool(request.digest))


def asks_to_unload(request: pb.InferRequest, given: Body) -> bool:
    has_nothing_to_answer = not given.get("messages") and not given.get("prompt")
    at_once = given.get("keep_alive") in (0, "0", "0s", "0m", "0h")
    return at_once and has_nothing_to_answer and path_of(request.endpoint) in WRITING_PATHS
