"""A conversation that the caller keeps itself, and sends whole with each request."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from corral.agent.state.records import Call, PastRound, PastRun, Result
from corral.agent.state.run import Run
from corral.api.tasks import CALLER, ChatMessage, TaskRequest
from corral.common.jsontext import to_json


@dataclass(frozen=True)
class Transcript:
    instructions: str
    earlier: tuple[PastRun, ...]
    present: PastRun
    """The input, and the calls that have been made for it so far."""


def chars_in(message: ChatMessage) -> int:
    return len(message.text) + sum(len(call.name) + len(to_json(call.arguments)) for call in message.calls)


def transcript_of(asked: TaskRequest) -> Transcript:
    messages = list(asked.messages or ())
    if asked.input or asked.images or not messages:
        messages.append(ChatMessage.model_construct(role="user", text=asked.input, images=asked.images or []))
    system = [asked.instructions, *(each.text for each in messages if each.role == "system")]
    spoken = [each for each in messages if each.role != "system"]
    starts = [index for index, each in enumerate(spoken) if each.role == "user"]
    past_runs = [
        _past_run(spoken[start:end]) for start, end in zip(starts, [*starts[1:], None], strict=False)
    ]
    *earlier, present = past_runs or [PastRun(input="")]
    # A trailing answer is dropped, and made anew.
    calls_only = tuple(each for each in present.rounds if each.pairs)
    present = present.model_copy(update={"rounds": calls_only})
    return Transcript("\n\n".join(filter(None, system)), tuple(earlier), present)


def _past_run(messages: Sequence[ChatMessage]) -> PastRun:
    rounds = []
    for index, message in enumerate(messages):
        if message.role == "assistant":
            following = messages[index + 1 : index + 1 + len(message.calls)]
            pairs = _pairs(message, list(takewhile(lambda each: each.role == "tool", following)), index)
            rounds += [PastRound(text=message.text, pairs=pairs)] if pairs or message.text else []
    return PastRun(input=messages[0].text, images=tuple(messages[0].images), rounds=tuple(rounds))


def _pairs(
    message: ChatMessage, results: Sequence[ChatMessage], index: int
) -> tuple[tuple[Call, Result], ...]:
    """Matches results to calls: by id where all have one, and else by position.

    Unanswered calls are left out.
    """
    by_id = {each.call_id: each for each in results}
    if len(by_id) == len(results) and by_id.keys() <= {call.id for call in message.calls} - {""}:
        paired = [(call, by_id[call.id]) for call in message.calls if call.id in by_id]
    else:
        paired = list(zip(message.calls, results, strict=False))
    return tuple(
        (
            Call(id=(call_id := f"past_{index}_{place}"), name=call.name, arguments=call.arguments),
            Result(call_id=call_id, name=call.name, text=result.text, images=tuple(result.images)),
        )
        for place, (call, result) in enumerate(paired)
    )


def conversation_key(asked: TaskRequest, transcript: Transcript) -> str:
    """A hash that stays the same while the caller sends more tool results for the same input."""
    past_runs = (*transcript.earlier, transcript.present.model_copy(update={"rounds": ()}))
    contents = [
        [past.input, past.images, [[each.text, _outcomes(each.pairs)] for each in past.rounds]]
        for past in past_runs
    ]
    settings = asked.model_dump_json(exclude={"messages", "input", "images"}, exclude_defaults=True)
    return hashlib.sha256(to_json([settings, transcript.instructions, contents]).encode()).hexdigest()


def results_for(run: Run, present: PastRun) -> list[Result] | None:
    """The results that a waiting run needs, taken from the end of the caller's messages.

    None unless the results before them are exactly those that the run already has.
    """
    *before, last = present.rounds
    given, results = list(last.pairs), []
    for call in run.result_request.calls if run.result_request else ():
        if not (pair := next((each for each in given if each[0].is_same_as(call)), None)):
            return None
        given.remove(pair)
        results.append(pair[1].model_copy(update={"call_id": call.id}))
    known = [pair for each in run.attached.rounds for pair in each.pairs]
    known += [pair for pair in run.pairs if run.tools[pair[0].name].source == CALLER]
    is_same = _outcomes(known) == _outcomes([*(pair for each in before for pair in each.pairs), *given])
    return results if results and is_same else None


def _outcomes(pairs: Sequence[tuple[Call, Result]]) -> list[str]:
    return sorted(to_json([call.name, sorted(call.arguments.items()), result.text]) for call, result in pairs)
