"""What a run's watchers are shown between two stored steps: the reply so far, or why the run waits."""

from collections.abc import Iterator

from corral.agent.run.watchers import LiveEvent, Watchers
from corral.api.v1 import agent_pb2 as pb
from corral.api.v1.common_pb2 import Placement


class Display:
    def __init__(self, run_id: str, next_step: int, watchers: Watchers) -> None:
        self._run_id, self._next_step, self._watchers = run_id, next_step, watchers
        self._pieces: list[str] = []
        self._has_shown_thinking = False
        self.waiting_notice = ""
        """Why the run waits, for a watcher who comes after that was announced."""

    def missed_events(self) -> Iterator[LiveEvent]:
        if self.waiting_notice:
            yield LiveEvent(pb.RunEvent(run_id=self._run_id, notice=self.waiting_notice), self._next_step)
        if self._pieces:
            yield LiveEvent(pb.RunEvent(run_id=self._run_id, delta="".join(self._pieces)), self._next_step)

    def steps_stored(self, count: int) -> None:
        self._next_step, self.waiting_notice = count, ""

    def show_placement(self, placement: Placement) -> None:
        self.waiting_notice = ""
        self._watchers.tell(pb.RunEvent(run_id=self._run_id, placement=placement))

    def show(self, text: str, thinking: str = "") -> None:
        if thinking:
            self._has_shown_thinking = True
            self._watchers.tell(pb.RunEvent(run_id=self._run_id, thinking=thinking), self._next_step)
        if text:
            self._pieces.append(text)
            self._watchers.tell(pb.RunEvent(run_id=self._run_id, delta=text), self._next_step)

    def settle_on(self, text: str) -> None:
        """Shows what was held back; or, if what was shown is not how `text` begins, starts again."""
        shown = "".join(self._pieces)
        if not text.strip().startswith(shown.strip()):
            self.reset()
            self.show(text)
        elif shown.strip() != text.strip():
            self.show(text.lstrip()[len(shown.lstrip()) :])
        self._pieces, self._has_shown_thinking = [], False

    def reset(self) -> None:
        if self._pieces or self._has_shown_thinking:
            self._pieces, self._has_shown_thinking = [], False
            self._watchers.tell(pb.RunEvent(run_id=self._run_id, reset=True), self._next_step)
