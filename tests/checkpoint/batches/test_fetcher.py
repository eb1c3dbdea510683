from types import SimpleNamespace

import pytest

from corral.api.errors import CorralError
from corral.api.v1 import checkpoint_pb2 as pb
from corral.checkpoint.batches.fetcher import AnswerFetcher
from corral.common.errors import unavailable


class StoreWhoseHostComesBack:
    is_back = False

    async def complete(self, call, priority, stream):
        if not self.is_back:
            self.is_back = True
            raise unavailable("No host could serve it.")
        yield pb.CompleteResponse(answer=pb.Answer())


async def test_a_run_that_goes_on_after_a_restart_waits_for_its_host_and_a_new_one_does_not(monkeypatch):
    monkeypatch.setattr("corral.checkpoint.batches.fetcher._FIRST_PATIENCE_SECONDS", 0)

    def fetch(report):
        fetcher = AnswerFetcher(StoreWhoseHostComesBack(), pb.RunBatchRequest(), report)
        return fetcher.fetch(SimpleNamespace(key="key", call=None))

    assert await fetch(pb.Batch(calls=44))
    with pytest.raises(CorralError, match="No host"):
        await fetch(pb.Batch())
