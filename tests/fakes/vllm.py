"""A scriptable vLLM, written from its source. No test holds it to a real one, which needs a GPU."""

from tests.fakes.ollama import FakeOllama
from tests.fakes.ollama_models import canonical
from tests.fakes.ollama_requests import Refusal
from tests.fakes.openai_routes import OpenAIRoutes, has_images, name_of

OPENAI_FIELDS = {
    "model", "messages", "prompt", "tools", "stream", "stream_options", "response_format", "logprobs",
    "top_logprobs", "max_tokens", "temperature", "top_p", "seed", "stop", "frequency_penalty",
    "presence_penalty",
}  # fmt: skip


class VllmRoutes(OpenAIRoutes):
    thinking_field = "reasoning"

    def other_routes(self):
        return {"/v1/models": self._models} | ({} if self.host.generic else {"/version": self._version})

    def error(self, status, message):
        return {"error": {"message": message, "type": "BadRequestError", "param": None, "code": status}}

    async def find(self, body):
        model = self.host.models.get(canonical(body["model"]))
        if not model or body["model"] != name_of(model):
            raise Refusal(404, f"The model `{body['model']}` does not exist.")
        return model

    def check_chat(self, model, body, tokens):
        if "completion" not in model.capabilities:
            raise Refusal(404, "Not Found")
        if self.host.generic and (unknown := body.keys() - OPENAI_FIELDS):
            raise Refusal(400, f"Unrecognized request argument supplied: {min(unknown)}")
        if body.get("tools") and "tools" not in model.capabilities:
            raise Refusal(400, '"auto" tool choice requires --enable-auto-tool-choice')
        if has_images(body) and "vision" not in model.capabilities:
            raise Refusal(400, f"{name_of(model)} is not a multimodal model")
        if any(each["role"] == "tool" and not each.get("tool_call_id") for each in body.get("messages", ())):
            raise Refusal(400, "Field required: tool_call_id")
        self._check_length(model, tokens + (body.get("max_tokens") or 1))

    def check_texts(self, model, counts):
        if "embedding" not in model.capabilities:
            raise Refusal(404, "Not Found")
        self._check_length(model, max(counts))

    def _check_length(self, model, tokens):
        if tokens > (window := self.host.window(model)):
            raise Refusal(400, f"This model's maximum context length is {window} tokens. You asked {tokens}")

    def completion_logprobs(self, tokens, count):
        tops = [{token: -0.25} for token in tokens]
        return {"tokens": tokens, "token_logprobs": [-0.25] * len(tokens), "top_logprobs": tops}

    async def _models(self, given):
        return {"object": "list", "data": [self._entry(model) for model in self.host.models.values()]}

    def _entry(self, model):
        entry = {"id": name_of(model), "object": "model", "owned_by": "organization"}
        own = {"owned_by": "vllm", "root": model.weights or name_of(model), "parent": None}
        return entry if self.host.generic else entry | own | {"max_model_len": self.host.window(model)}

    async def _version(self, given):
        return {"version": "0.15.0"}


class FakeVllm(FakeOllama):
    """With `generic`, another server, which tells only its models' names and refuses vLLM's own fields."""

    engine = "vllm"
    routes = VllmRoutes

    def __init__(self, *models, generic=False, **settings):
        super().__init__(*models, **settings)
        self.generic = generic
        self.trials = []  # the calls that find out what a model can do; they are not among `requests`
