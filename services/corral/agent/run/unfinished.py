"""The reply that a model is writing, kept so that a run that is stopped does not lose it."""

from dataclasses import dataclass, field

from corral.agent.state.records import FailedAttempt, ModelReply, Usage, origin_of
from corral.api.chat import TokenUsage
from corral.api.v1 import checkpoint_pb2, common_pb2
from corral.inference.prompt_size import size_of
from corral.inference.thinking import split_thinking

_ESTIMATED = "The reply was stopped before its end, so its tokens are estimated."


@dataclass
class UnfinishedReply:
    index: int
    """Of the step that it is to become."""
    shown: list[str] = field(default_factory=list)
    _thinking: list[str] = field(default_factory=list)
    _placement: common_pb2.Placement | None = None
    _counted: TokenUsage = field(default_factory=TokenUsage)
    """By the host, for the step's calls that have ended."""
    _prompt_size: int = 0
    _written: list[str] = field(default_factory=list)
    """By the call that is under way."""

    def take_in(self, event: checkpoint_pb2.CompleteResponse, prompt_size: int) -> None:
        if event.HasField("placement"):
            self._placement, self._prompt_size = event.placement, prompt_size
        elif event.HasField("delta"):
            self._thinking.append(event.delta.thinking)
            self._written += event.delta.thinking, event.delta.content
        elif event.HasField("answer"):
            usage = event.answer.usage
            self._counted += TokenUsage(usage.prompt_tokens, usage.output_tokens, usage.host_seconds)
            self._prompt_size, self._written = 0, []

    def as_step(self) -> ModelReply | None:
        """None if no host had begun. A host gives its counts only at an answer's end."""
        if self._placement is None:
            return None
        thinking, text = split_thinking("".join(self.shown))
        usage = self._counted + TokenUsage(self._prompt_size, size_of("".join(self._written)))
        said = ModelReply(
            purpose="turn" if text.strip() else "stopped",
            text=text,
            thinking="".join(self._thinking) + thinking,
            usage=Usage.model_validate(usage, from_attributes=True),
            warnings=(_ESTIMATED,),
        )
        return said.model_copy(update=origin_of(self._placement))


@dataclass
class UnderWay:
    """What a run that is driven here has done since its last stored step."""

    reply: UnfinishedReply = field(default_factory=lambda: UnfinishedReply(-1))
    failed_attempts: list[FailedAttempt] = field(default_factory=list)
    """Also those of calls that failed whole, and were made again."""
