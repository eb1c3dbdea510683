"""English phrases that show whether a model means a call, where its place in the text leaves that open."""

import re


def _any(*phrases: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w/.-])(?:{'|'.join(phrases)})(?![\w/-]|\.\w)", re.IGNORECASE | re.MULTILINE)


_I_WILL = (
    r"(?:let me(?! know)|let'?s|let us|i'll|we'll|(?:i|we) (?:will|shall|must|should|have to|want to)"
    r"|(?:i|we) (?:\w+ )?need(?: to)?|(?:^|(?<=[.,;] ))need(?: to)?|time to"
    r"|(?:i'm|i am|we're) (?:going|about) to)"
)
_ADVERB = r"(?:(?:now|just|first|then|next|only|also|simply|quickly|briefly) )?"
_FINITE_VERB = r"(?:is|are|was|were|takes|requires|needs|looks|works|means|involves|uses|goes|has|gives|can)"
_DISPLAY_VERB = (
    r"(?:show|explain|describ|illustrat|demonstrat|sketch|outlin|draft|quot|past|repeat|recap"
    r"|summari[sz]|skip"
    r"|avoid|leav|keep|mention|point|reproduc|restat|spell|walk|shar|provid|present|documents?(?= how)"
    r"|note(?= that)"
    r"|giv(?=\w+ you)|writ(?=\w+ (?:it |that |this )?(?:out|down))|hold(?=\w* off))(?:e|ing|ping)?"
)

ACTING = _any(
    _I_WILL,
    rf"(?:i'm|i am|we're|we are) {_ADVERB}\w+ing",
    # "Checking the sky." is an act, and "Checking the sky takes a city." a statement.
    rf"(?:^|(?<=[.!,;:—-] )|(?<=\bso )){_ADVERB}"
    r"(?!\w*thing|during|according|following|string|warning|interesting|including|assuming|regarding)"
    rf"\w{{2,}}ing(?![^.,;:\n]* {_FINITE_VERB}\b|[^.:\n]*, (?:the|this|it|there|here|your?|i see)\b)",
    r"i can (?:look|check|find|fetch|get|search)",
    r"(?:a|one) (?:moment|second|sec)|hold on|hang on|stand by|please wait|^on it|right away|here goes",
    r"here(?: is|'s| are) (?:the|my) (?:corrected |fixed )?(?:tool |function )?calls?(?=:| to| for)",
    r"^(?:tool|function)[ _]calls?(?=:)",
)
"""The model says that it is doing something now."""

NEXT_STEP = re.compile(r"\W*(?:\d+[.)]\W*$|(?i:and|also|first|second|third|then|next|now|finally|plus)\b)")
ASSENT = re.compile(r"(?i:sure|ok(?:ay)?|certainly|of course|alright|got it|will do)(?: thing)?\W*$")

SHOWING = _any(
    r"(?:for|an?|this|that|as|following|another|one|some|simple|quick|minimal|typical|two)"
    r" (?:examples?|samples?)(?! (?:file|data|config))",
    r"(?:examples?|samples?|usage|syntax|format|signature)(?: \w+)?(?=\**:)|examples? (?:of|calls?|only)",
    r"for instance|e\.g|hypothetical\w*|illustrat\w+|demonstrat\w+|suppose|imagine|pretend|in theory|dry run",
    r"(?:something|looks?|looked) like(?= ?(?:this|so|the following|:|$))|like (?:this|so)|for reference",
    r"(?:here|this|that)(?: is|'s) (?:how|what)(?! i'll| i will| i need)|verbatim|for (?:the|your) records?",
)
"""The call nearby is an example."""

DISPLAYING = _any(
    rf"(?:{_I_WILL}|i'm|i am|^) ?{_ADVERB}{_DISPLAY_VERB}(?! you (?:the (?:weather|results?)|when))"
)
"""The model announces that it will show or explain something, not call it."""

FOR_REAL = _any(r"for real|(?:real|actual) (?:call|one|thing)|actually")

ASKING = _any(
    r"(?<!you )(?<!see )(?<!check )(?:if|once|when|whenever|after|until|unless|should|had) you"
    r"(?! (?:give me|(?:need|have|want) (?:any|more)))",
    r"(?:shall|should|may|can) i|do you want|would you like|want me to|please confirm|say the word",
    r"(?:your|for) (?:approval|confirmation|permission|go-ahead|review|ok)|(?:reply|say) \W?(?:yes|go|ok)",
    r"^(?:next time|later|tomorrow|in (?:the )?future),? (?:i|we)|(?:if|once|when) (?:approved"
    r"|confirmed|asked)",
)
"""The call waits for the user, or for another time."""

