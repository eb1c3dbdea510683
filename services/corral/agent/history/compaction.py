"""Decides what leaves a prompt that has grown too long.

It makes much room at once: each change to the start of a prompt costs the host its cached prefix.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from corral.agent.history.memory import SHORTENED_SIZE, still_in_prompt
from corral.agent.history.sizes import largest
from corral.agent.history.statements import always_shown, with_statements
from corral.agent.history.summary import read_summary, summary_request
from corral.agent.state.conversation import Round, ToolExchange, UserInput
from corral.agent.state.records import Compacted, Memory, Position
from corral.api.chat import Chat

# Shares of the room that the task, the tools and the skills leave.
_SHARE_FOR_STATEMENTS = 0.25
_SHARE_FOR_NOTE = 0.1
_SHARE_FREE_AFTER_CLIPPING = 0.2
_SHARE_FREE_OF_SKILLS = 0.25
_SHARE_FOR_RECENT_ROUNDS = 0.3
_LONGEST_NOTE = 300
_MOST_STATEMENTS = 2000


@dataclass(frozen=True)
class Compaction:
    memory: Memory
    question: Chat | None = None
    """The request for a summary of the rounds that leave the prompt. None if none leave."""
    warnings: tuple[str, ...] = ()

    def outcome(self, reply: str = "", failure: str = "") -> Compacted:
        """The step to store, given the model's reply to `question`, or why there is none."""
        if summary := read_summary(reply):
            return Compacted(memory=_changed(self.memory, summary=summary), warnings=self.warnings)
        lost = (
            f"Earlier rounds were dropped without a summary: {failure.rstrip('.') or 'the model wrote none'}."
        )
        return Compacted(memory=self.memory, warnings=self.warnings + ((lost,) if self.question else ()))


def minimal_memory(rounds: Sequence[Round]) -> Memory:
    """The memory with which the prompt is shortest: only the task, and the skills that it loaded."""
    ordinal, index = rounds[-1].position
    skills = _instructions(each for each in rounds if each.position[0] == ordinal)
    return Memory(dropped_before=(ordinal, index + 1), instructions=skills)


def compact(
    rounds: Sequence[Round], memory: Memory, room: int, size_with: Callable[[Memory], int]
) -> Compaction | None:
    """The compaction that fits the prompt into `room` and loses the least. None if there is none."""
    cutter = _Cutter(rounds, memory, room, size_with)
    return cutter.least_loss() if cutter.spare >= 0 else None


