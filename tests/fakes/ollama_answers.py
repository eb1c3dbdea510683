"""Writes a scripted reply to the wire, streamed or whole, in the shape of chat or generate."""

import asyncio
import secrets
import time
from dataclasses import replace
from datetime import UTC, datetime

import orjson
from aiohttp import web

from tests.fakes.ollama_script import Ending


def json_response(body, status=200):
    return web.Response(
        body=orjson.dumps(body), status=status, content_type="application/json", charset="utf-8"
    )


class Lines:
    """An NDJSON stream whose headers, like Ollama's, wait for its first line."""

    def __init__(self, http):
        self._http = http
        self.response = web.StreamResponse(headers={"Content-Type": "application/x-ndjson"})

    async def write(self, line):
        if not self.response.prepared:
            await self.response.prepare(self._http)
        await self.response.write(orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE))


def within_limits(reply, request, model, room):
    """The reply as this request lets it out: thinking only when it is on, and cut at `num_predict`.

    `room` is what the prompt leaves of the window. It counts only with `shift: false`.
    """
    if reply.thinking and ("thinking" not in model.capabilities or request.body.get("think") is False):
        reply = replace(reply, thinking=())
    limits = [
        int(request.options.get("num_predict") or 0),
        room + 1 if request.body.get("shift") is False else 0,
    ]
    limit = min((each for each in limits if each > 0), default=0)
    if not 0 < limit < len(reply.thinking) + len(reply.pieces):
        return reply
    thinking = reply.thinking[:limit]
    pieces = reply.pieces[: limit - len(thinking)]
    return replace(reply, thinking=thinking, pieces=pieces, tool_calls=(), done_reason="length")


def chunk(request, content="", thinking="", tool_calls=()):
    extras = {"thinking": thinking} if thinking else {}
    if request.path == "/api/generate":
        said = {"response": content, **extras}
    else:
        if tool_calls:
            extras["tool_calls"] = tool_calls
        said = {"message": {"role": "assistant", "content": content, **extras}}
    return {"model": request.body["model"], "created_at": datetime.now(UTC), **said, "done": False}


def wire_calls(reply):
    return [
        {"id": f"call_{secrets.token_hex(4)}", "function": {"index": i, "name": name, "arguments": arguments}}
        for i, (name, arguments) in enumerate(reply.tool_calls)
    ]


class Answer:
    """Made when a request arrives, so that its metrics cover the waiting too."""

    def __init__(self, http, request, token_seconds):
        self._http, self._request, self._token_seconds = http, request, token_seconds
        self._streamed = request.body.get("stream") is not False
        self._lines = Lines(http)
        self._arrived = self._lap_started = time.monotonic_ns()
        self.metrics = {}

    def lap(self, metric=None):
        now = time.monotonic_ns()
        if metric:
            self.metrics[metric] = max(now - self._lap_started, 1)
        self._lap_started = now

    async def send(self, reply):
        request, calls = self._request, wire_calls(reply)
        tokens = len(reply.thinking) + len(reply.pieces) + len(calls)
        if self._streamed:
            await self._stream(
                [{"thinking": piece} for piece in reply.thinking]
                + [{"content": piece} for piece in reply.pieces]
                + [{"tool_calls": [call]} for call in calls]
            )
            last = chunk(request)
        else:
            if self._token_seconds:
                await asyncio.sleep(tokens * self._token_seconds)
            last = chunk(request, "".join(reply.pieces), "".join(reply.thinking), calls)
        if reply.ending is not Ending.DONE:
            return await self._end_badly(reply, last)
        last |= self._summary(reply, tokens)
        if not self._streamed:
            return json_response(last)
        await self._lines.write(last)
        return self._lines.response

    async def _stream(self, parts):
        started = time.monotonic()
        for count, part in enumerate(parts, 1):
            if self._token_seconds:
                # Paced from the start, so that the event loop's lateness does not add up.
                await asyncio.sleep(started + count * self._token_seconds - time.monotonic())
            await self._lines.write(chunk(self._request, **part))

    def _summary(self, reply, tokens):
        self.lap("eval_duration")
        summary = {"done": True, "done_reason": reply.done_reason, **self.metrics}
        summary["total_duration"] = time.monotonic_ns() - self._arrived
        summary["eval_count"] = tokens + (reply.done_reason == "stop")  # the end-of-text token counts
        if self._request.path == "/api/generate" and not self._request.body.get("raw"):
            summary["context"] = list(range(summary["prompt_eval_count"] + tokens))
        return summary

    async def _end_badly(self, reply, unfinished):
        match reply.ending:
            case Ending.SILENCE:
                await asyncio.Event().wait()
            case Ending.CUT:
                self._http.transport.close()
            case Ending.NO_DONE if not self._streamed:
                return json_response(unfinished)
            case Ending.ERROR if self._lines.response.prepared:
                await self._lines.write({"error": reply.error})
            case Ending.ERROR:
                return json_response({"error": reply.error}, reply.status)
        return self._lines.response
