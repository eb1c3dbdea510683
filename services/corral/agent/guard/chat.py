"""One guarded chat call: ask, judge, correct, and answer in Ollama's own shape."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import replace
from typing import Any

from corral.agent import metrics
from corral.agent.guard.transcript import turn_of
from corral.agent.model_calls import reply_of
from corral.agent.preparing import traits_of
from corral.agent.records import Said
from corral.agent.turn.asking import next_ask
from corral.agent.turn.judging import judge
from corral.agent.turn.native import calling
from corral.agent.turn.showing import visible_text
from corral.agent.turn.state import Ask, Reply, Turn
from corral.api.errors import Code, CorralError
from corral.api.v1 import agent_pb2, checkpoint_pb2
from corral.api.v1.common_pb2 import Placement
from corral.api.v1.gateway_pb2 import InferRequest, InferResponse, ResolveRequest
from corral.common.jsontext import parse_object, to_json
from corral.common.peers import streaming
from corral.common.replies import chat_line, merged, parse_lines
from corral.common.runtime import Runtime

_RETRIES = 2
_SUMMED = ("total_duration", "prompt_eval_count", "prompt_eval_duration", "eval_count", "eval_duration")


class GuardedChat:
    def __init__(self, request: agent_pb2.GuardChatRequest, runtime: Runtime) -> None:
        self._request, self._call, self._runtime = request, request.call, runtime
        self._body = parse_object(self._call.body_json, "The body")
        self._answers: list[dict[str, Any]] = []
        self._placement, self._begun = Placement(), False
        self._shown, self._thought = "", False

    async def replies(self) -> AsyncGenerator[InferResponse, None]:
        turn = await self._first_turn()
        original: Reply | None = None
        while True:
            ask, failure = self._next_ask(turn), ""
            replies: list[dict[str, Any]] = []
            # What has been sent cannot be taken back, so a retry shows nothing until it is judged.
            is_shown = self._call.stream and not self._shown and not turn.rejected
            try:
                async with aclosing(
                    self._ask(ask, replies, visible_text(turn, ask) if is_shown else None)
                ) as parts:
                    async for part in parts:
                        yield part
            except CorralError as error:
                if error.reason != "model_output":
                    raise
                failure = error.message
            self._answers.append(whole := merged(replies))
            message = whole.get("message", {}) | {"logprobs": whole.get("logprobs")}
            reply = reply_of(message, whole.get("done_reason", ""), failure)
            metrics.count_reply(said := judge(turn, ask, reply))
            if said.fault == "unfounded" and self._shown:
                said = Said(text=reply.content)
            if ask.expecting == "anything" and not turn.rejected:
                original = reply
            if said.purpose != "turn":
                turn = replace(turn, asides=(said,))
            elif said.correction and len(turn.rejected) < _RETRIES:
                turn = replace(turn, rejected=(*turn.rejected, said))
            else:
                yield self._last(said, reply, original)
                return

    async def _first_turn(self) -> Turn:
        peers, config = self._runtime.peers, self._runtime.config
        resolved = await peers.gateway.Resolve(ResolveRequest(model=self._call.model, body_json="{}"))
        # Guidance spoils calls that the model would make correctly by itself.
        model = traits_of(resolved, config).model_copy(update={"guided": False})
        return turn_of(self._body, model, config.agent, must_call=self._request.require_call)

    def _next_ask(self, turn: Turn) -> Ask:
        if "tools" in turn.model.capabilities and not (turn.must_call or turn.rejected):
            return Ask(self._body, "anything")
        ask = next_ask(turn)
        theirs = {key: value for key, value in self._body.items() if key not in ("tools", "format")}
        given = self._body.get("options")
        options = (given if isinstance(given, dict) else {}) | ask.body.get("options", {})
        return replace(ask, body=theirs | ask.body | {"options": options})

    async def _ask(
        self, ask: Ask, replies: list[dict[str, Any]], visible: Callable[[str], str] | None
    ) -> AsyncGenerator[InferResponse, None]:
        peers = self._runtime.peers
        call = InferRequest(
            model=self._call.model,
            body_json=to_json(ask.body),
            stream=bool(visible),
            priority=self._call.priority,
        )
        reusing = self._request.reuse
        rpc: Any = (
            peers.checkpoint.ReuseChat(checkpoint_pb2.ReuseChatRequest(call=call))
            if reusing
            else peers.gateway.Infer(call)
        )
        async with streaming(rpc) as responses:
            async for response in responses:
                response = response.reply if reusing else response
                if response.HasField("placement"):
                    self._placement = response.placement
                replies += (added := parse_lines(response.lines))
                message = merged(added).get("message", {})
                if visible:
                    text, thinking = visible(message.get("content", "")), message.get("thinking")
                    self._shown, self._thought = self._shown + text, self._thought or bool(thinking)
                    if text or thinking:
                        yield self._response(
                            chat_line(self._call.model, {"content": text, "thinking": thinking})
                        )

    def _last(self, said: Said, reply: Reply, original: Reply | None) -> InferResponse:
        calls = () if said.correction else said.calls
        if not calls and original and original.content.strip() and reply is not original:
            text = original.content
        elif said.correction:
            if reply.failure:
                raise CorralError(Code.ABORTED, reply.failure, {"reason": "model_output"})
            text = reply.content
        else:
            text = said.text
        message = calling(_not_yet_shown(text, self._shown), calls)
        message["thinking"] = "" if self._thought else reply.thinking
        ending = {key: value for key, value in self._answers[-1].items() if key not in ("message", "model")}
        ending |= {key: sum(answer.get(key, 0) for answer in self._answers) for key in _SUMMED}
        if not self._body.get("logprobs"):
            ending.pop("logprobs", None)
        return self._response(
            chat_line(self._call.model, message, **{"done_reason": "stop"} | ending | {"done": True})
        )

    def _response(self, lines: str) -> InferResponse:
        placement, self._begun = None if self._begun else self._placement, True
        return InferResponse(placement=placement, lines=lines)


def _not_yet_shown(text: str, shown: str) -> str:
    for whole, part in ((text, shown), (text.lstrip(), shown.lstrip())):
        if whole.startswith(part):
            return whole[len(part) :]
    return ""
