"""Keeps a conversation inside the model's window. Pure code: docs/reference/agents.md has the rules."""

from corral.agent.history.compaction import Compaction
from corral.agent.history.fitting import fit
from corral.agent.history.memory import View

__all__ = ["Compaction", "View", "fit"]
