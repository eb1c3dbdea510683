"""What a program may give for a run, and the request that it makes."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict

from corral.api.agents import Limits, Options
from corral.api.rest.runs import RunRequest
from corral.api.tasks import ChatMessage, File
from corral.client.functions import FunctionLike, describe


class RunOptions(TypedDict, total=False):
    """The fields of a `RunRequest`. An image may also be a path or bytes, and a file a path."""

    agent: str | None
    agents: Sequence[str] | None
    background: bool
    collections: Sequence[str] | None
    files: Sequence[File | Mapping[str, Any] | Path | str] | None
    images: Sequence[str | bytes | Path] | None
    instructions: str | None
    limits: Limits | Mapping[str, float] | None
    max_seconds: float | None
    max_steps: int | None
    max_tokens: int | None
    messages: Sequence[ChatMessage | Mapping[str, Any]] | None
    metadata: Mapping[str, str] | None
    model: str | None
    options: Options | Mapping[str, Any] | None
    output_schema: dict[str, Any] | None
    prompt: str | None
    prompt_arguments: dict[str, str] | None
    session: str | None
    skill: str | None
    skills: Sequence[str] | None
    tools: Sequence[str] | None
    user: str | None
    webhook: str | None


def _encoded(image: str | bytes | Path) -> str:
    """Base64 has no dot, so a text that has one is a file's name."""
    if isinstance(image, str) and (image.startswith("data:") or "." not in image):
        return image
    return b64encode(image if isinstance(image, bytes) else Path(image).read_bytes()).decode()


def run_request(
    input: str, functions: Sequence[FunctionLike], options: RunOptions, *, stream: bool
) -> RunRequest:
    fields: dict[str, Any] = {"input": input, "stream": stream, **options}
    if images := options.get("images"):
        fields["images"] = [*map(_encoded, images)]
    if files := options.get("files"):
        paths = [Path(each) if isinstance(each, str) else each for each in files]
        fields["files"] = [
            File(name=p.name, content=p.read_bytes()) if isinstance(p, Path) else p for p in paths
        ]
    return RunRequest(functions=[*map(describe, functions)] or None, **fields)
