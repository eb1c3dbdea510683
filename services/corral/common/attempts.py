"""The hosts that a failed model call tried, carried in its error."""

import json
from collections.abc import Sequence

from corral.api.errors import CorralError
from corral.api.v1.common_pb2 import FailedAttempt, Placement

_DETAIL = "attempts"
_MOST_CHARS = 4000  # gRPC allows 8 KiB of metadata, the error's message included


def with_attempts(error: CorralError, attempts: Sequence[FailedAttempt]) -> CorralError:
    """The error with the attempts in its details. If they do not all fit, the earliest are left out."""
    entries = [{"host": each.host, "kind": each.kind, "error": each.error} for each in attempts]
    while len(text := json.dumps(entries).replace("\x7f", " ")) > _MOST_CHARS:  # metadata is printable ASCII
        del entries[0]
    return CorralError(error.code, error.message, error.details | ({_DETAIL: text} if entries else {}))


def placement_of(error: CorralError) -> Placement:
    """The attempts that an error carries. The placement's host is the last one tried, if any."""
    attempts = [FailedAttempt(**entry) for entry in json.loads(error.details.get(_DETAIL, "[]"))]
    return Placement(host=attempts[-1].host if attempts else "", failed_attempts=attempts)