class _Cutter:
    """Tries ways to shorten a prompt: first it shortens old tool results, then it drops old rounds."""

    def __init__(
        self, rounds: Sequence[Round], memory: Memory, room: int, size_with: Callable[[Memory], int]
    ) -> None:
        self._rounds, self._memory, self._room = still_in_prompt(rounds, memory), memory, room
        self._size_with = size_with
        self._newest = rounds[-1].position
        self._task = (self._newest[0], 0)
        self._minimal = minimal_memory(rounds)
        self._every_skill = tuple(dict.fromkeys([*memory.instructions, *_instructions(self._rounds)]))
        self._skills = self._skills_that_fit()
        self.spare = room - size_with(_changed(self._minimal, instructions=self._skills))

    def _skills_that_fit(self) -> tuple[str, ...]:
        """A skill stays whole or goes whole. Those of earlier tasks go, oldest first, when they must."""
        limit = self._room - (self._room - self._size_with(self._minimal)) * _SHARE_FREE_OF_SKILLS
        skills = list(self._every_skill)
        for skill in self._every_skill:
            if self._size_with(_changed(self._minimal, instructions=tuple(skills))) <= limit:
                break
            if skill not in self._minimal.instructions:
                skills.remove(skill)
        return tuple(skills)

    def least_loss(self) -> Compaction | None:
        task, newest = self._task, self._newest
        inputs = [each.position for each in self._rounds if isinstance(each, UserInput)]
        own = [each.position for each in self._rounds if each.position > task]
        if self._size(self._cut(newest, newest)) > self._room and not self._clip_newest():
            return self._finished(self._cut(self._minimal.dropped_before, newest))
        least = self._size(self._cut(newest, newest))
        target = least + (self._room - least) * _SHARE_FOR_RECENT_ROUNDS
        shortening = [((0, 0), position) for position in (task, *own)]
        # An earlier run leaves whole, so that no answer stays without its question.
        dropping = [(position, task) for position in inputs] + [(task, position) for position in own]
        dropping += [(position, newest) for position in own]
        for measures in (shortening, dropping):
            first = bisect_left(measures, True, key=lambda each: self._size(self._cut(*each)) <= target)
            if first < len(measures):
                return self._finished(self._cut(*measures[first]))
        return self._finished(self._cut(newest, newest))

    def _clip_newest(self) -> bool:
        """Clips the newest tool results when they alone are too long. False if that is not enough."""
        least = self._cut(self._newest, self._newest)
        for room in (self._room - self.spare * _SHARE_FREE_AFTER_CLIPPING, self._room):
            size = self._longest_results(least, room)
            if size >= SHORTENED_SIZE // 4:
                self._memory = _changed(self._memory, clipped=(self._newest, size))
                return True
        return False

    def _longest_results(self, memory: Memory, room: float) -> int:
        return largest(self._room, lambda n: self._size(_changed(memory, clipped=(self._newest, n))) <= room)

    def _cut(self, drop_before: Position, shorten_before: Position) -> Memory:
        """The memory with rounds dropped and results shortened before these positions."""
        memory = _changed(
            self._memory,
            dropped_before=max(drop_before, self._memory.dropped_before),
            shortened_before=max(shorten_before, self._memory.shortened_before),
        )
        leaving = self._leaving(memory)
        stated = with_statements(memory.stated, (each for each in leaving if isinstance(each, UserInput)))
        loaded = {*memory.instructions, *_instructions(leaving)}
        return _changed(
            memory,
            stated=stated,
            statements=always_shown(stated, min(int(self.spare * _SHARE_FOR_STATEMENTS), _MOST_STATEMENTS)),
            instructions=tuple(skill for skill in self._skills if skill in loaded),
            longest_note=min(int(self.spare * _SHARE_FOR_NOTE), _LONGEST_NOTE),
        )

    def _leaving(self, memory: Memory) -> list[Round]:
        staying = {each.position for each in still_in_prompt(self._rounds, memory)}
        return [each for each in self._rounds if each.position not in staying]

    def _size(self, memory: Memory) -> int:
        """The prompt's size with this memory, allowing for the longest summary that the model may write."""
        longest = "x " * memory.longest_note if self._leaving(memory) else memory.summary
        return self._size_with(_changed(memory, summary=longest))

    def _finished(self, memory: Memory) -> Compaction | None:
        if self._size(memory) > self._room:  # there is no room for the notes' headings either
            memory = _changed(memory, statements=(), longest_note=0)
        if self._size(memory) > self._room:
            return None
        leaving = self._leaving(memory)
        loaded = {*self._memory.instructions, *_instructions(leaving)}
        warnings = {
            "A skill that an earlier task loaded left the prompt": loaded - set(self._skills),
            "A tool's result was cut": memory.clipped and memory.clipped[0] == self._newest,
        }
        return Compaction(
            memory,
            summary_request(memory.summary, leaving, self._room) if leaving else None,
            tuple(f"{what} to fit the window; raise `num_ctx`." for what, holds in warnings.items() if holds),
        )


def _instructions(rounds: Iterable[Round]) -> tuple[str, ...]:
    """The texts of the skills that these rounds loaded."""
    results = [result for each in rounds if isinstance(each, ToolExchange) for _, result in each.pairs]
    return tuple(dict.fromkeys(result.text for result in results if result.keep))


def _changed(memory: Memory, **changes: object) -> Memory:
    return memory.model_copy(update=changes)
