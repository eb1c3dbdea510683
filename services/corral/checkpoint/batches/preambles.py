"""Takes off what a model writes around its answer: a preamble, a code fence and a closing remark."""

import re

_ANNOUNCEMENT = (
    r"here(?:'s|’s| is| are)|below is|the following is|this is the"
    r"|hier (?:ist|sind|kommt)|voici|voilà|aquí (?:está|tienes|tiene)|ecco|aqui está"
    r"|вот|以下[是为為はが]|下面是|다음은"
)
_THE_WORK = r"translat|übersetz|tradu[ctzç]|перевод|翻译|翻譯|译文|譯文|翻訳|번역"
_ASSENT = (
    r"(?:sure|certainly|of course|okay|ok|absolutely|gerne?|natürlich|bien sûr|claro|好的|当然)[!,.，！。]\s*"
)
_PREAMBLE = re.compile(
    rf"[*#_ ]*(?:{_ASSENT})?(?:"
    rf"(?:{_ANNOUNCEMENT})[^\n:：]{{0,150}}[:：][*_ ]*\n"
    rf"|(?:{_ANNOUNCEMENT})[^\n:：]{{0,60}}(?:{_THE_WORK})[^\n:：]{{0,100}}(?:[:：][*_]*|\n)"
    rf"|(?:[^\W\d]+ ){{0,3}}[^\W\d]{{0,4}}(?:{_THE_WORK})"
    r"(?:\w{0,5}(?: \(?\w+\)?)?[:：][*_]*|[^\n:：.]{0,60}(?:[:：][*_ ]*|\*\*)\n)"
    r")\s*(?:-{3,}\s+)?",
    re.IGNORECASE,
)
_NAMES_THE_WORK = re.compile(f"{_THE_WORK}|summary", re.IGNORECASE)
_REMARK = re.compile(
    r"\n\s*(?:-{3,}\s+)?[(*_ ]*(?:let me know if|i hope (?:this|that) helps|feel free to ask"
    rf"|(?:please |translator['’]s )?note\b[^\n]*(?:{_THE_WORK}))[^\n]*\Z",
    re.IGNORECASE,
)
_FENCED = re.compile(
    r"(?:[^\n]{0,200}[:：]\s*)?(`{3,}|~{3,})[\w+-]* *\n(.*?)\s*\1(?:\s*\n[^`]{0,300})?", re.DOTALL
)
_ENDS_IN_COLON = re.compile(r"[^\n]{0,200}[:：][*_ ]*\n")


def unwrapped(answer: str, source: str) -> str:
    """Only what the source cannot account for is taken off: a book may itself say "Here is the list:"."""
    lines = _count_lines(source)
    if "```" not in source and "~~~" not in source and (fenced := _FENCED.fullmatch(answer)):
        answer = fenced[2].strip()
    if (preamble := _PREAMBLE.match(answer)) and preamble.end() < len(answer):
        opening = source.partition("\n")[0]
        names_the_work = bool(_NAMES_THE_WORK.search(preamble[0]))
        is_extra_line = "\n" in preamble[0] and _count_lines(answer) > lines
        is_unaccounted = names_the_work and not _NAMES_THE_WORK.search(opening)
        if is_unaccounted or (is_extra_line and (names_the_work or not re.search("[:：]", opening))):
            return unwrapped(answer[preamble.end() :], source)
    if _count_lines(answer) > lines and (remark := _REMARK.search(answer, max(len(answer) - 600, 0))):
        return unwrapped(answer[: remark.start()].rstrip(), source)
    return answer


def without_lead_in(answer: str, source: str) -> str:
    """For an answer that must have its source's paragraphs: one more, ending in a colon, is a preamble."""
    lead_in = _ENDS_IN_COLON.match(answer)
    is_extra = _count_lines(answer) == _count_lines(source) + 1 and not re.search(
        "[:：]", source.partition("\n")[0]
    )
    return answer[lead_in.end() :].lstrip() if lead_in and is_extra else answer


def _count_lines(text: str) -> int:
    return sum(1 for line in text.split("\n") if line.strip())
