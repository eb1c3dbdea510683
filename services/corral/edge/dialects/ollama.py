"""Ollama's API. Services pass each other its JSON, so bytes are relayed as they are."""

from corral.api.errors import CorralError
from corral.api.v1 import gateway_pb2 as pb
from corral.common.jsontext import parse_object, to_json
from corral.edge.agent_models import CAPABILITIES, VirtualModel
from corral.edge.dialects.base import ClientRequest, RawRequest, Writer
from corral.edge.dialects.fields import Body, field
from corral.edge.failures import ollama_error
from corral.inference.ollama_chat import MAY_TRUNCATE


class OllamaWriter(Writer):
    stream_type = "application/x-ndjson"

    def whole(self, lines: str) -> bytes:
        return lines.encode()

    pieces = whole

    def failure(self, error: CorralError) -> bytes:
        return f"{to_json(ollama_error(error))}\n".encode()


def read(endpoint: pb.Endpoint.ValueType, text: bytes) -> ClientRequest:
    body = parse_object(text, "The body")
    stream = endpoint in (pb.ENDPOINT_CHAT, pb.ENDPOINT_GENERATE) and field(body, "stream", bool, True)
    has_messages = endpoint == pb.ENDPOINT_CHAT and bool(body.get("messages"))
    # Ollama cuts a long text on this route alone.
    body_json = to_json(body | {MAY_TRUNCATE: True}) if endpoint == pb.ENDPOINT_EMBED else text.decode()
    content = RawRequest(endpoint, body_json, has_messages, has_tools=bool(body.get("tools")))
    return ClientRequest(field(body, "model", str, ""), content, OllamaWriter(), stream)


def tags_entry(model: VirtualModel) -> Body:
    return {"name": model.name, "model": model.name, "size": 0, "digest": model.digest} | _about(model)


def shown(model: VirtualModel) -> Body:
    """The answer of /api/show."""
    info = {"general.architecture": "corral", "general.description": model.description}
    return {"modelfile": "", "template": "", "model_info": info} | _about(model)


def _about(model: VirtualModel) -> Body:
    details = dict.fromkeys(("parent_model", "format", "parameter_size", "quantization_level"), "")
    return {
        "modified_at": model.created_at.isoformat(),
        "details": details | {"family": "corral", "families": ["corral"]},
        "capabilities": list(CAPABILITIES),
    }
