"""Tells English prose from other prose, because the phrases in `cues` are English only."""

import re

from . import cues

# None of these is a common word of another language in Latin letters, as `is`, `was`, `for` and `will` are.
_ENGLISH = re.compile(
    r"(?i)\b(?:the|this|that|these|those|it|its|you|your|and|with|from|there|which|what|when|where|how|now"
    r"|not|have|been|would|should|could|can|they|our|about|first|then|next|please|thanks?|sorry|yes|good|great"
    r"|right|need|let|one|get|out|up|today|i (?:am|will|see)|here (?:is|are)|\w+'(?:ll|re|ve)|\w+n't|i'm)\b"
)
_WORD = re.compile(r"[^\W\d_]+")
_NAMES = re.compile(r"`[^`\n]*`|\"[^\"\n]*\"|\S*[/_@]\S*")
_PREPOSITION = re.compile(r"\b(?:for|of|to|on|at)\b")
_FEW_WORDS = 4
_WORDS_PER_SIGN = 12


def is_english(sentence: str) -> bool:
    """True also of a sentence with no words. False of one that only borrows an English word or two."""
    words = _WORD.findall(bare := _NAMES.sub(" ", sentence))
    letters = "".join(words)
    if 3 * sum(not letter.isascii() for letter in letters) > len(letters):
        return False
    signs = len(_ENGLISH.findall(bare)) + bool(cues.ASSENT.match(bare))
    # "Checking" is a cue, but so is the German "Training".
    if letters.isascii() and (len(words) <= _FEW_WORDS or _PREPOSITION.search(bare)):
        signs += bool(cues.ACTING.search(bare) or cues.AWAITING.search(bare))
    return signs * _WORDS_PER_SIGN >= len(words)
