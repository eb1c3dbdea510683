"""Ollama chat templates for SmolLM2.

The two system prompts are the ones that the model was tuned on, from its tokenizer's configuration and
the "Function calling" section of its model card (Hugging Face, Apache-2.0).
"""

_DEFAULT_SYSTEM = "You are a helpful AI assistant named SmolLM, trained by Hugging Face"

_TOOLS_SYSTEM = (
    "You are an expert in composing functions. You are given a question and a set of possible functions. \n"
    "Based on the question, you will need to make one or more function/tool calls to achieve the purpose. \n"
    "If none of the functions can be used, point it out and refuse to answer. \n"
    "If the given question lacks the parameters required by the function, also point it out.\n\n"
    "You have access to the following tools:\n"
    "<tools>[{{ range $i, $tool := .Tools }}{{ if $i }}, {{ end }}{{ json $tool }}{{ end }}]</tools>\n\n"
    "The output MUST strictly adhere to the following format, and NO other text MUST be included.\n"
    "The example format is as follows. Please make sure the parameter type is correct. "
    "If no function call is needed, please make the tool calls an empty list '[]'.\n"
    "<tool_call>[\n"
    '{"name": "func_name1", "arguments": {"argument1": "value1", "argument2": "value2"}},\n'
    "... (more tool calls as required)\n"
    "]</tool_call>"
)

# A last message of the assistant's is left open, for the model to continue.
_END_OF_MESSAGE = (
    '{{ if gt (len (slice $.Messages $i)) 1 }}<|im_end|>\n{{ else if ne .Role "assistant" }}<|im_end|>\n'
    "<|im_start|>assistant\n{{ end }}"
)

# The model card gives no format for results. After a bare one, the model only calls a tool again.
_AFTER_LAST_RESULT = (
    "{{ if eq (len (slice $.Messages $i)) 1 }}\nGiven this, what is the answer to my question?{{ end }}"
)

CHAT = (
    "{{ range $i, $_ := .Messages }}"
    '{{ if and (eq $i 0) (ne .Role "system") }}<|im_start|>system\n'
    + _DEFAULT_SYSTEM
    + "<|im_end|>\n{{ end }}"
    "<|im_start|>{{ .Role }}\n{{ .Content }}" + _END_OF_MESSAGE + "{{ end }}"
)

CHAT_WITH_TOOLS = (
    "<|im_start|>system\n"
    "{{ if .Tools }}{{ if .System }}{{ .System }}\n\n{{ end }}" + _TOOLS_SYSTEM + "{{ else if .System }}"
    "{{ .System }}{{ else }}" + _DEFAULT_SYSTEM + "{{ end }}<|im_end|>\n"
    "{{ range $i, $_ := .Messages }}"
    '{{ if ne .Role "system" }}'
    '{{ if eq .Role "tool" }}<|im_start|>user\n<tool_response>\n{{ .Content }}\n</tool_response>'
    + _AFTER_LAST_RESULT
    + "{{ else }}<|im_start|>{{ .Role }}\n{{ .Content }}"
    "{{ if .ToolCalls }}<tool_call>[{{ range $n, $call := .ToolCalls }}{{ if $n }}, {{ end }}"
    '{"name": "{{ $call.Function.Name }}", "arguments": {{ json $call.Function.Arguments }}}'
    "{{ end }}]</tool_call>{{ end }}"
    "{{ end }}" + _END_OF_MESSAGE + "{{ else if eq (len (slice $.Messages $i)) 1 }}<|im_start|>assistant\n"
    "{{ end }}{{ end }}"
)
