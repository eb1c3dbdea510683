"""Numbers a chunk's paragraphs for the model, and finds them again in its answer."""

import re
from collections.abc import Sequence

from corral.api.batches import tags
from corral.api.batches.paragraphs import BLANK_LINE, split
from corral.checkpoint.batches.scripts import weighted_length

KEEP_NUMBERS = (
    "The text has {} numbered paragraphs. Begin each paragraph of your answer with its number, as in [1]."
)
_KEEP_TAGS = "Keep these tags in your answer, around the same words: {}"
_KEEP_LINES = "Keep the line breaks."
_MARK = re.compile(r"(?:^|(?<=[:：]))[ \t]*(?:\*\*)?[\[【［](\d{1,4})[\]】］](?:\*\*(?=\s))?", re.MULTILINE)
# Small models often number their paragraphs in these ways instead.
_AS_IN_A_LIST = re.compile(r"^(?:paragraph )?(\d{1,4})[.):](?=\s)", re.MULTILINE | re.IGNORECASE)

# A paragraph this far from its expected length has another's text, or has lost its own.
_MOST_TIMES_LONGER, _MOST_TIMES_SHORTER, _SLACK_CHARS = 1.7, 2.0, 25


class StructureError(Exception):
    """An answer does not have its source's paragraphs or markup."""


def marked(paragraphs: Sequence[str]) -> str:
    """One paragraph needs no number."""
    if len(paragraphs) == 1:
        return paragraphs[0]
    return "\n\n".join(f"[{number}] {text}" for number, text in enumerate(paragraphs, 1))


def instruction(paragraphs: Sequence[str], *, keep_lines: bool) -> str:
    used = dict.fromkeys(tag[0] for text in paragraphs for tag in tags.TAG.finditer(text))
    sentences = [
        KEEP_NUMBERS.format(len(paragraphs)) * (len(paragraphs) > 1),
        _KEEP_LINES * (keep_lines and any("\n" in text for text in paragraphs)),
        _KEEP_TAGS.format(" ".join(used)) * bool(used),
    ]
    return " ".join(filter(None, sentences))


def unmarked(answer: str, sources: Sequence[str]) -> list[str]:
    """What comes before the first number is a preamble, and is dropped."""
    is_list = any(_AS_IN_A_LIST.match(source) for source in sources)
    _, *pieces = (_MARK if is_list or _MARK.search(answer) else _AS_IN_A_LIST).split(answer)
    if (numbers := list(map(int, pieces[::2]))) != list(range(1, len(sources) + 1)):
        given = f"the numbers {', '.join(map(str, numbers[:20]))}" if numbers else "no numbers"
        raise StructureError(f"its paragraphs should be numbered 1 to {len(sources)}, and have {given}")
    paragraphs = [text.strip() for text in pieces[1::2]]
    if BLANK_LINE.search(paragraphs[-1]):  # any other was only split, and ends where the next begins
        raise StructureError("more text follows its last paragraph")
    return [" ".join(split(text)) for text in paragraphs]


def check_lengths(sources: Sequence[str], answers: Sequence[str]) -> None:
    """Finds text that has moved to another paragraph, though their number is right."""
    expected, actual = (
        [weighted_length(tags.without_tags(t)) for t in texts] for texts in (sources, answers)
    )
    ratio = sum(actual) / max(sum(expected), 1)
    for number, (source, answer) in enumerate(zip(expected, actual, strict=True), 1):
        if not answer:
            raise StructureError(f"paragraph {number} is empty")
        usual = ratio * source
        if (
            not usual / _MOST_TIMES_SHORTER - _SLACK_CHARS
            <= answer
            <= usual * _MOST_TIMES_LONGER + _SLACK_CHARS
        ):
            raise StructureError(
                f"paragraph {number} is {answer / max(usual, 1):.1f} times as long as expected"
            )
