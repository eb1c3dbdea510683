"""The `corral` command with neither records nor a request log, as the peer to compare with."""

from corral.cli.main import main
from corral.common.call_records import CallRecord
from corral.common.trust import Caller
from corral.edge.middleware import Middleware
from corral.gateway.records.recorder import Recorder


class NoRecording:
    record, text = CallRecord.begin(Caller("bench")), None

    def __enter__(self):
        return self

    def nothing(self, *_, **__):
        pass

    __exit__ = granted = first_token = released = try_failed = nothing


if __name__ == "__main__":
    Recorder.begin = lambda *_: NoRecording()
    Middleware._account_for = lambda *_: None
    main()
