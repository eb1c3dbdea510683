"""The English phrases that tip the balance where a call's place in the text does not settle it."""

import re


def _any(*phrases: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w/.-])(?:{'|'.join(phrases)})(?![\w/-]|\.\w)", re.IGNORECASE | re.MULTILINE)


ACTING = _any(
    r"let me(?! know)|let'?s|let us|i'll|we'll|(?:i|we) (?:will|shall|must|should|(?:still |first "
    r"|also )?need)",
    r"(?:i'm|i am|we're|we are) (?:now |just )?(?:\w+ing|about to)|(?:i|we) (?:have|want) to|need to|time to",
    r"(?:^|(?<=[.!,;:—-] ))(?:now |first |next |then )?(?!\w*thing|during|according|following"
    r"|string)\w{2,}ing",
    r"one (?:moment|second|sec)|(?:a|one) moment|hold on|hang on|stand by|please wait|on it"
    r"|right away|here goes",
    r"here(?: is|'s| are) (?:the|my) (?:\w+ )?calls?|^(?:tool|function)[ _]calls?(?=:)",
)
"""The model says that it is doing something now."""

SHOWING = _any(
    r"(?:for|an?|this|that|as|following|another|one|some|simple|quick|minimal|in the) (?:examples?"
    r"|samples?)(?! (?:file|data))",
    r"(?:examples?|samples?|usage|template|syntax|format|signature)(?: \w+)?(?=\**:)|examples? (?:of|calls?)",
    r"for instance|e\.g|such as|hypothetical\w*|illustrat\w+|demonstrat\w+|suppose|imagine|pretend|in theory",
    r"(?:something|looks?|looked) like(?= ?(?:this|so|the following|:|$))|like (?:this|so)|for reference",
    r"show(?:ing)? (?:you )?(?:how|what)|here(?: is|'s) (?:how|what)|(?:this|that)(?: is|'s) (?:how|what)",
    r"explain\w*|quot(?:e|ed|ing)|verbatim|recap|for (?:the|your) records?|placeholders?",
)
"""What is near is on display."""

WITHHOLDING = _any(
    r"(?:not|never|n't|\w+n't|cannot) (?:\w+ ){0,3}?(?:run|ran|running|execut\w+|call(?:ed|ing)?"
    r"|sen[dt]|sending"
    r"|invok\w+|do(?:ne|ing)? (?:it|that|this|so)|follow\w*|act\w* on|chang\w+ anything|obey\w*)",
    r"nothing (?:has been|was|is|will be) \w+|without (?:\w+ )?(?:running|executing|calling"
    r"|sending)|refuse\w*",
    r"(?:if|once|when|after|until|unless|should) you(?! (?:need|have) any)|(?:shall|should|may|can) i",
    r"do you want|would you like|want me to|(?:your|for) (?:approval|confirmation|permission|go-ahead)",
    r"please confirm|say the word|ignor(?:e|ed|ing) (?:it|this|that)",
)
"""The call waits for the user, or is turned down."""

DISTANT = _any(
    r"would(?! like)|(?:i|you|it|we)'d(?! like)|could(?! not)|might|were to|one (?:option|way|idea)"
    r"|maybe|perhaps",
    r"you (?:can|may|should|need|must|just|have to|will)|yourself|paste|copy|typically|usually|normally",
    r"earlier|previous(?:ly)?|already|last (?:time|turn|call)|ago|yesterday|so far",
    r"(?:i|we|you|it|they) (?:just |then |have |had )?(?:sent|ran|called|used|made|issued|tried"
    r"|executed|wrote)",
    r"was|were|says?|said|reads|contains?|shows|states|writes|emits|(?:ends|begins|starts) with|according to",
)
"""Another time, another actor or a mere possibility. A later phrase of ACTING outweighs it."""

RETRACTING = re.compile(
    r"\W*+(?:no|nope|but|however|wait|actually|oops|hmm+|on second thought|scratch that|never ?mind|instead"
    r"|correction|or|alternatively)\b",
    re.IGNORECASE,
)
"""The first words after a call take it back."""

COMMENTING = _any(
    r"would(?! like)|(?:that|this|it) (?:\w+ )?(?:was|succeeded|failed|worked|returned|went)|already|earlier",
    r"(?:is|are) (?:how|what|the (?:\w+ )?(?:format|syntax|shape|form|way))|the above|replace|substitute",
    r"you (?:can|could)|yourself|paste",
)
"""The text after a call talks about it."""

INVENTED_RESULT = re.compile(
    r"^\W{0,4}Observation(?: \d+)?\W{0,2}:|<\|?tool_(?:response|result|output)|\[TOOL_RESULTS\]"
    r"|<start_function_response>|<function_results>|<\|observation\|>|<｜tool▁outputs?▁begin｜>",
    re.MULTILINE,
)
"""The model goes on to write the tool's answer itself."""
