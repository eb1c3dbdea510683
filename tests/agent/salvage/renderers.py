"""Writes a call as each model family does, for the property tests and the fuzzer.

A renderer gives the text before the arguments, the arguments with their closer, and the text after.
"""

import json
from pathlib import Path

HERE = Path(__file__).parent
SCHEMAS = {
    tool["function"]["name"]: tool["function"]["parameters"]
    for tool in json.loads((HERE / "tools.json").read_text(encoding="utf-8"))
}


def load_cases(*names):
    tables = ((HERE / f"{name}.jsonl").read_text(encoding="utf-8") for name in names)
    return [json.loads(line) for table in tables for line in table.splitlines()]


def _json(value):
    return json.dumps(value, ensure_ascii=False)


def _keywords(arguments):
    return "(" + ", ".join(f"{key}={value!r}" for key, value in arguments.items()) + ")"


def _gemma(value, quote):
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{_gemma(member, quote)}" for key, member in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(_gemma(item, quote) for item in value) + "]"
    return f"{quote}{value}{quote}" if isinstance(value, str) else _json(value)


def _tags(arguments, template):
    return "".join(
        template.format(key=key, value=value if isinstance(value, str) else _json(value))
        for key, value in arguments.items()
    )


RENDERERS = {
    "json": lambda name, a: (f'{{"name": "{name}", "arguments": ', json.dumps(a), "}"),
    "fenced": lambda name, a: (f'```json\n{{"tool": "{name}", "args": ', json.dumps(a, indent=2), "}\n```"),
    "python-dict": lambda name, a: (f"[{{'name': '{name}', 'parameters': ", repr(a), "}]"),
    "openai": lambda name, a: (
        f'{{"tool_calls": [{{"function": {{"name": "{name}", "arguments": ',
        _json(_json(a)),
        "}}]}",
    ),
    "hermes": lambda name, a: (
        f'<tool_call>\n{{"name": "{name}", "arguments": ',
        _json(a),
        "}\n</tool_call>",
    ),
    "qwen": lambda name, a: (
        f"<tool_call>\n<function={name}>\n",
        _tags(a, "<parameter={key}>\n{value}\n</parameter>\n") + "</fun",
        "ction>\n</tool_call>",
    ),
    "invoke": lambda name, a: (
        f'<invoke name="{name}">',
        _tags(a, '<parameter name="{key}">\n{value}\n</parameter>') + "</inv",
        "oke>",
    ),
    "glm": lambda name, a: (
        f"<tool_call>{name}\n",
        _tags(a, "<arg_key>{key}</arg_key>\n<arg_value>\n{value}\n</arg_value>\n") + "</too",
        "l_call>",
    ),
    "llama": lambda name, a: (f"<function={name}>", _json(a), "</function>"),
    "pythonic": lambda name, a: (f"[{name}", _keywords(a), "]"),
    "tool-code": lambda name, a: (f"```tool_code\nprint(default_api.{name}", _keywords(a), ")\n```"),
    "mistral": lambda name, a: (f"[TOOL_CALLS]{name}[ARGS]", _json(a), ""),
    "gemma": lambda name, a: (f"<|tool_call>call:{name}", _gemma(a, '<|"|>'), "<tool_call|>"),
    "functiongemma": lambda name, a: (
        f"<start_function_call>call:{name}",
        _gemma(a, "<escape>"),
        "<end_function_call>",
    ),
    "deepseek": lambda name, a: (
        f"<｜tool▁call▁begin｜>function<｜tool▁sep｜>{name}\n```json\n",
        _json(a),
        "\n```<｜tool▁call▁end｜>",
    ),
    "kimi": lambda name, a: (
        f"<|tool_call_begin|>functions.{name}:0<|tool_call_argument_begin|>",
        _json(a),
        "<|tool_call_end|>",
    ),
    "harmony": lambda name, a: (
        f"<|start|>assistant<|channel|>commentary to=functions.{name} <|constrain|>json<|message|>",
        _json(a),
        "<|call|>",
    ),
    "react": lambda name, a: (f"Action: {name}\nAction Input: ", _json(a), ""),
}

_FRAGMENTS = [
    *"abc XY09\n\t\"'\\/{}[](),:;=<>&#é雪🙂",
    *("true", "None", "```", "<think>", "</think>", "</tool_call>", "</function>", "<tool_call>"),
    *("list_timers()", '{"name": "list_timers", "arguments": {}}', "Observation:", "C:\\new"),
]


def random_call(rng):
    name = rng.choice(sorted(SCHEMAS))
    return name, _random_value(rng, SCHEMAS[name])


def _random_value(rng, schema):
    if "enum" in schema:
        return rng.choice(schema["enum"])
    match schema["type"]:
        case "object":
            keys = [key for key in schema["properties"] if key in schema["required"] or rng.random() < 0.5]
            return {key: _random_value(rng, schema["properties"][key]) for key in rng.sample(keys, len(keys))}
        case "array":
            return [_random_value(rng, schema["items"]) for _ in range(rng.randrange(3))]
        case "string":
            return "".join(rng.choices(_FRAGMENTS, k=rng.randrange(8)))
        case "boolean":
            return rng.random() < 0.5
        case "integer":
            return rng.randint(-500, 500)
    return round(rng.uniform(-50, 50), 2)
