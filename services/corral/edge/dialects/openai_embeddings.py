"""OpenAI's /v1/embeddings."""

import base64
import struct
from collections.abc import Sequence

import orjson

from corral.api.chat import EmbeddingRequest
from corral.api.errors import CorralError
from corral.common.errors import invalid
from corral.common.jsontext import parse_object
from corral.edge.dialects.base import ClientRequest, Writer
from corral.edge.dialects.fields import field
from corral.edge.failures import openai_error
from corral.inference.ollama_chat import read_embeddings


def read(text: bytes) -> ClientRequest:
    body = parse_object(text, "The body")
    texts = [body["input"]] if isinstance(body.get("input"), str) else body.get("input")
    if not isinstance(texts, list) or not texts or not all(isinstance(each, str) for each in texts):
        raise invalid("`input` must be a text or a list of texts; corral takes no token ids.")
    if (encoding := body.get("encoding_format")) not in (None, "float", "base64"):
        raise invalid("`encoding_format` must be float or base64.")
    model = field(body, "model", str, "")
    request = EmbeddingRequest(tuple(texts), field(body, "dimensions", int))
    writer = EmbeddingList(model, packed=encoding == "base64")
    return ClientRequest(model, request, writer, user=str(body.get("user") or ""))


class EmbeddingList(Writer):
    def __init__(self, model: str, *, packed: bool) -> None:
        self._model, self._packed = model, packed

    def whole(self, lines: str) -> bytes:
        embeddings = read_embeddings(lines)
        data = [
            {"object": "embedding", "index": index, "embedding": _packed(vector) if self._packed else vector}
            for index, vector in enumerate(embeddings.vectors)
        ]
        usage = dict.fromkeys(("prompt_tokens", "total_tokens"), embeddings.usage.prompt_tokens)
        return orjson.dumps(
            {"object": "list", "data": data, "model": embeddings.model or self._model, "usage": usage}
        )

    def failure(self, error: CorralError) -> bytes:
        return orjson.dumps(openai_error(error))


def _packed(vector: Sequence[float]) -> str:
    return base64.b64encode(struct.pack(f"<{len(vector)}f", *vector)).decode()
