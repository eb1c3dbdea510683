"""Asks the model to sum up the rounds that leave a prompt."""

from collections.abc import Sequence

from pydantic_core import from_json

from corral.agent.history.sizes import clip, largest
from corral.agent.state.conversation import FinalAnswer, Round, ToolExchange, UserInput
from corral.api.chat import Chat, Message, Sampling
from corral.common.jsontext import to_json
from corral.inference.prompt_size import size_of, size_of_prompt

_INSTRUCTIONS = (
    "Sum up this conversation in at most {words} words. Keep names, numbers, decisions and what was done. "
    'Reply as JSON: {{"summary": "..."}}'
)
_FORMAT = {"type": "object", "properties": {"summary": {"type": "string"}}, "required": ["summary"]}
_SHARE_FOR_REPLY, _LONGEST_REPLY = 0.1, 300
_SHORTEST_LINE = 12


def summary_request(earlier: str, rounds: Sequence[Round], room: int) -> Chat:
    """A request for a summary that itself fits `room`.

    The longest lines are clipped first; then the oldest go.
    """
    size = min(int(room * _SHARE_FOR_REPLY), _LONGEST_REPLY)
    before = [f"Before: {clip(earlier, size)}"] if earlier else []

    def request(lines: Sequence[str]) -> Chat:
        instructions = Message.of("system", _INSTRUCTIONS.format(words=max(size // 2, 5)))
        messages = (instructions, Message.of("user", "\n".join([*before, *lines])))
        sampling = Sampling(temperature=0, max_tokens=size + 20)
        return Chat(messages, output=_FORMAT, sampling=sampling, think=False)

    space = max(room - size_of_prompt(request([])), _SHORTEST_LINE)
    lines = [line for each in rounds for line in _lines(each)][-(space // _SHORTEST_LINE) :]
    sizes = [size_of(line) for line in lines]
    longest = largest(space, lambda limit: sum(min(each, limit) + 1 for each in sizes) <= space)
    return request([clip(line, longest) for line in lines])


def _lines(each: Round) -> list[str]:
    match each:
        case UserInput():
            return [f"User: {each.text.strip()}"]
        case FinalAnswer():
            return [f"Assistant: {each.text.strip()}"]
        case ToolExchange():
            return [
                line
                for call, result in each.pairs
                for line in (f"Called {call.name} {to_json(call.arguments)}", f"Got: {result.text.strip()}")
            ]


def read_summary(content: str) -> str:
    """Empty when the reply is no summary. One that hit the length limit gives what there is of it."""
    try:
        summary = from_json(content, allow_partial="trailing-strings")["summary"]
    except (ValueError, LookupError, TypeError):
        return ""
    return " ".join(summary.split()) if isinstance(summary, str) else ""
