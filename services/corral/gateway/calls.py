"""A call as the relay takes it from host to host, and how a request becomes one."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

import orjson

from corral.api.v1 import common_pb2
from corral.api.v1 import gateway_pb2 as pb
from corral.api.v1.common_pb2 import FailedAttempt
from corral.common.answer_memory import AnswerMemory
from corral.common.config import Config
from corral.common.config.fleet import ModelsConfig
from corral.common.errors import invalid
from corral.common.jsontext import parse_object
from corral.common.trust import Caller
from corral.gateway.catalog import Pin
from corral.gateway.faults import Fault
from corral.gateway.ollama_format import requests
from corral.gateway.ollama_format.bodies import (
    PATHS,
    WRITING_PATHS,
    Body,
    envelope_for,
    fitted,
    load_options_of,
    resolve_body,
    with_envelope,
    without_load_settings,
)
from corral.gateway.scheduling.conversations import mark_messages
from corral.gateway.scheduling.tickets import INTERACTIVE, Ticket, Want
from corral.gateway.windows import largest_window, windows_to_try
from corral.inference.ollama_chat import CALL_IDS, with_call_ids

_PRIORITIES = frozenset(common_pb2.Priority.values())


@dataclass(slots=True)
class ModelCall:
    pin: Pin
    path: str
    wire: bytes
    options: Body
    """Those in `wire`."""
    ticket: Ticket
    windows: tuple[int, ...] = ()
    """Those that it may grow to, smallest first. With none, it must keep to the window that it names."""
    may_truncate: bool = False
    """Once no window is large enough."""
    may_shift: bool = False
    """Once it is truncated, its answer may push out more of the prompt."""
    stream: bool = False
    is_stored: bool = False
    texts_to_embed: int = 0
    needs: frozenset[str] = frozenset()
    """Capabilities."""
    by_alias: bool = False
    fallback: Callable[[], Awaitable["ModelCall"]] | None = None
    """Makes the call for the alias's next model."""
    arrived: float = field(default_factory=time.monotonic)
    truncated: bool = False
    was_granted: bool = False
    failures: dict[str, Fault] = field(default_factory=dict)
    """By host, in the order of the tries."""
    unfit: frozenset[str] = frozenset()
    """The hosts whose window cannot hold it, or whose model lacks one of its `needs`."""
    earlier_attempts: list[FailedAttempt] = field(default_factory=list)
    """With the alias's other models."""
    memory: AnswerMemory = field(default_factory=AnswerMemory)

    @property
    def failed_attempts(self) -> list[FailedAttempt]:
        own = [FailedAttempt(host=host, kind=f.kind, error=f.text) for host, f in self.failures.items()]
        return self.earlier_attempts + own

    def ticket_without(self, *hosts: str) -> Ticket:
        """A ticket with an age keeps its place in the queue, and is not counted against a rate again."""
        want = self.ticket.want._replace(failed_on=self.unfit.union(self.failures, hosts))
        return self.ticket._replace(want=want, age=time.monotonic() - self.arrived if self.was_granted else 0)

    def wire_for(self, num_ctx: int) -> bytes:
        return fitted(self.wire, self.options, num_ctx, truncate=self.truncated)

    async def next_model(self) -> "ModelCall | None":
        if not self.fallback:
            return None
        call = await self.fallback()
        call.arrived, call.was_granted, call.memory = self.arrived, self.was_granted, self.memory
        call.earlier_attempts = self.failed_attempts
        return call


def path_of(endpoint: pb.Endpoint.ValueType) -> str:
    if endpoint not in PATHS:
        raise invalid("There is no such endpoint.")
    return PATHS[endpoint]


def resolved(path: str, given: Body, pin: Pin, models: ModelsConfig, *, for_client: bool = False) -> Body:
    return resolve_body(
        path, given, pin.facts, models.profile(pin.key), models.num_ctx, for_client=for_client
    )


def is_operator(caller: Caller, config: Config) -> bool:
    """Whether the caller may say what hosts have loaded. A run or a batch knows only its team."""
    return caller.admin or not config.teams or config.team(caller.team).admin


def permitted(given: Body, caller: Caller, config: Config) -> Body:
    """Ordinary clients send `num_ctx` and `keep_alive` unasked, so these are dropped, and not refused."""
    return given if is_operator(caller, config) else without_load_settings(given)


def windows_for(
    path: str, given: Body, body: Body, chars: int, pin: Pin, models: ModelsConfig
) -> tuple[int, ...]:
    """`body` is `given`, resolved. A request that names its window, or is cut to it, gets no other."""
    first = requests.window_of(body)
    if path not in WRITING_PATHS or requests.is_cut_to_window(body) or requests.names_window(given):
        return (first,)
    return windows_to_try(first, largest_window(pin.key, first, pin.facts, models), chars)


def call_for(
    request: pb.InferRequest, given: Body, pin: Pin, config: Config, caller: Caller, only_host: str = ""
) -> ModelCall:
    path, profile = path_of(request.endpoint), config.models.profile(pin.key)
    # A service has its body from Resolve, which judged it. Anybody else could only claim so.
    verbatim = request.resolved and (caller.service or is_operator(caller, config))
    if not verbatim:
        given = permitted(given, caller, config)
    body = resolved(path, given, pin, config.models, for_client=not request.resolved)
    by_alias = config.models.alias_named(request.model) is not None
    envelope = envelope_for(path, given, body, pin.name if by_alias else request.model, profile)
    chars = requests.prompt_chars(body) if path in WRITING_PATHS else 0
    windows = () if verbatim else windows_for(path, given, body, chars, pin, config.models)
    priority = _priority_of(request)
    want = Want(
        pin.key,
        windows[0] if windows else requests.window_of(body),
        caller.team,
        priority,
        request.digest,
        only_host,
        patient=caller.service and (bool(caller.run_id) or priority != INTERACTIVE),
        exact_window=bool(verbatim or only_host or requests.is_cut_to_window(body)),
        load_options=load_options_of(body),
    )
    return ModelCall(
        pin,
        path,
        with_envelope(_text(request, given, body, verbatim), envelope),
        requests.options_of(body),
        Ticket(want, mark_messages(pin.key, requests.roles_and_texts(body)), chars),
        windows,
        may_truncate=not verbatim and requests.may_truncate(given, profile),
        may_shift="shift" not in body,
        stream=request.stream and path in WRITING_PATHS,
        is_stored=request.confirm_digest and bool(request.digest),
        texts_to_embed=requests.texts_to_embed(path, body),
        needs=requests.capabilities_used(body),
        by_alias=by_alias,
    )


def _text(request: pb.InferRequest, given: Body, body: Body, verbatim: bool) -> bytes:
    ids = given.get(CALL_IDS)
    if request.tool_call_ids_json:
        ids = parse_object(f'{{"ids":{request.tool_call_ids_json}}}', f"`{CALL_IDS}`")["ids"]
    return request.body_json.encode() if verbatim and not ids else orjson.dumps(with_call_ids(body, ids))


def _priority_of(request: pb.InferRequest) -> int:
    if request.priority not in _PRIORITIES:
        raise invalid("There is no such priority.")
    return request.priority or INTERACTIVE
