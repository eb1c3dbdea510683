"""The small question that sums up the rounds that leave a prompt."""

import json
from collections.abc import Sequence
from typing import Any

from corral.agent.history.sizes import clip, size_of
from corral.agent.rounds import Answered, Asked, Exchange, Round
from corral.agent.turn.actions import written_call

_INSTRUCTIONS = (
    "Sum up this conversation in at most {words} words. Keep names, numbers, decisions and what was done. "
    'Reply as JSON: {{"summary": "..."}}'
)
_FORMAT = {"type": "object", "properties": {"summary": {"type": "string"}}, "required": ["summary"]}
_OVERHEAD = 80
_SHORTEST_LINE = 12


def summary_request(earlier: str, rounds: Sequence[Round], size: int, room: int) -> dict[str, Any]:
    lines = [line for each in rounds for line in _lines(each)]
    space = max(room - _OVERHEAD - size_of(earlier), _SHORTEST_LINE)
    lines = lines[-(space // _SHORTEST_LINE) :]
    transcript = "\n".join(clip(line, space // len(lines) - 1) for line in lines)
    return {
        "messages": [
            {"role": "system", "content": _INSTRUCTIONS.format(words=max(size // 2, 5))},
            {"role": "user", "content": f"Before: {earlier}\n{transcript}" if earlier else transcript},
        ],
        "format": _FORMAT,
        "think": False,
        "options": {"temperature": 0, "num_predict": 2 * size + 20},
    }


def _lines(each: Round) -> list[str]:
    match each:
        case Asked():
            return [f"User: {each.text}"]
        case Answered():
            return [f"Assistant: {each.text}"]
        case Exchange():
            return [f"{written_call(call)} gave: {result.text}" for call, result in each.pairs]


def read_summary(content: str) -> str:
    """Empty when the reply is no summary."""
    try:
        summary = json.loads(content)["summary"]
    except (ValueError, LookupError, TypeError):
        return ""
    return summary.encode(errors="ignore").decode().strip() if isinstance(summary, str) else ""
