"""Fetches a run's answers: within its budget, and through outages."""

import asyncio
import time
from contextlib import aclosing

from corral.api.errors import Code, CorralError
from corral.api.v1 import checkpoint_pb2 as pb
from corral.api.v1.common_pb2 import PRIORITY_BATCH
from corral.checkpoint.batches.attempts import Attempt
from corral.checkpoint.replies import OVERFLOW, Reply
from corral.checkpoint.store import Store
from corral.common.attempts import placement_of

_PATIENCE_SECONDS, _FIRST_PATIENCE_SECONDS = 300, 10
_LONGEST_PAUSE_SECONDS = 10
_MOST_FAILURES = 3
_LOOP = "the host broke the answer off, as it does when a model repeats one token"


class AnswerFetcher:
    def __init__(self, store: Store, request: pb.RunBatchRequest, report: pb.Batch) -> None:
        self._store, self._request, self._report = store, request, report
        self._in_flight: set[str] = set()
        self._answers = 0
        self._failing_since: float | None = None
        self.last_failure = ""
        """The error of a call that hosts kept failing while they served others."""

    @property
    def is_out_of_calls(self) -> bool:
        return self._request.HasField("max_calls") and self._report.calls >= self._request.max_calls

    async def fetch(self, attempt: Attempt) -> bool:
        """Whether its answer is stored now. Raises when the run cannot go on."""
        shared = attempt.key in self._in_flight
        promised = self._report.calls + len(self._in_flight)
        if self._request.HasField("max_calls") and promised >= self._request.max_calls and not shared:
            return False
        self._in_flight.add(attempt.key)
        try:
            answer = await self._ask_with_retries(attempt)
        finally:
            if not shared:
                self._in_flight.discard(attempt.key)
        if answer and not answer.reused:
            usage = self._report.usage
            self._report.calls += 1
            usage.prompt_tokens += answer.usage.prompt_tokens
            usage.output_tokens += answer.usage.output_tokens
            usage.host_seconds += answer.usage.host_seconds
        return answer is not None

    async def _ask_with_retries(self, attempt: Attempt) -> pb.Answer | None:
        failures, pause, answers_before = 0, 0.1, self._answers
        while failures < _MOST_FAILURES:
            try:
                answer = await self._ask(attempt)
            except CorralError as error:
                self._report.error = cause = error.message
                if error.code is Code.UNAVAILABLE:
                    self._raise_if_out_of_patience(error)
                    failures += self._answers > answers_before
                elif error.code is not Code.RESOURCE_EXHAUSTED:  # a full queue is what a batch gives way to
                    raise
                answers_before = self._answers
                await asyncio.sleep(pause := min(2 * pause, _LONGEST_PAUSE_SECONDS))
            else:
                self._answers += 1
                self._failing_since, self._report.error = None, ""
                return answer
        self.last_failure = cause
        return None

    def _raise_if_out_of_patience(self, error: CorralError) -> None:
        self._failing_since = self._failing_since or time.monotonic()
        has_begun = self._answers or self._report.calls  # the report also counts those before a restart
        usual = _PATIENCE_SECONDS if has_begun else _FIRST_PATIENCE_SECONDS
        patience = self._request.patience_seconds if self._request.HasField("patience_seconds") else usual
        if time.monotonic() - self._failing_since >= patience:
            raise error

    async def _ask(self, attempt: Attempt) -> pb.Answer:
        try:
            async with aclosing(self._store.complete(attempt.call, PRIORITY_BATCH, stream=False)) as events:
                return (await anext(events)).answer
        except CorralError as error:
            if error.reason == OVERFLOW:
                failed = pb.Answer(done_reason=OVERFLOW, failure=error.message)
            elif error.reason == "unfinished":
                failed = pb.Answer(failure=_LOOP)
            else:
                raise
            failed.placement.CopyFrom(placement_of(error))
        failed.message_json = Reply().message_json
        return await self._store.keep(attempt.call, failed)
