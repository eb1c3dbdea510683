"""Parses an RPC's request, once its caller is known and there is memory for it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from google.protobuf import message_factory
from google.protobuf.descriptor import Descriptor
from google.protobuf.message import DecodeError

from corral.common.errors import invalid
from corral.common.jsontext import MAX_VALUES
from corral.common.request_memory import RequestMemory
from corral.common.trust import Caller
from corral.hosting.protobuf_values import count_values

_GRPCS_OWN_COPIES = 2


@contextmanager
def memory_for(data: bytes, kind: Descriptor, caller: Caller, memory: RequestMemory) -> Iterator[None]:
    with memory.reserving(caller.team, transport_bytes=_GRPCS_OWN_COPIES * len(data)) as reservation:
        reservation.hold_body(len(data), 0)  # refuses early, before the costly count of values
        values = min(data.count(b",") + data.count(b"[") + data.count(b"{"), MAX_VALUES)
        if not caller.service:  # a service has checked its own caller's request
            with _as_invalid(kind):
                values += count_values(data, kind)
            memory.rate.count_values(caller.team, len(data), values)
        reservation.hold_body(len(data), values)
        yield


def parse_request(data: bytes, kind: Descriptor) -> Any:
    with _as_invalid(kind):
        return message_factory.GetMessageClass(kind).FromString(data)


@contextmanager
def _as_invalid(kind: Descriptor) -> Iterator[None]:
    try:
        yield
    except DecodeError as error:
        raise invalid(f"The request is not a {kind.full_name}; check the client's stubs.") from error
