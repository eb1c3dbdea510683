"""What the fake llama.cpp and the fake vLLM share. They take the fake Ollama's scripts and hooks."""

import asyncio
import json
import secrets
from dataclasses import replace

import orjson
from aiohttp import web

from tests.fakes.ollama_answers import json_response
from tests.fakes.ollama_models import embed, tokenize, unit_length
from tests.fakes.ollama_requests import Received, Refusal, parse_body, prompt_tokens
from tests.fakes.ollama_routes import ask, is_check_of_an_answer, is_fault, send_fault
from tests.fakes.ollama_script import Ending, says

INFERENCE = ("/v1/chat/completions", "/v1/completions", "/v1/embeddings")


def name_of(model):
    return model.name.removesuffix(":latest")


def as_ollamas(body):
    """Enough of the request for `prompt_tokens`, and for a `reply` function that was written for Ollama."""
    schema = (body.get("response_format") or {}).get("json_schema", {}).get("schema")
    messages = [each | {"content": text_of(each.get("content"))} for each in body.get("messages", ())]
    return body | {"messages": messages, "format": schema}


def text_of(content):
    return " ".join(part.get("text", "<image>") for part in content) if isinstance(content, list) else content


def has_images(body):
    return any(isinstance(each.get("content"), list) for each in body.get("messages", ()))


def thinks(body, model):
    return "thinking" in model.capabilities and body.get("chat_template_kwargs", {}).get(
        "enable_thinking", True
    )


def cut_to(reply, limit):
    if len(reply.thinking) + len(reply.pieces) <= limit:
        return reply
    thinking = reply.thinking[:limit]
    pieces = reply.pieces[: limit - len(thinking)]
    return replace(reply, thinking=thinking, pieces=pieces, tool_calls=(), done_reason="length")


class OpenAIRoutes:
    """A subclass has `other_routes`, `find`, `check_chat`, `check_texts`, `error` and `thinking_field`."""

    def __init__(self, host):
        self.host = host

    async def handle(self, http):
        host = self.host
        try:
            raw = await http.content.read()
            request = Received(http.path, parse_body(raw) if http.method == "POST" else {}, raw, http.headers)
            if http.path in INFERENCE:
                return await self._inference(http, request)
            host.other_requests.append(request)
            if fault := await ask(host.other_hook, request):
                return await send_fault(http, fault)
            if http.path not in (routes := self.other_routes()):
                raise Refusal(404, "File Not Found")
            return json_response(await routes[http.path](request.body or http.query))
        except Refusal as refusal:
            return json_response(self.error(refusal.status, refusal.error), refusal.status)
        except ConnectionError:
            return web.Response(status=499)
        except Exception as error:
            host.errors.append(error)
            raise

    async def _inference(self, http, request):
        host, body = self.host, request.body
        if body.get("input") == "a" or (body.get("max_tokens"), body.get("stream")) == (1, False):
            record, hooked = host.trials, says("Hello")
        elif is_check_of_an_answer(as_ollamas(body)):
            record, hooked = host.checks, says(json.dumps(host.next_kind()))
        else:
            record, hooked = host.requests, None
        record.append(request)
        host.in_flight += 1
        host.peak_in_flight = max(host.peak_in_flight, host.in_flight)
        try:
            hooked = hooked or await ask(host.hook, request)
            serve = self._embed if request.path == "/v1/embeddings" else self._complete
            return await serve(http, body, await self.find(body), hooked)
        except (asyncio.CancelledError, ConnectionError):
            host.disconnects += host.is_up
            raise
        finally:
            host.in_flight -= 1

    async def _embed(self, http, body, model, hooked):
        if is_fault(hooked):
            return await send_fault(http, hooked)
        texts = [body["input"]] if isinstance(body["input"], str) else body["input"]
        counts = [len(tokenize(text)) + 2 for text in texts]
        self.check_texts(model, counts)
        data = [
            {"embedding": unit_length(embed(text, model.dimensions)), "index": index, "object": "embedding"}
            for index, text in enumerate(texts)
        ]
        usage = {"prompt_tokens": sum(counts), "total_tokens": sum(counts)}
        return json_response({"model": name_of(model), "object": "list", "usage": usage, "data": data})

    async def _complete(self, http, body, model, hooked):
        host, plain = self.host, as_ollamas(body)
        if "tools" not in model.capabilities:
            plain.pop("tools", None)
        prompt = prompt_tokens(plain) if "messages" in body else tokenize(body["prompt"])
        prompt += ["<no_think>"] if "thinking" in model.capabilities and not thinks(body, model) else []
        self.check_chat(model, body, len(prompt))
        reply = hooked or (host.script.popleft() if host.script else await ask(host.reply, plain))
        reply = says(reply) if isinstance(reply, str) else reply
        if reply.ending is Ending.ERROR and not (reply.pieces or reply.thinking or reply.tool_calls):
            raise Refusal(reply.status, reply.error)
        room = host.window(model) - len(prompt)
        reply = reply if thinks(body, model) else replace(reply, thinking=())
        reply = cut_to(reply, min(body.get("max_tokens") or room, room))
        async with host.runners.use(model, host.window(model)) as runner, runner.slot(prompt) as cache:
            cached, cache[:] = min(len(cache), len(prompt) - 1), [*prompt, *reply.pieces]
            written = len(reply.thinking) + len(reply.pieces) + len(reply.tool_calls)
            summary = self.summary(len(prompt), cached, written + (reply.done_reason == "stop"))
            answer = _Answer(self, body, reply, name_of(model), summary)
            return await answer.stream(http) if body.get("stream") else answer.whole()

    def summary(self, prompt, cached, written):
        return {
            "usage": {"prompt_tokens": prompt, "completion_tokens": written, "total_tokens": prompt + written}
        }

    def completion_logprobs(self, tokens, count):
        return chat_logprobs(tokens, count)


