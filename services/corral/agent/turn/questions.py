"""The form of a small question. A small model follows examples far better than instructions."""

from collections.abc import Sequence

from corral.agent.turn.answering import as_json
from corral.agent.turn.state import ModelRequest
from corral.api.chat import Chat, JsonSchema, Message, Sampling

Examples = Sequence[tuple[str, str]]

_HEAD_CHARS, _TAIL_CHARS = 400, 300


def greedy(max_tokens: int | None = None) -> Sampling:
    """Ollama's default penalty varies by version, and makes a model miscopy digits and paths."""
    return Sampling(temperature=0, repeat_penalty=1, max_tokens=max_tokens)


def dialogue(examples: Examples) -> list[Message]:
    return [Message.of(*each) for pair in examples for each in zip(("user", "assistant"), pair, strict=True)]


def question(
    purpose: str,
    instructions: str,
    examples: Examples,
    text: str,
    tokens: int,
    output: JsonSchema | None = None,
) -> ModelRequest:
    messages = (Message.of("system", instructions), *dialogue(examples), Message.of("user", text))
    return ModelRequest(
        Chat(messages, output=output, sampling=greedy(tokens), think=False, logprobs=True), "label", purpose
    )


def label_question(
    purpose: str, instructions: str, examples: Examples, text: str, labels: Sequence[str]
) -> ModelRequest:
    shown = [(asked, as_json(label)) for asked, label in examples]
    tokens = 4 + max(map(len, labels))
    return question(purpose, instructions, shown, text, tokens, {"enum": list(labels)})


def label_in(reply: str) -> str:
    return reply.strip().strip('"')


def abridged(text: str) -> str:
    """What is asked stands at one end of a long text."""
    text = text.strip()
    is_long = len(text) > _HEAD_CHARS + _TAIL_CHARS
    return f"{text[:_HEAD_CHARS]} [...] {text[-_TAIL_CHARS:]}" if is_long else text
