"""A scriptable llama-server. The contract tests hold it to the real one's behaviour."""

from tests.fakes.ollama import FakeOllama
from tests.fakes.ollama_models import canonical
from tests.fakes.ollama_requests import Refusal, llama_cpp_overflow
from tests.fakes.openai_routes import OpenAIRoutes, has_images, name_of

ERROR_TYPES = {400: "invalid_request_error", 404: "not_found_error", 501: "not_supported_error"}


class LlamaCppRoutes(OpenAIRoutes):
    thinking_field = "reasoning_content"

    def other_routes(self):
        routes = {"/v1/models": self._models, "/props": self._props}
        return routes | ({"/models/unload": self._unload} if self.host.router else {})

    def error(self, status, message):
        kind = "exceed_context_size_error" if "context size" in message else ERROR_TYPES.get(status)
        return {"error": {"code": status, "message": message, "type": kind or "server_error"}}

    async def find(self, given):
        """With one model, any name will do. A router loads the one that is named."""
        host = self.host
        if not host.router:
            return next(iter(host.models.values()))
        model = host.models.get(canonical(name := given.get("model", "")))
        if not model or name != name_of(model):
            raise Refusal(400, f"model '{name}' not found")
        if model.name not in host.loaded and (given.get("autoload") == "false" or not host.autoload):
            raise Refusal(400, "model is not loaded")
        async with host.runners.use(model, host.window(model)):
            return model

    def check_chat(self, model, body, tokens):
        if "completion" not in model.capabilities:
            raise Refusal(500, "the current context does not logits computation. skipping")
        if has_images(body) and "vision" not in model.capabilities:
            raise Refusal(500, "image input is not supported - hint: you may need to provide the mmproj")
        if body.get("tools") and body.get("logprobs") and body.get("stream"):
            raise Refusal(400, "logprobs is not supported with tools + stream")
        if tokens >= self.host.window(model):
            raise Refusal(400, llama_cpp_overflow(tokens, self.host.window(model)))

    def check_texts(self, model, counts):
        if "embedding" not in model.capabilities:
            raise Refusal(501, "This server does not support embeddings. Start it with `--embeddings`")
        if not counts:
            raise Refusal(500, '"prompt" must not be empty')
        if max(counts) > self.host.window(model):
            raise Refusal(500, f"input ({max(counts)} tokens) is too large to process")

    def summary(self, prompt, cached, written):
        summary = super().summary(prompt, cached, written)
        summary["usage"]["prompt_tokens_details"] = {"cached_tokens": cached}
        timings = {"cache_n": cached, "prompt_n": prompt - cached, "prompt_ms": 0.5, "predicted_ms": 0.5}
        return summary | {"timings": timings}

    async def _models(self, given):
        return {"object": "list", "data": [self._entry(model) for model in self.host.models.values()]}

    def _entry(self, model):
        host, entry = self.host, {"id": name_of(model), "object": "model", "owned_by": "llamacpp"}
        if is_loaded := model.name in host.loaded or not host.router:
            sizes = {
                "n_ctx_train": model.context_length,
                "n_params": model.parameter_count,
                "size": model.size,
            }
            entry["meta"] = {"n_ctx": host.window(model)} | sizes
        if host.router:
            port = str(40_000 + len(host.loads)) if is_loaded else "0"
            args = ["llama-server", "--port", port, "--alias", name_of(model), "--model", self._path(model)]
            args += ["--embeddings"] if "embedding" in model.capabilities else []
            entry["status"] = {"value": "loaded" if is_loaded else "unloaded", "args": args}
        return entry

    def _path(self, model):
        return f"{self.host.folder}/{name_of(model)}.gguf"

    async def _props(self, given):
        host, build = self.host, {"build_info": "b9222-0000000"}
        if host.router and "model" not in given:
            settings = {"params": None, "n_ctx": 0}
            return build | {
                "role": "router",
                "models_autoload": host.autoload,
                "default_generation_settings": settings,
            }
        model = await self.find(given)
        has_tools = "tools" in model.capabilities
        return build | {
            "default_generation_settings": {"params": {"temperature": 0.8}, "n_ctx": host.window(model)},
            "total_slots": host.slots,
            "model_path": self._path(model),
            "modalities": {"vision": "vision" in model.capabilities, "audio": False},
            "chat_template": "{% if enable_thinking %}"
            if "thinking" in model.capabilities
            else "{{ messages }}",
            "chat_template_caps": {"supports_tools": has_tools, "supports_parallel_tool_calls": has_tools},
        }

    async def _unload(self, given):
        self.host.unload(given["model"])
        return {"success": True}


class FakeLlamaCpp(FakeOllama):
    """With the fake Ollama's scripts, hooks and records. `num_ctx` is the window of each of its `slots`."""

    engine = "llama.cpp"
    routes = LlamaCppRoutes

    def __init__(self, *models, router=False, autoload=True, folder="/models", slots=2, **settings):
        super().__init__(*models, slots=slots, **settings)
        self.router, self.autoload, self.folder = router, autoload, folder
        self.trials = []  # the calls that find out what a model can do; they are not among `requests`