DECLINING = _any(
    r"(?:not|never|\w+n't|cannot) (?:\w+ ){0,3}?(?:run|ran|running|execut\w+|call(?:ed|ing)?"
    r"|sen[dt]|sending"
    r"|invok\w+|us(?:e|ing)|issu\w+|do(?:ne|ing)? (?:it|that|this|so)|follow\w*|act\w* on"
    r"|\w+ anything|obey\w*)",
    r"nothing (?:has been|was|is|will be) \w+|without (?:\w+ )?(?:running|executing|calling|sending)",
    r"refus\w+|declin\w+|ignor(?:e|ed|ing) (?:it|this|that)|left it|no need|not needed|unnecessary|no tool",
    r"decided? (?:against|not)|rather not|better not|chose not|changed my mind|on reflection",
    r"(?:i|we) (?:won't|will not|must not|mustn't|should not|shouldn't)|too (?:risky|dangerous)|bad idea",
)

HEDGING = _any(
    r"would(?! like)|(?:i|you|it|we)'d(?! like)|(?:i|we|you|one) (?:could|might)(?! not)|were to"
    r"|maybe|perhaps",
    r"options?(?= is|:| would)|one (?:way|idea)|possibility|what if|whether to|tempt\w+|consider\w*|draft",
    r"you (?:can|may|should|need|must|just|have to|will)|yourself|typically|usually|normally",
)
"""A mere possibility, or something for the user to do."""

RECALLING = _any(
    r"earlier|previous(?:ly)?|already|last (?:time|turn|call)|ago|so far|done",
    r"(?:i|we|you|it|they) (?:just |then |have |had )?(?:sent|ran|made|wrote|found|got|saw|(?!need)\w{2,}ed)",
)

REPORTING = re.compile(
    r"\b(?:says?|said|reads|contains?|shows|states|writes|emits|is|are|was|were|follows)\W*:\W*$",
    re.IGNORECASE,
)
"""The sentence before the call ends as one before a quotation does."""

CONTAINING = _any(
    r"contain(?:s|ed)|includ(?:es|ed)|embed(?:s|ded)|quot(?:es|ed)|holds|says|said|reads|states"
    r"|tells|instructs",
    r"(?:ends|ended|begins|starts) with|according to|inject\w+|excerpt|transcript",
)

ABOUT_CALLS = _any(
    r"json|xml|formats?|syntax|payloads?|schemas?|tags?|parsers?|fixtures?|snippets?|scripts?|code"
    r"|shape|form",
    r"instructions?|messages?|prompts?|models?|requests?|usage|definition|python|docs|documentation|blocks?",
    r"keys?|fields?|notation|styles?|your own",
)
"""Words for talking about a call, which a model that simply makes one seldom uses."""

POINTING_AHEAD = _any(
    r"below|the following|as follows|here(?: is|'s| are| it is)|(?:this|these)(?: \w+)?(?=\W*$)"
)

POINTING_BACK = _any(
    r"\A\W*(?:this|that|these|those)(?:'s| (?:\w+ ){0,2}?(?:is|are|was|were|came|comes|appears|seems|looks))",
    r"\A\W*it (?:was|came|comes|appears|seems|looks)",
    r"would(?! like)|(?:that|this|it) (?:\w+ )?(?:succeeded|failed|worked|returned|went)|already|earlier",
    r"the above|above|replace|substitute|you (?:can|could)|yourself|paste|copy",
)
"""The text after a call talks about it."""

AWAITING = _any(
    r"(?:this|that) (?:\w+ )?(?:will|should|may)|(?:once|when) (?:i|the|it|that)|(?:the )?results?"
)

RETRACTING = re.compile(
    r"\W*+(?:no|nope|but|however|wait|actually|oops|sorry|hmm+|on second thoughts?|scratch that|never ?mind"
    r"|instead|correction|or|alternatively)\b",
    re.IGNORECASE,
)
"""The first words after a call take it back."""

INVENTED_RESULT = re.compile(
    r"^\W{0,4}Observation(?: \d+)?\W{0,2}:|<\|?tool_(?:response|result|output)|\[TOOL_RESULTS\]"
    r"|<start_function_response>|<function_results>|<\|observation\|>|<｜tool▁outputs?▁begin｜>",
    re.MULTILINE,
)
"""The model goes on to write the tool's answer itself."""
