"""The reply that a model is writing, kept so that a run that is stopped does not lose it."""

from dataclasses import dataclass, field

from corral.agent.run.display import Display
from corral.agent.state.records import FailedAttempt, ModelReply, Usage, origin_of
from corral.api.chat import TokenUsage
from corral.api.v1 import checkpoint_pb2, common_pb2
from corral.inference.prompt_size import size_of
from corral.inference.thinking import split_thinking

_ESTIMATED = "The reply was stopped before its end, so its tokens are estimated."


@dataclass
class UnfinishedReply:
    index: int
    """The index of the step that the reply will become."""
    shown: list[str] = field(default_factory=list)
    thinking: list[str] = field(default_factory=list)
    _placement: common_pb2.Placement | None = None
    _counted: TokenUsage = field(default_factory=TokenUsage)
    """The tokens that hosts reported for this step's finished calls."""
    _prompt_size: int = 0
    _written: list[str] = field(default_factory=list)
    """The output so far of the call that is under way."""

    def take_in(self, event: checkpoint_pb2.CompleteResponse, prompt_size: int) -> None:
        if event.HasField("placement"):
            self._placement, self._prompt_size = event.placement, prompt_size
        elif event.HasField("delta"):
            self._written += event.delta.thinking, event.delta.content
        elif event.HasField("answer"):
            usage = event.answer.usage
            self._counted += TokenUsage(usage.prompt_tokens, usage.output_tokens, usage.host_seconds)
            self._prompt_size, self._written = 0, []

    def as_step(self) -> ModelReply | None:
        """The reply so far, or None if no host had begun. Its tokens are estimated."""
        if self._placement is None:
            return None
        thinking, text = split_thinking("".join(self.shown))
        usage = self._counted + TokenUsage(self._prompt_size, size_of("".join(self._written)))
        reply = ModelReply(
            purpose="turn" if text.strip() else "stopped",
            text=text,
            thinking="".join(self.thinking) + thinking,
            usage=Usage.model_validate(usage, from_attributes=True),
            warnings=(_ESTIMATED,),
        )
        return reply.model_copy(update=origin_of(self._placement))


@dataclass
class UnderWay:
    """What a run that is driven here has done since its last stored step."""

    display: Display
    reply: UnfinishedReply = field(default_factory=lambda: UnfinishedReply(-1))
    failed_attempts: list[FailedAttempt] = field(default_factory=list)
    """The hosts that failed, including in calls that failed altogether and were made again."""
