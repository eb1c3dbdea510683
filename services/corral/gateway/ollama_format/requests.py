"""What a request asks for. `given` is a request as it came, and `body` one that has been resolved."""

from collections.abc import Iterator

from corral.common.config.fleet import Profile
from corral.common.jsontext import to_json
from corral.gateway.ollama_format.bodies import EMBED, Body
from corral.inference.ollama_chat import MAY_TRUNCATE


def conversation_in(given: Body) -> str:
    """What stays the same from call to call. A system message does not: clients put the time in it."""
    messages = listed if isinstance(listed := given.get("messages"), list) else []
    texts = (
        each.get("content") for each in messages if isinstance(each, dict) and each.get("role") != "system"
    )
    return str(next(texts, given.get("prompt")) or "")


def asks_to_unload(given: Body) -> bool:
    has_nothing_to_answer = not given.get("messages") and not given.get("prompt")
    return has_nothing_to_answer and given.get("keep_alive") in (0, "0", "0s", "0m", "0h")


def names_window(given: Body) -> bool:
    return bool((given.get("options") or {}).get("num_ctx"))


def may_truncate(given: Body, profile: Profile) -> bool:
    """Whether it is cut once no window holds it. A request that names `truncate` has decided that itself."""
    by_default = bool(given.get(MAY_TRUNCATE)) if profile.truncate is None else profile.truncate
    return by_default and given.get("truncate") is None


def options_of(body: Body) -> Body:
    options: Body = body["options"]
    return options


def window_of(body: Body) -> int:
    window: int = body["options"]["num_ctx"]
    return window


def is_cut_to_window(body: Body) -> bool:
    """Its answer then depends on the window's size."""
    return bool(body["truncate"] or body.get("shift"))


def roles_and_texts(body: Body) -> Iterator[tuple[object, str]]:
    return ((each.get("role"), str(each.get("content") or "")) for each in body.get("messages", ()))


def prompt_chars(body: Body) -> int:
    """Tools and calls count too: they are most of a coding agent's prompt."""
    messages = body.get("messages", ())
    parts = [body.get(name) for name in ("prompt", "system", "suffix", "tools")]
    parts += [each.get(name) for each in messages for name in ("content", "tool_calls")]
    return sum(len(part if isinstance(part, str) else to_json(part)) for part in parts if part)


def capabilities_used(body: Body) -> frozenset[str]:
    has_images = body.get("images") or any(each.get("images") for each in body.get("messages", ()))
    uses = {
        "tools": body.get("tools"),
        "thinking": body.get("think"),
        "vision": has_images,
        "insert": body.get("suffix"),
    }
    return frozenset(name for name, used in uses.items() if used)


def texts_to_embed(path: str, body: Body) -> int:
    """0 unless it has a list of them."""
    return len(body["input"]) if path == EMBED and isinstance(body.get("input"), list) else 0
