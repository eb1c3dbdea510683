"""Which model serves a category."""

from collections.abc import Sequence
from dataclasses import dataclass

from corral.api.v1.gateway_pb2 import Model
from corral.common.names import canonical_model


@dataclass(frozen=True)
class Choice:
    model: str
    reason: str
    skipped: tuple[str, ...]
    """Configured models that would have come first, but that no healthy host has."""


def choose_model(
    preferred: Sequence[str], default: str | None, installed: Sequence[Model], *, needs_vision: bool = False
) -> Choice | None:
    reachable = {canonical_model(model.name): model for model in installed if model.hosts}
    wanted = [(name, "the category's first available model") for name in preferred]
    wanted += [(default, "models.default")] if default else []
    skipped: list[str] = []
    for name, reason in wanted:
        if not (model := reachable.get(canonical_model(name))):
            skipped.append(name)
        elif not needs_vision or "vision" in model.capabilities:
            return Choice(model.name, reason, tuple(skipped))
    needed = {"completion", "vision"} if needs_vision else {"completion"}
    if able := [
        model for model in reachable.values() if needed <= {*model.capabilities} and not model.alias_of
    ]:
        reason = f"the best installed chat model{' with vision' if needs_vision else ''}"
        return Choice(min(able, key=_rank).name, reason, tuple(skipped))
    return None


def _rank(model: Model) -> tuple[bool, int, str]:
    return "tools" not in model.capabilities, -model.parameter_count, model.name
