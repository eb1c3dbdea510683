"""The tokens around calls and thoughts. Each pattern is bounded in length: see `Syntax.opening`."""

import re

GAP = r"\s{0,40}+"
TAG_PREFIX = r"(?:[a-z]{1,12}:|longcat_|[｜|]DSML[｜|])?"

_WRAPPER = (
    rf"{TAG_PREFIX}(?:tool_calls?|toolcall|TOOLCALL|function_calls?|functioncall|tool_use|tool_code|tools?)"
)
_SECTION = r"tool[_▁]calls?(?:[_▁]section)?[_▁]"

UNCLOSED_CALL_START = rf"<(?:{_WRAPPER}|function|invoke)[=:]?{GAP}"
"""A tag that holds its call before its `>`."""

CALL_START = (
    rf"(?:<{_WRAPPER}>|<\|(?:tool_calls?|python_tag|python_start|START_ACTION|action_start|plugin|tools_prefix)\|?>"
    rf"|<[｜|]{_SECTION}(?:begin|start)[｜|]>|<start_function_call>|\[TOOL_(?:CALLS?|REQUEST)\]"
    r"|(?<!\w)functools(?= ?\[))"
)
CALL_END = (
    rf"(?:</{_WRAPPER}>|</{TAG_PREFIX}(?:function|invoke)>|<\|/tool_calls?\|>|<tool_call\|>"
    rf"|<[｜|]{_SECTION}end[｜|]>|<end_function_call>|\[(?:/|END_)TOOL_(?:CALLS?|REQUEST)\]"
    r"|<\|(?:call|python_end|END_ACTION|action_end|tools_suffix)\|>)"
)
CUT_CALL_END = r"</(?:too|fun|inv)\w{0,12}\s{0,8}\Z"
TURN_TOKEN = (
    r"(?:<\|(?:eom_id|eot_id|eom|eot|im_end|end|endoftext|return)\|>|</s>|<end_of_turn>|<turn\|>"
    r"|<\|start_header_id\|>assistant<\|end_header_id\|>|<\|im_start\|>assistant"
    r"|<｜end▁of▁sentence｜>|<\|start\|>assistant|<\|channel\|>(?:commentary|final)(?:<\|message\|>)?)"
)

_THOUGHT = r"(?:[a-z]{1,12}:)?(?:think|thinking|thought|reasoning|scratchpad)"
THOUGHT_START = (
    rf"(?i:<{_THOUGHT}>|\[THINK\]|◁think▷|<\|channel>thought|<\|channel\|>analysis(?:<\|message\|>)?"
    r"|<\|(?:START_THINKING|begin_of_thought)\|>)"
)
THOUGHT_END = rf"(?i:</{_THOUGHT}>|\[/THINK\]|◁/think▷|<channel\|>|<\|(?:END_THINKING|end_of_thought)\|>)"

FENCE = r"(?:`{3,8}+|~{3,8}+)(?:[\w+#-]{1,20}(?=[ \r\n{\[]))?"

LEAD_IN = r"(?:\*{0,2}Action\*{0,2}:\*{0,2}|print\(|<(?:json|response)>|[\[{])"
"""Ordinary text that belongs to a call when it stands right before one."""

END_TAG = re.compile(rf"\s*+(?:{CALL_END}|{CUT_CALL_END}|<\|eo[mt]_id\|>|```(?!\w))")
"""The model's own sign that a call is over."""
