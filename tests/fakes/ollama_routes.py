"""The fake Ollama's HTTP endpoints."""

import asyncio
import inspect
import json
import time
from dataclasses import replace

from aiohttp import web

from corral.agent.turn.checking import KINDS
from tests.fakes.ollama_answers import Answer, Lines, chunk, json_response, within_limits
from tests.fakes.ollama_models import canonical, embed, tokenize, unit_length
from tests.fakes.ollama_requests import (
    TOO_LONG,
    Received,
    Refusal,
    asks_to_unload,
    check_completion,
    check_fields,
    find_model,
    fit_window,
    load_settings,
    parse_body,
    prompt_tokens,
    through_jinja,
)
from tests.fakes.ollama_script import Ending, says

INFERENCE = ("/api/chat", "/api/generate", "/api/embed", "/api/embeddings")


async def ask(function, argument):
    """Calls a test's function, async or not."""
    result = function(argument) if function else None
    return await result if inspect.isawaitable(result) else result


def is_fault(reply):
    return reply is not None and reply.ending is not Ending.DONE


async def send_fault(http, fault):
    """Only chat and generate have text to break off, so elsewhere a fault comes at once."""
    if fault.ending is Ending.ERROR:
        raise Refusal(fault.status, fault.error)
    if fault.ending is Ending.SILENCE:
        await asyncio.Event().wait()
    http.transport.close()
    return web.Response()


def is_check_of_an_answer(body):
    return isinstance(body.get("format"), dict) and body["format"].get("enum") == list(KINDS)


