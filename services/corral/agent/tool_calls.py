"""A run's calls to its tools, through the broker."""

import asyncio

from corral.agent.moves import CallTools
from corral.agent.preparing import tool_of
from corral.agent.records import Call, Result
from corral.agent.shortlist import FIND_TOOLS, find_tools
from corral.api.errors import Code, CorralError
from corral.api.v1 import broker_pb2
from corral.common.jsontext import to_json
from corral.common.peers import Peers
from corral.common.tasks import cancel_all

# With these the broker has refused the call. With any other error it may have run.
_REFUSALS = (Code.NOT_FOUND, Code.PERMISSION_DENIED, Code.INVALID_ARGUMENT, Code.RESOURCE_EXHAUSTED)


async def call_tools(move: CallTools, peers: Peers) -> list[Result]:
    tasks = [asyncio.create_task(_call(call, move, peers)) for call in move.calls]
    try:
        return await asyncio.gather(*tasks)
    finally:
        await cancel_all(task for task in tasks if not task.done())


async def _call(call: Call, move: CallTools, peers: Peers) -> Result:
    tool = next(tool for tool in move.tools if tool.name == call.name)
    if tool == FIND_TOOLS:
        return find_tools(call, move.tools)
    try:
        request = broker_pb2.CallToolRequest(name=call.name, arguments_json=to_json(call.arguments))
        outcome = await peers.broker.CallTool(request)
    except CorralError as error:
        if error.code not in _REFUSALS:
            raise
        return Result(call_id=call.id, name=call.name, text=error.message, is_error=True)
    return Result(
        call_id=call.id,
        name=call.name,
        text=outcome.text,
        is_error=outcome.is_error,
        images=tuple(outcome.images),
        sources=tuple(outcome.sources),
        unlocked=tuple(map(tool_of, outcome.unlocked)),
        keep=tool.keep_results and not outcome.is_error,
    )
