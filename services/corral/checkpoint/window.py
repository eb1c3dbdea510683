"""Whether an answer fitted its window, by its token counts.

Unless it is sent `shift: false`, a host makes room for a long answer by dropping the start of the prompt, and
still ends as `stop`. The store may hold such answers, and some hosts do not know the field.
"""

from collections.abc import Mapping
from typing import Any


def ran_out_of_window(body: Mapping[str, Any], done_reason: str, tokens: int) -> bool:
    """`body` is the resolved request, and `tokens` the prompt's and the answer's together."""
    if body.get("shift"):
        return False
    window: int = body["options"]["num_ctx"]
    # The last token is counted, but never read back, so it needs no room.
    return tokens >= window if done_reason == "length" else tokens > window + 1
