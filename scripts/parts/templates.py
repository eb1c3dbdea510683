"""Chat templates for SmolLM2 and Granite 3.3.

SmolLM2 was tuned to read its tools between <tools> tags, and to write a list of calls between <tool_call>
tags. The template with tools keeps to that format.
"""

_DEFAULT_SYSTEM = "You are SmolLM, a helpful assistant."

_TOOLS_SYSTEM = (
    "You are a helpful assistant with tools.\n"
    "<tools>[{{ range $i, $tool := .Tools }}{{ if $i }}, {{ end }}{{ json $tool }}{{ end }}]</tools>\n\n"
    "When the user asks for something that a tool can look up or do, reply with a call and nothing else:\n"
    '<tool_call>[{"name": "tool_name", "arguments": {"argument": "value"}}]</tool_call>\n'
    "Once you have a tool's response, answer the user in plain words."
)

# A last message of the assistant's is left open, for the model to continue.
_END_OF_MESSAGE = (
    '{{ if gt (len (slice $.Messages $i)) 1 }}<|im_end|>\n{{ else if ne .Role "assistant" }}<|im_end|>\n'
    "<|im_start|>assistant\n{{ end }}"
)

# The model knows no format for results. After a bare one, the model only calls a tool again.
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

GRANITE = (
    "<|start_of_role|>system<|end_of_role|>"
    "{{ if .System }}{{ .System }}{{ else }}You are a helpful AI assistant.{{ end }}"
    "{{ if .Tools }} You have the tools below. To use one, reply with only <|tool_call|> and a JSON list of "
    "calls.<|end_of_text|>\n<|start_of_role|>available_tools<|end_of_role|>"
    "[{{ range $i, $t := .Tools }}{{ if $i }}, {{ end }}{{ json $t }}{{ end }}]{{ end }}<|end_of_text|>\n"
    '{{ range .Messages }}{{ if ne .Role "system" }}<|start_of_role|>{{ .Role }}<|end_of_role|>'
    "{{ if .ToolCalls }}<|tool_call|>[{{ range $i, $c := .ToolCalls }}{{ if $i }}, {{ end }}"
    '{"name": "{{ $c.Function.Name }}", "arguments": {{ $c.Function.Arguments }}}{{ end }}]'
    "{{ else }}{{ .Content }}{{ end }}<|end_of_text|>\n"
    "{{ end }}{{ end }}<|start_of_role|>assistant<|end_of_role|>"
)

# For llama-server, whose templates are Jinja. SmolLM2's own has no tools.
JINJA_WITH_TOOLS = """\
{%- if tools %}<|im_start|>system
You have these tools: {{ tools | tojson }}<|im_end|>
{% endif %}
{%- for message in messages %}<|im_start|>{{ message.role }}
{{ message.content or "" }}
{%- for call in message.tool_calls or [] %}<tool_call>
{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}
</tool_call>
{%- endfor %}<|im_end|>
{% endfor %}
{%- if add_generation_prompt %}<|im_start|>assistant
{% endif %}"""
