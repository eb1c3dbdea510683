"""What a run is asked to do: in a request, in a schedule and in its stored record alike.

A new field is one here, and one in the proto's Task. The client's RunOptions gives it a static type.
"""

from base64 import b64decode
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, StringConstraints, model_validator

from corral.api.agents import Behavior, Name
from corral.api.sections import Section

CALLER = "caller"
"""The source of a tool that is one of the caller's functions."""

MOST_ATTACHED = 20
"""Of files, and of the images of one message."""


def _as_base64(image: str) -> str:
    encoded = "".join((image.partition(",")[2] if image.startswith("data:") else image).split())
    try:
        if b64decode(encoded, validate=True):
            return encoded
    except ValueError:
        pass
    raise ValueError("expected the image itself, in base64 or as a `data:` URL")


Images = Annotated[list[Annotated[str, AfterValidator(_as_base64)]], Field(max_length=MOST_ATTACHED)]
Metadata = dict[
    Annotated[str, StringConstraints(min_length=1, max_length=64, pattern="^[^=]*$")],
    Annotated[str, StringConstraints(max_length=512)],
]


class File(Section):
    """Has either `text` or `content`."""

    model_config = ConfigDict(val_json_bytes="base64", ser_json_bytes="base64")

    name: Annotated[Name, StringConstraints(min_length=1)]
    """Its ending gives the format, such as .pdf, .docx, .html or .csv. An unknown one is read as text."""
    text: str | None = None
    content: bytes | None = None
    """The file, in base64."""

    @model_validator(mode="after")
    def _check_one(self) -> Self:
        if (self.text is None) == (self.content is None):
            raise ValueError("send either `text` or `content`")
        return self


class Function(Section):
    """A tool that the caller runs itself."""

    name: Annotated[str, StringConstraints(pattern=r"^[\w.-]{1,64}$")]
    description: Annotated[str, StringConstraints(max_length=20_000)] = ""
    parameters: dict[str, Any] = {}
    """A JSON Schema of its arguments."""
    read_only: bool = False
    """It changes nothing."""


class PastCall(Section):
    id: str = ""
    name: str
    arguments: dict[str, Any] = {}


class ChatMessage(Section):
    role: Literal["system", "user", "assistant", "tool"]
    text: str = ""
    images: Images = []
    calls: list[PastCall] = []
    """An assistant's."""
    call_id: str = ""
    """The call that a tool's message answers. Without ids, results are paired with calls by position."""


class TaskSettings(Behavior):
    """What a run and a schedule have in common."""

    input: str = ""
    agent: Name | None = None
    """An agent, as `NAME` or `NAME@VERSION`. The other fields then narrow it."""
    session: Name | None = None
    """A name of your choice. A run sees the earlier runs of its session, and waits for them to end."""
    skill: Name | None = None
    """A skill to preload."""
    max_seconds: float | None = Field(None, gt=0, allow_inf_nan=False)
    """Short for `limits.max_seconds`."""
    max_steps: int | None = Field(None, gt=0)
    """Short for `limits.max_steps`."""
    max_tokens: int | None = Field(None, gt=0)
    """Short for `limits.max_tokens`."""
    user: Name | None = None
    """The person that it is for. Runs can be listed and deleted by it."""
    metadata: Annotated[Metadata, Field(max_length=16)] | None = None
    """Your own labels. Runs can be listed by them."""
    webhook: Name | None = None
    """One of the config's `webhooks`, which is sent a background run once it has ended."""


class TaskRequest(TaskSettings):
    prompt: str | None = None
    """An MCP server's prompt to start from. Its text goes before `input`, which may then be empty."""
    prompt_arguments: dict[str, str] | None = None
    images: Images | None = None
    """Each in base64, or as a `data:` URL. They need a model with vision."""
    files: Annotated[list[File], Field(max_length=MOST_ATTACHED)] | None = None
    """Read whole where they fit the model's window, and else searched."""
    functions: Annotated[list[Function], Field(max_length=256)] | None = None
    """The caller's own tools. When the model calls one, the run waits for its result."""
    messages: Annotated[list[ChatMessage], Field(max_length=10_000)] | None = None
    """The conversation so far, in place of a session. Without `input`, its last user message is the input."""
