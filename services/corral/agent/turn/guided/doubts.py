"""Whether the results bear an answer out."""

from corral.agent.turn.guided.leading import has_acted
from corral.agent.turn.guided.progress import Progress
from corral.agent.turn.guided.values import as_sentences, mentions, records_in, spellings, values_in_prose
from corral.agent.turn.state import Turn
from corral.common.ranking import terms


def doubt_about_answer(answer: str, turn: Turn) -> str:
    """With no call left, only an answer that is made up altogether is asked for again, and only once."""
    progress = Progress(turn)
    if (
        not progress.found
        or has_acted(progress)
        or turn.was_unfounded
        or _tells_something_found(answer, progress)
    ):
        return ""
    return _invented(answer, progress)


def _invented(text: str, progress: Progress) -> str:
    facts = (f"{call.arguments} {result.text} {as_sentences(result.text)}" for call, result in progress.found)
    known = " ".join([progress.request, *facts, *_found(progress)])
    words = set(terms(known))  # "RAM" is in `ramGb`

    def is_known(value: str) -> bool:
        return mentions(known, value) or (value.isalpha() and value.isupper() and set(terms(value)) <= words)

    unknown = (value.text for value in values_in_prose(text) if not (value.spelt or is_known(value.text)))
    return next((f"No result says {value}." for value in unknown), "")


def _tells_something_found(text: str, progress: Progress) -> bool:
    given = " ".join([progress.request, *(str(list(call.arguments.values())) for call, _ in progress.found)])
    return any(mentions(text, value) and not mentions(given, value) for value in _found(progress))


def _found(progress: Progress) -> list[str]:
    values = (value for _, result in progress.found for record in records_in(result.text) for value in record)
    return [spelling for value in values for spelling in spellings(value.text)]
