"""The keys under which models put a tool's name and its arguments, likeliest first."""

NAME_KEYS = (
    "tool",
    "tool_name",
    "toolName",
    "function",
    "function_name",
    "functionName",
    "action",
    "recipient_name",
    "name",
)
RARE_NAME_KEYS = ("command", "method", "type", "call")
"""These name a tool only if it exists and its arguments stand beside it."""
ARGUMENT_KEYS = (
    "arguments",
    "args",
    "parameters",
    "params",
    "action_input",
    "tool_input",
    "tool_args",
    "tool_arguments",
    "tool_parameters",
    "function_args",
    "function_arguments",
    "input",
    "inputs",
    "kwargs",
)
WRAPPER_KEYS = (
    "tool_calls",
    "toolCalls",
    "tool_call",
    "function_calls",
    "function_call",
    "functionCall",
    "tool_uses",
    "tool_use",
    "calls",
    "function",
    "tool",
    "action",
)
"""Keys whose value is itself a call, or a list of calls."""
