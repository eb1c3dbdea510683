"""Every try of a host is on record: in the placement or the error, and in the log."""

import json

import pytest
from structlog.testing import capture_logs

from corral.api.errors import CorralError
from corral.api.v1 import checkpoint_pb2
from corral.api.v1.common_pb2 import FailedAttempt
from corral.common.attempts import placement_of, with_attempts
from corral.common.errors import unavailable
from tests.fakes.ollama import fails
from tests.fixtures.fleet import ask, hosts_config

CRASH = FailedAttempt(host="gpu-1", kind="host_error", error="the runner crashed – twice")


@pytest.fixture
async def fleet(start, ollama, new_host):
    """A stack whose first host crashes at every call, and its second host."""
    ollama.reply = lambda body: fails(500, CRASH.error)
    first, second = hosts_config([ollama, host := await new_host()])
    stack = await start(
        "checkpoint", hosts=[first | {"priority": 1}, second], gateway={"policy": "least_inflight"}
    )
    return stack, host


async def complete(stack):
    body = json.dumps({"messages": [{"role": "user", "content": "Hi."}]})
    request = checkpoint_pb2.CompleteRequest(model="small", body_json=body)
    return [event async for event in stack.peers.checkpoint.Complete(request)][-1].answer


async def test_an_answer_names_the_hosts_that_failed_before_it_unless_it_is_reused(fleet):
    stack, _ = fleet

    fresh, reused = (await complete(stack)).placement, (await complete(stack)).placement

    assert (fresh.host, list(fresh.failed_attempts)) == ("gpu-2", [CRASH])
    assert (reused.host, list(reused.failed_attempts)) == ("gpu-2", [])


async def test_a_refusal_names_its_host_and_those_before_it(fleet):
    stack, second = fleet
    second.reply = lambda body: fails(400, "no swordfish here")

    with capture_logs() as logs, pytest.raises(CorralError, match="gpu-2 refused") as raised:
        await complete(stack)

    refusal = FailedAttempt(host="gpu-2", kind="request", error="no swordfish here")
    assert list(placement_of(raised.value).failed_attempts) == [CRASH, refusal]
    failed = [
        (each["attempt"], each["host"], each["kind"]) for each in logs if each["event"] == "call failed"
    ]
    assert (failed, "swordfish" in str(logs)) == (
        [(1, "gpu-1", "host_error"), (2, "gpu-2", "request")],
        False,
    )
    assert (await ask(stack)).headers["corral-failed"] == "gpu-1=host_error, gpu-2=request"


async def test_a_models_stored_failure_names_its_host(fleet):
    stack, second = fleet
    second.will_say(fails(500, "error parsing tool call: x"))

    placement = (await complete(stack)).placement

    assert placement.host == "gpu-2"
    assert [each.kind for each in placement.failed_attempts] == ["host_error", "model_output"]


def test_of_very_many_attempts_an_error_keeps_the_last_that_fit():
    attempts = [FailedAttempt(host=f"gpu-{n}", kind="busy", error="ü" * 300) for n in range(200)]

    error = with_attempts(unavailable("No host."), attempts)

    assert (placement_of(error).host, len(str(error.details)) < 8192) == ("gpu-199", True)
