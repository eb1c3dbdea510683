"""Answers a client's chat with a run of an agent."""

from collections.abc import AsyncGenerator
from dataclasses import replace

import orjson
from starlette.requests import Request

from corral.api.chat import (
    Chat,
    Image,
    Message,
    ModelResponse,
    Prompt,
    TokenUsage,
    ToolCall,
    ToolResult,
    assistant,
    joined,
)
from corral.api.errors import CorralError
from corral.api.v1 import agent_pb2 as pb
from corral.api.v1.common_pb2 import Placement
from corral.api.v1.gateway_pb2 import InferResponse
from corral.common.errors import unavailable
from corral.common.jsontext import to_json
from corral.common.peers import Peers, streaming
from corral.edge.run_reports import approval_notice, console_link, output_of, progress_of
from corral.inference.ollama_chat import options_body, response_line
from corral.inference.thinking import split_thinking


def objection_to_agent(asked: Chat | Prompt) -> str:
    """Why an agent cannot answer this request, which only a model can. Empty if it can."""
    if isinstance(asked, Prompt) and (asked.raw or asked.suffix):
        return "An agent continues no text; leave out `raw` and `suffix`, or name a model."
    chat = asked.settings if isinstance(asked, Prompt) else asked
    if chat.tool_choice == "required":
        return "An agent chooses its own calls; leave out `tool_choice`, or name a model."
    return "An agent gives no `logprobs`; leave that out, or name a model." if chat.logprobs else ""


def task_of(agent: str, chat: Chat, user: str) -> pb.Task:
    schema = {"type": "object"} if chat.output == "json" else chat.output
    options = options_body(replace(chat.sampling, other={}))  # a run may not set load options
    return pb.Task(
        agent=agent,
        messages=map(_message, chat.messages),
        functions=[
            pb.Function(
                name=tool.name, description=tool.description, parameters_json=to_json(tool.parameters)
            )
            for tool in chat.tools
        ],
        output_schema_json=to_json(schema) if schema else "",
        overrides=pb.AgentSettings(options_json=to_json(options) if options else ""),
        user=user,
    )


def _message(message: Message) -> pb.ChatMessage:
    calls = message.all(ToolCall)
    return pb.ChatMessage(
        role=message.role,
        text=message.text,
        images=[image.base64 for image in message.all(Image)],
        calls=[
            pb.ToolCall(id=call.id, name=call.name, arguments_json=to_json(call.arguments)) for call in calls
        ],
        call_id="".join(result.call_id for result in message.all(ToolResult)),
    )


async def run_replies(
    request: Request, task: pb.Task, model: str, headers: dict[str, str], *, stream: bool, to_prompt: bool
) -> AsyncGenerator[InferResponse, None]:
    """Runs the task, and yields its answer in the shape of a host's. It adds the run's id to `headers`."""
    peers: Peers = request.app.state.peers

    def reply(piece: ModelResponse) -> InferResponse:
        lines = response_line(replace(piece, model=model), to_prompt=to_prompt)
        return InferResponse(placement=builder.placement, lines=lines)

    settings = (await peers.agent.GetAgent(pb.GetAgentRequest(name=task.agent))).agent.settings
    is_plain = not (task.functions or task.output_schema_json or settings.output_schema_json)
    builder = _ReplyBuilder(request, stream=stream, is_plain=is_plain)
    if not any(message.text or message.images for message in task.messages):  # Ollama's way to load a model
        yield reply(ModelResponse(finish_reason="load"))
        return
    pieces = []
    async with streaming(peers.agent.StreamRun(pb.StreamRunRequest(task=task))) as responses:
        async for response in responses:
            headers["Corral-Run"] = response.event.run_id
            for piece in builder.pieces_of(response.event):
                if stream:
                    yield reply(piece)
                else:
                    pieces.append(piece)
    if not stream:
        yield reply(joined(pieces))


class _ReplyBuilder:
    """Turns a run's events into the pieces of one reply.

    A chat cannot take text back, and a run with tools or a schema may yet reject its answer. So such a
    run's drafts stream as thinking, and the answer follows once it stands.
    """

    def __init__(self, request: Request, *, stream: bool, is_plain: bool) -> None:
        """`is_plain` says that the run has no schema, and none of the client's functions."""
        self._request, self._stream, self._is_plain = request, stream, is_plain
        self.placement = Placement()
        self._is_live = False
        self._shown: list[str] = []
        self._mid_line = False
        self._last = pb.ModelStep()

    def pieces_of(self, event: pb.RunEvent) -> list[ModelResponse]:
        step = event.step
        if event.delta and self._is_live:
            self._shown.append(event.delta)
            return [ModelResponse(assistant(event.delta))]
        if thought := event.thinking or (event.delta if self._stream else ""):
            self._mid_line = not thought.endswith("\n")
            return [ModelResponse(assistant(thinking=thought))]
        if event.reset and self._shown:
            self._keep_only_the_answer()
        if event.HasField("placement"):
            self.placement = event.placement
        elif step.HasField("route"):
            self._is_live = self._stream and self._is_plain and not step.route.tools
        elif step.model.usage.prompt_tokens:
            self._last = step.model
        lines = "".join(f"{line}\n" for line in progress_of(event))
        if self._mid_line and (lines or event.reset):
            lines, self._mid_line = f"\n{lines}", False
        pieces = [ModelResponse(assistant(thinking=lines))] if lines else []
        return [*pieces, last] if (last := self._ending(event)) else pieces

    def _keep_only_the_answer(self) -> None:
        """A run starts its text again once a closing tag has shown that the first part was thinking."""
        _, answer = split_thinking(shown := "".join(self._shown))
        if answer == shown:
            raise _begun_anew()
        self._shown, self._is_live, self._stream = [answer] if answer else [], False, False

    def _rest_of(self, output: str) -> str:
        output, shown = output.lstrip(), "".join(self._shown).lstrip()
        if not output.startswith(shown.rstrip()):
            raise _begun_anew()
        return output[len(shown) :]

    def _ending(self, event: pb.RunEvent) -> ModelResponse | None:
        step = event.step
        match step.WhichOneof("kind"):
            case "end":
                message = assistant(self._rest_of(output_of(step.end)))
            case "approval_request":
                message = assistant(
                    approval_notice(step.approval_request, console_link(self._request, event.run_id))
                )
            case "result_request":
                calls = [_call(each, event.run_id) for each in step.result_request.calls]
                message = assistant(self._last.text, calls=calls)
            case _:
                return None
        # The last call's counts, since a client gauges its window by them. The team is charged for all.
        usage = TokenUsage(
            self._last.usage.prompt_tokens, self._last.usage.output_tokens, self._last.usage.host_seconds
        )
        return ModelResponse(message, "length" if self._last.cut_off else "stop", usage)


def _begun_anew() -> CorralError:
    return unavailable("The agent had to begin its answer anew; send the request again.")


def _call(call: pb.ToolCall, run_id: str) -> ToolCall:
    """The call, with an id that is unique in the whole chat. Its own is unique only within its run."""
    return ToolCall(call.name, orjson.loads(call.arguments_json), f"{call.id}_{run_id[-12:]}")
