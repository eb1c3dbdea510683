"""The table of syntaxes. Where two openings match at one place, the earlier row wins."""

from ..markup import CALL_END, CALL_START, GAP, TAG_PREFIX, UNCLOSED_CALL_START
from . import json_calls, named
from .base import NAME, TOOL, Syntax

_QUOTE = "[\"']?"
_SEPARATOR = r"<[｜|]tool[_▁]sep[｜|]>"
_CALL_BEGIN = r"<[｜|]tool[_▁]call[_▁]begin[｜|]>"
_CHANNEL = r"<\|channel\|>(?:commentary|analysis|final)"
_WORD_START = r"(?<![\w./-])"
_SENTENCE_START = r"(?<![\w/-])"  # with its tokens stripped, Mistral's call follows the full stop
_REACT_LABEL = r"\*{0,2}(?:Action|Tool|Function)(?: \d{1,2})?\*{0,2}:\*{0,2}"
_REACT_INPUT = (
    r"\*{0,2}(?:(?:Action|Tool)[ _]?[Ii]nput|Arguments|Args|Parameters|Input)(?: \d{1,2})?\*{0,2}:\*{0,2}"
)

SYNTAXES = (
    Syntax(
        "invoke-xml",
        rf"<{TAG_PREFIX}(?:invoke|function|function_call|tool|tool_call|tool_use)"
        rf" {{1,4}}name ?= ?{_QUOTE}{NAME}{_QUOTE} ?>",
        named.parse,
    ),
    Syntax(
        "invoke-xml",
        rf"(?:<invoke>{GAP})?<(?:tool_name|function_name|name)>{GAP}{TOOL}{GAP}</(?:tool_name|function_name|name)>",
        named.parse,
    ),
    Syntax(
        "invoke-xml",
        rf"<(?:invoke|function|tool|tool_call) name={_QUOTE}{NAME}{_QUOTE}(?= ?/>| \w{{1,64}}=)",
        named.parse_attributes,
    ),
    Syntax("invoke-xml", rf"<{TOOL}(?= ?/>| \w{{1,64}}=)", named.parse_attributes),
    Syntax("function-tag", rf"<function>{NAME}</function>", named.parse),
    Syntax("function-tag", rf"<(?:function|invoke) ?[=:>] ?{_QUOTE}{NAME}{_QUOTE} ?>?", named.parse),
    Syntax("function-tag", rf"{_WORD_START}function={TOOL}>", named.parse),
    Syntax("function-tag", rf"<(?:parameter=)?{TOOL}>(?={GAP}[<{{])", named.parse),
    Syntax("json", rf"{UNCLOSED_CALL_START}(?=[\[{{])", json_calls.parse_in_tag),
    Syntax("name-json", rf"{UNCLOSED_CALL_START}{TOOL}(?={GAP}[{{(])", named.parse_in_tag),
    Syntax("mistral", rf"\[TOOL_CALLS\]{GAP}{NAME}(?:\[CALL_ID\]\w{{1,40}})?{GAP}\[ARGS\]", named.parse),
    Syntax("mistral", rf"{_WORD_START}{TOOL}\[ARGS\]", named.parse),
    Syntax("deepseek", rf"(?:{_CALL_BEGIN})?function{_SEPARATOR}{NAME}", named.parse),
    Syntax("deepseek", rf"{_CALL_BEGIN}{NAME}{_SEPARATOR}", named.parse),
    Syntax("kimi", rf"{_CALL_BEGIN}{GAP}{NAME}{GAP}<\|tool_call_argument_begin\|>", named.parse),
    Syntax(
        "kimi", rf"{_WORD_START}{TOOL}:\d{{1,4}}{GAP}(?:<\|tool_call_argument_begin\|>|(?=\{{))", named.parse
    ),
    Syntax(
        "harmony",
        rf"(?:{_CHANNEL} ?|(?:assistant)?commentary |{_WORD_START})to={NAME} ?(?:{_CHANNEL})? ?"
        r"(?:<\|constrain\|> ?)?(?:json|code)? ?(?:<\|message\|>|(?=\{))",
        named.parse,
    ),
    Syntax("gemma", rf"(?:{CALL_START}{GAP}|{_WORD_START})call:{NAME}(?= ?[{{(])", named.parse),
    Syntax("gemma", rf"{CALL_START}call {NAME}(?=\{{)", named.parse),
    Syntax(
        "glm", rf"<tool_call>{GAP}(?P<name>[\w.\s-]{{1,200}}+)</arg_key>{GAP}<arg_value>", named.parse_glued
    ),
    Syntax("glm", rf"<tool_call>{GAP}{NAME}(?={GAP}(?:<arg_key>|{CALL_END}))", named.parse),
    Syntax("glm", rf"{_WORD_START}{TOOL}(?={GAP}<arg_key>)", named.parse),
    Syntax(
        "react", rf"{_REACT_LABEL}{GAP}[`\[\"]?{NAME}(?:\(\))?[`\]\"]?{GAP}{_REACT_INPUT}", named.parse_react
    ),
    Syntax("pythonic", rf"(?:{CALL_START}|\[){GAP}{NAME}(?=\({GAP}\w{{1,64}} ?=)", named.parse, marked=False),
    Syntax("react", rf"{_REACT_LABEL}{GAP}{TOOL}(?={GAP}Observation:)", named.parse_react),
    Syntax("function-tag", rf'\{{"(?:name|function)": ?"{TOOL}"?>', named.parse),
    Syntax("pythonic", rf"{_WORD_START}{TOOL}(?=\()", named.parse, marked=False),
    Syntax("name-json", rf"{CALL_START}{GAP}{NAME}>?(?={GAP}(?:\{{|```|<parameter))", named.parse),
    Syntax("name-json", rf"{_SENTENCE_START}{TOOL}(?=:?{GAP}\{{)", named.parse, marked=False),
    Syntax(
        "json",
        rf"(?:\[{GAP})?\{{{GAP}(?://|(?:[\"'“‘][^\"'”’\n]{{1,128}}+[\"'”’]|\w{{1,40}}+){GAP}:)",
        json_calls.parse,
        marked=False,
    ),
)
