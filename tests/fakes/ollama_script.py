"""What the fake Ollama can be told to answer: replies, and the ways a reply goes wrong."""

import json
from dataclasses import dataclass, replace
from enum import Enum, auto

from tests.fakes.ollama_models import tokenize


class Ending(Enum):
    DONE = auto()
    ERROR = auto()
    NO_DONE = auto()
    CUT = auto()
    SILENCE = auto()


@dataclass(frozen=True)
class Reply:
    """One answer. `says("Let me see.") + calls("a") + calls("b")` is one answer with two calls."""

    pieces: tuple[str, ...] = ()
    thinking: tuple[str, ...] = ()
    tool_calls: tuple[tuple[str, dict], ...] = ()
    done_reason: str = "stop"
    ending: Ending = Ending.DONE
    status: int = 500
    error: str = ""

    def __add__(self, other):
        return replace(
            other,
            pieces=self.pieces + other.pieces,
            thinking=self.thinking + other.thinking,
            tool_calls=self.tool_calls + other.tool_calls,
        )


def says(content, *, thinking="", done_reason="stop"):
    """Text, streamed token by token. Anything but a string is written as JSON."""
    text = content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)
    return Reply(tuple(tokenize(text)), tuple(tokenize(thinking)), done_reason=done_reason)


def streams(*pieces):
    """Text, streamed in exactly these pieces."""
    return Reply(pieces)


def calls(tool, /, **arguments):
    return Reply(tool_calls=((tool, arguments),))


def fails(status, error):
    """A status and an error body, before the first chunk."""
    return Reply(ending=Ending.ERROR, status=status, error=error)


def breaks_after(text, error="an error was encountered while running the model: unexpected EOF"):
    """An error line in a stream whose status is already 200; a 500 when not streamed."""
    return says(text) + fails(500, error)


def stops_after(text):
    """A response that ends cleanly with no `done: true`, as when a model repeats one token."""
    return replace(says(text), ending=Ending.NO_DONE)


def cuts_after(text=""):
    """A dropped connection. With no text, or not streamed, not even the headers are sent."""
    return replace(says(text), ending=Ending.CUT)


def hangs_after(text=""):
    """Silence until the client leaves. With no text, or not streamed, not even the headers are sent."""
    return replace(says(text), ending=Ending.SILENCE)


def echo(body):
    """The default reply: `echo: ` and the last message, or the prompt."""
    last = body["messages"][-1].get("content", "") if body.get("messages") else body["prompt"]
    return says(f"echo: {last}")