class Routes:
    def __init__(self, host):
        self._host = host
        self._routes = {
            "/": ("GET", self._root),
            "/api/version": ("GET", self._version),
            "/api/tags": ("GET", self._tags),
            "/api/ps": ("GET", self._ps),
            "/api/show": ("POST", self._show),
            "/api/pull": ("POST", self._pull),
            "/api/delete": ("DELETE", self._delete),
            "/api/chat": ("POST", self._complete),
            "/api/generate": ("POST", self._complete),
            "/api/embed": ("POST", self._embed),
            "/api/embeddings": ("POST", self._embed),
        }

    async def handle(self, http):
        if http.path not in self._routes:
            return web.Response(status=404, text="404 page not found")
        method, route = self._routes[http.path]
        if method != http.method.replace("HEAD", "GET"):
            return web.Response(status=405, text="405 method not allowed")
        try:
            raw = await http.content.read()
            request = Received(http.path, parse_body(raw) if method != "GET" else {}, raw, http.headers)
            serve = self._inference if http.path in INFERENCE else self._other
            return await serve(http, request, route)
        except Refusal as refusal:
            return json_response({"error": refusal.error}, refusal.status)
        except ConnectionError:
            return web.Response(status=499)
        except Exception as error:
            self._host.errors.append(error)
            raise

    async def _other(self, http, request, route):
        if self._host.record:
            self._host.other_requests.append(request)
        if fault := await ask(self._host.other_hook, request):
            return await send_fault(http, fault)
        return await route(http, request)

    async def _inference(self, http, request, route):
        host = self._host
        is_check = is_check_of_an_answer(request.body)
        if host.record:
            (host.checks if is_check else host.requests).append(request)
        host.in_flight += 1
        host.peak_in_flight = max(host.peak_in_flight, host.in_flight)
        try:
            hooked = says(json.dumps(host.next_kind())) if is_check else await ask(host.hook, request)
            check_fields(request.body)
            return await route(http, request, self._find(request), hooked)
        except (asyncio.CancelledError, ConnectionError):
            host.disconnects += host.is_up
            raise
        finally:
            host.in_flight -= 1

    def _find(self, request):
        model = find_model(request, self._host.models)
        return (
            replace(model, capabilities=("completion",)) if model.jinja and not self._host.is_newer else model
        )

    def _runner(self, request, model):
        host, num_ctx = self._host, request.options.get("num_ctx")
        return host.runners.use(model, host.window(model, num_ctx), load_settings(request, host.is_newer))

    async def _root(self, http, request):
        return web.Response(text="Ollama is running")

    async def _version(self, http, request):
        return json_response({"version": self._host.version})

    async def _tags(self, http, request):
        return json_response({"models": [model.tags_entry() for model in self._host.models.values()]})

    async def _ps(self, http, request):
        runners = self._host.runners.loaded.values()
        return json_response({"models": [runner.model.ps_entry(runner.num_ctx) for runner in runners]})

    async def _show(self, http, request):
        return json_response(self._find(request).shown())

    async def _delete(self, http, request):
        self._host.remove_model(self._find(request).name)
        return web.Response()

    async def _pull(self, http, request):
        name = canonical(request.body.get("model") or request.body.get("name") or "")
        model = self._host.registry.get(name) or self._host.models.get(name)
        lines = [{"status": "pulling manifest"}]
        if model:
            layer = {"status": f"pulling {model.digest[:12]}", "digest": f"sha256:{model.digest}"}
            lines += [layer | {"total": model.size, "completed": model.size * n // 4} for n in range(1, 5)]
            lines += [{"status": s} for s in ("verifying sha256 digest", "writing manifest", "success")]
            self._host.add_model(model)
        else:
            lines.append({"error": "pull model manifest: file does not exist"})
        if request.body.get("stream") is False:
            return json_response(lines[-1], 200 if model else 500)
        stream = Lines(http)
        for line in lines:
            await stream.write(line)
        return stream.response

    async def _complete(self, http, request, model, hooked):
        host, body = self._host, request.body
        if not body.get("messages" if request.path == "/api/chat" else "prompt"):
            return await self._load_or_unload(http, request, model, hooked)
        check_completion(request, model)
        num_ctx = host.window(model, request.options.get("num_ctx"))
        if model.jinja and host.is_newer:
            body = through_jinja(body)
        prompt = fit_window(prompt_tokens(body), num_ctx, body, host.is_newer)
        reply = hooked or (host.script.popleft() if host.script else await ask(host.reply, body))
        reply = says(reply) if isinstance(reply, str) else reply
        reply = within_limits(reply, request, model, num_ctx - len(prompt))
        if reply.ending is Ending.ERROR and not (reply.pieces or reply.thinking or reply.tool_calls):
            raise Refusal(reply.status, reply.error)
        answer = Answer(http, request, host.token_seconds)
        async with self._runner(request, model) as runner:
            answer.lap("load_duration")
            async with runner.slot(prompt) as cache:
                answer.lap()
                if host.prompt_token_seconds:
                    await asyncio.sleep((len(prompt) - len(cache)) * host.prompt_token_seconds)
                cache[:] = [*prompt, *reply.pieces]
                answer.lap("prompt_eval_duration")
                answer.metrics["prompt_eval_count"] = len(prompt)
                response = await answer.send(reply)
        if asks_to_unload(body):
            host.unload(model.name)
        return response

    async def _load_or_unload(self, http, request, model, hooked):
        host = self._host
        if is_fault(hooked):
            return await send_fault(http, hooked)
        if asks_to_unload(request.body):
            host.unload(model.name)
            return json_response(chunk(request) | {"done": True, "done_reason": "unload"})
        check_completion(request, model)
        async with self._runner(request, model):
            return json_response(chunk(request) | {"done": True, "done_reason": "load"})

    async def _embed(self, http, request, model, hooked):
        host, body, started = self._host, request.body, time.monotonic_ns()
        if hooked is None and host.script and is_fault(host.script[0]):
            hooked = host.script.popleft()
        if is_fault(hooked):
            return await send_fault(http, hooked)
        old_api = request.path == "/api/embeddings"
        given = body.get("prompt" if old_api else "input") or []
        num_ctx = host.window(model, request.options.get("num_ctx"))
        inputs = [tokenize(text) for text in ([given] if isinstance(given, str) else given)]
        if old_api and any(len(tokens) > num_ctx for tokens in inputs):
            raise Refusal(500, TOO_LONG)
        inputs = [fit_window(tokens, num_ctx, body) for tokens in inputs]
        count = sum(map(len, inputs))
        async with self._runner(request, model) as runner, runner.slot([]):
            loaded = time.monotonic_ns()
            await asyncio.sleep(count * host.prompt_token_seconds)
        vectors = [embed("".join(tokens), model.dimensions) for tokens in inputs]
        if old_api:
            return json_response({"embedding": vectors[0] if vectors else []})
        vectors = [unit_length(vector[: body.get("dimensions") or None]) for vector in vectors]
        metrics = {
            "total_duration": time.monotonic_ns() - started,
            "load_duration": loaded - started,
            "prompt_eval_count": count,
        }
        return json_response({"model": body["model"], "embeddings": vectors, **(metrics if vectors else {})})