def chat_logprobs(tokens, count):
    def entry(token):
        return {"token": token, "bytes": list(token.encode()), "logprob": -0.25}

    return {"content": [entry(token) | {"top_logprobs": [entry(token)] * count} for token in tokens]}


class _Answer:
    def __init__(self, routes, body, reply, model, summary):
        self._routes, self._body, self._reply, self._summary = routes, body, reply, summary
        self._head = {"id": f"chatcmpl-{secrets.token_hex(8)}", "created": 1, "model": model}
        self._is_chat = "messages" in body
        self._finish = "tool_calls" if reply.tool_calls and reply.done_reason == "stop" else reply.done_reason

    def _calls(self):
        """A script may give `arguments` as text, to stand for what a model wrote."""
        for name, arguments in self._reply.tool_calls:
            text = arguments if isinstance(arguments, str) else json.dumps(arguments)
            yield {
                "id": secrets.token_hex(16),
                "type": "function",
                "function": {"name": name, "arguments": text},
            }

    def _said(self, key, tokens, **more):
        body, text = self._body, "".join(tokens)
        if self._is_chat:
            said = {key: {"content": text} | more}
            logprobs = body.get("logprobs") and chat_logprobs(tokens, body.get("top_logprobs", 0))
        else:
            said = {"text": text}
            logprobs = body.get("logprobs") and self._routes.completion_logprobs(tokens, body["logprobs"])
        return said | ({"logprobs": logprobs} if logprobs else {})

    def whole(self):
        extras = {
            self._routes.thinking_field: "".join(self._reply.thinking),
            "tool_calls": list(self._calls()),
        }
        said = self._said(
            "message", self._reply.pieces, role="assistant", **{k: v for k, v in extras.items() if v}
        )
        choice = {"index": 0, "finish_reason": self._finish} | said
        return json_response(self._head | {"choices": [choice]} | self._summary)

    def _choices(self):
        if self._is_chat:
            yield {"delta": {"role": "assistant", "content": None}}
        for piece in self._reply.thinking:
            yield {"delta": {self._routes.thinking_field: piece}}
        for piece in self._reply.pieces:
            yield self._said("delta", [piece])
        for index, call in enumerate(self._calls()):
            text = call["function"]["arguments"]
            first = call | {"index": index, "function": call["function"] | {"arguments": text[:1]}}
            yield {"delta": {"tool_calls": [first]}}
            for start in range(1, len(text), 4):
                yield {
                    "delta": {
                        "tool_calls": [{"index": index, "function": {"arguments": text[start : start + 4]}}]
                    }
                }

    async def stream(self, http):
        response, reply = web.StreamResponse(headers={"Content-Type": "text/event-stream"}), self._reply

        async def send(event):
            if not response.prepared:
                await response.prepare(http)
            await response.write(
                b"data: %b\n\n" % (event if isinstance(event, bytes) else orjson.dumps(event))
            )

        if reply.ending is Ending.DONE or reply.pieces:
            for choice in self._choices():
                await asyncio.sleep(self._routes.host.token_seconds)
                await send(self._head | {"choices": [{"index": 0, "finish_reason": None} | choice]})
        match reply.ending:
            case Ending.SILENCE:
                await asyncio.Event().wait()
            case Ending.CUT:
                http.transport.close()
            case Ending.ERROR:
                await send(self._routes.error(reply.status, reply.error))
            case Ending.DONE:
                nothing = {"delta": {}} if self._is_chat else {"text": ""}
                await send(self._head | {"choices": [{"index": 0, "finish_reason": self._finish} | nothing]})
                if self._body.get("stream_options", {}).get("include_usage"):
                    await send(self._head | {"choices": []} | self._summary)
                await send(b"[DONE]")
        return response
