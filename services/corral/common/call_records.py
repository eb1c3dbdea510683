"""The record of a model call or of a refusal, and the buffer in which records wait to be written."""

import random
import time
import zlib
from collections import Counter
from dataclasses import dataclass, fields
from datetime import UTC, datetime, timedelta
from itertools import count
from typing import Self

import orjson

from corral.api.errors import Code, CorralError
from corral.api.v1 import calls_pb2 as pb
from corral.common import metrics
from corral.common.attribution import label, request_id_for
from corral.common.trust import Caller

NO_TEAM = ""
"""That of a request without a valid key."""
RECORDED = "recorded"
"""A detail of an error that has its record, so that no service above makes a second."""

_COUNTER_BITS = 10
_EPOCH = datetime.fromtimestamp(0, UTC)
_LONGEST_ERROR = 600
_MAY_QUOTE_THE_PROMPT = (Code.INVALID_ARGUMENT, Code.ABORTED, Code.FAILED_PRECONDITION, Code.UNKNOWN)
_OWN_WORDS = ("too_large", "context_overflow")
_MOST_WAITING = 50_000
_REFUSALS_A_MINUTE, _STRANGERS_A_MINUTE = 600, 60

DROPPED = metrics.counter("call_records_dropped_total", "Records of calls that could not be written.")

_counter = count(random.getrandbits(_COUNTER_BITS))


def number_at(moment: datetime) -> int:
    """The lowest number that a record of this moment can have."""
    return min(max((moment - _EPOCH) // timedelta(microseconds=1) << _COUNTER_BITS, 0), 2**63 - 1)


def _number(microseconds: int, tiebreak: int) -> int:
    return microseconds << _COUNTER_BITS | tiebreak % (1 << _COUNTER_BITS)


@dataclass
class CallRecord:
    """calls.proto says what the fields mean."""

    number: int
    """When it started, in microseconds, and then ten bits of a counter. It orders records, and dates them."""
    team: str
    run_id: str
    request_id: str
    route: str
    key_id: str
    user: str
    agent: str
    batch: str
    model: str = ""
    alias: str = ""
    host: str = ""
    host_reason: str = ""
    failed_attempts_json: str = "[]"
    wait_seconds: float = 0
    first_token_seconds: float = 0
    seconds: float = 0
    host_seconds: float = 0
    load_seconds: float = 0
    prompt_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    outcome: str = "ok"
    status: int = 200
    reason: str = ""
    error: str = ""
    repeats: int = 0

    @classmethod
    def begin(cls, caller: Caller, seconds_ago: float = 0) -> Self:
        number = _number(time.time_ns() // 1000 - int(seconds_ago * 1e6), next(_counter))
        record = cls(number, caller.team, caller.run_id, *caller.attribution)
        record.request_id = record.request_id or request_id_for("")
        return record

    def end_with(self, error: CorralError) -> None:
        self.status, self.reason = error.http_status, error.reason or error.code.value
        self.outcome = "failed" if self.host or self.status >= 500 else "refused"
        if error.code not in _MAY_QUOTE_THE_PROMPT or error.reason in _OWN_WORDS:
            self.error = label(error.message, _LONGEST_ERROR)

    def as_message(self) -> pb.CallRecord:
        message = pb.CallRecord(
            id=self.request_id,
            failed_attempts=orjson.loads(self.failed_attempts_json),
            **{name: getattr(self, name) for name in _SAME_IN_MESSAGE},
        )
        message.started_at.FromMicroseconds(self.number >> _COUNTER_BITS)
        return message

    @classmethod
    def from_message(cls, message: pb.CallRecord) -> Self:
        """For one that tried no host. The same message gets the same number, so it is stored only once."""
        same = {name: getattr(message, name) for name in _SAME_IN_MESSAGE}
        number = _number(message.started_at.ToMicroseconds(), zlib.crc32(message.id.encode()))
        return cls(number, request_id=message.id, **same)


_SAME_IN_MESSAGE = [
    each.name for each in fields(CallRecord) if each.name in pb.CallRecord.DESCRIPTOR.fields_by_name
]


class RecordBuffer:
    """A refusal costs its caller nothing, so past a rate, one record stands for many of a team's."""

    def __init__(self) -> None:
        self._records: list[CallRecord] = []
        self._minute, self._refusals = 0, Counter[str]()
        self._folded: dict[str, CallRecord] = {}

    def add(self, record: CallRecord) -> None:
        if record.status != 200 and not record.host and self._is_in_a_flood(record.team):
            if earlier := self._folded.get(record.team):
                record.repeats += earlier.repeats + 1
            self._folded[record.team] = record
        elif len(self._records) < _MOST_WAITING:
            self._records.append(record)
        else:
            count_as_dropped([record])

    def _is_in_a_flood(self, team: str) -> bool:
        if (minute := int(time.monotonic() // 60)) != self._minute:
            self._minute, self._refusals = minute, Counter()
        self._refusals[team] += 1
        return self._refusals[team] > (_STRANGERS_A_MINUTE if team == NO_TEAM else _REFUSALS_A_MINUTE)

    def take(self) -> list[CallRecord]:
        records, self._records = [*self._records, *self._folded.values()], []
        self._folded.clear()
        return records

    def put_back(self, records: list[CallRecord]) -> None:
        self._records[:0] = records
        count_as_dropped(self._records[_MOST_WAITING:])
        del self._records[_MOST_WAITING:]


def count_as_dropped(records: list[CallRecord]) -> None:
    DROPPED.inc(sum(1 + record.repeats for record in records))
