"""How a window grows for a chat that does not fit."""

from corral.common.config.fleet import ModelsConfig
from corral.gateway.models import Facts

CHARS_PER_TOKEN = 4
"""Until a host has counted them."""

_GROWTH = 4  # each step loads the model again, so there are few
_PROMPT_SHARE = 7 / 8  # the rest is for the answer


def largest_window(model: str, first: int, facts: Facts, models: ModelsConfig) -> int:
    """A window that the operator has named for the model stays, unless its profile names a limit too."""
    profile = models.profile(model)
    is_named = profile.num_ctx or profile.options.get("num_ctx") or facts.num_ctx
    limit = profile.max_num_ctx or (first if is_named else models.largest_default_window)
    return first if facts.fixed_window is not None else max(first, min(limit, facts.context_length or limit))


def windows_to_try(first: int, largest: int, prompt_chars: int) -> tuple[int, ...]:
    """From the smallest that the prompt is likely to fit."""
    steps = [first]
    while steps[-1] < largest:
        steps.append(min(steps[-1] * _GROWTH, largest))
    tokens = prompt_chars / CHARS_PER_TOKEN
    return tuple(step for step in steps if tokens <= step * _PROMPT_SHARE) or (largest,)
