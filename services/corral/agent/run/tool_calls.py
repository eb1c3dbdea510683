"""A run's calls to its tools, through the broker."""

import asyncio
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from datetime import UTC, datetime

from corral.agent.decisions.actions import CallTools
from corral.agent.definitions.expectations import scope_message
from corral.agent.setup import files
from corral.agent.setup.preparing import tool_of
from corral.agent.state.records import ApprovalRequest, Call, Passage, Result
from corral.agent.turn.shortlist import FIND_TOOLS, find_tools
from corral.api.errors import Code, CorralError
from corral.api.v1 import broker_pb2
from corral.common.jsontext import to_json
from corral.common.peers import Peers, streaming
from corral.common.tasks import cancel_all

# These codes mean that the broker refused the call. After any other error, the tool may have run.
_REFUSALS = (Code.NOT_FOUND, Code.PERMISSION_DENIED, Code.INVALID_ARGUMENT, Code.RESOURCE_EXHAUSTED)

show_progress: ContextVar[Callable[[str], None]] = ContextVar("show_progress")
"""Reports a tool's progress to the watchers of the current run."""


async def call_tools(
    action: CallTools, peers: Peers, passages: Sequence[Passage]
) -> list[Result | ApprovalRequest]:
    """Runs the calls at once.

    If the broker requires approvals, the first request for one follows the results.
    """
    tasks = [asyncio.create_task(_call(call, action, peers, passages)) for call in action.calls]
    try:
        steps = await asyncio.gather(*tasks)
    finally:
        await cancel_all(task for task in tasks if not task.done())
    requests = [step for step in steps if isinstance(step, ApprovalRequest)]
    return [*(step for step in steps if isinstance(step, Result)), *requests[:1]]


async def needs_approval(call: Call, peers: Peers) -> bool:
    """Whether the current config requires approval for the call.

    True also while the tool's server is down.
    """
    listing = await peers.broker.ListTools(broker_pb2.ListToolsRequest())
    return all(tool.needs_approval for tool in listing.tools if tool.name == call.name)


async def _call(
    call: Call, action: CallTools, peers: Peers, passages: Sequence[Passage]
) -> Result | ApprovalRequest:
    tool = next(tool for tool in action.tools if tool.name == call.name)
    if tool == FIND_TOOLS:
        return find_tools(call, action.tools)
    if tool == files.SEARCH_ATTACHMENTS:
        return await asyncio.to_thread(files.search, call, passages)
    try:
        outcome = await _ask_broker(call, action, peers)
    except CorralError as error:
        if error.reason == "needs_approval" and call.id not in action.approvals:  # the config has changed
            return ApprovalRequest(call=call, expires_at=datetime.now(UTC) + action.approval_wait)
        if error.code not in _REFUSALS:
            raise
        return Result(call_id=call.id, name=call.name, text=error.message, is_error=True)
    return Result(
        call_id=call.id,
        name=call.name,
        text=outcome.text,
        is_error=outcome.is_error,
        # An unknown outcome forbids a repeat.
        outcome_unknown=outcome.outcome_unknown and not tool.idempotent,
        warnings=(outcome.text,) if outcome.outcome_unknown else (),
        images=tuple(outcome.images),
        sources=tuple(outcome.sources),
        unlocked=tuple(map(tool_of, outcome.unlocked)),
        keep=tool.keep_results and not outcome.is_error,
        allows=tuple(outcome.allowed_tools.names),
    )


async def _ask_broker(call: Call, action: CallTools, peers: Peers) -> broker_pb2.CallToolResponse:
    request = broker_pb2.CallToolForRunRequest(call=_message(call), scopes=map(scope_message, action.scopes))
    if approval := action.approvals.get(call.id):
        request.approval.call.CopyFrom(_message(approval.call))
        request.approval.for_session = approval.for_session
    async with streaming(peers.broker.CallToolForRun(request)) as messages:
        async for message in messages:
            if message.HasField("progress"):
                show_progress.get()(f"{call.name}: {message.progress}")
    return message.result


def _message(call: Call) -> broker_pb2.CallToolRequest:
    return broker_pb2.CallToolRequest(name=call.name, arguments_json=to_json(call.arguments))
