"""The tools of a request. A model sees each as a plain function."""

from typing import NamedTuple

from corral.api.chat import ToolDefinition
from corral.common.errors import invalid
from corral.edge.dialects.fields import Body, chosen_tools, field, objects

TEXT_ARGUMENT = "input"
"""The one argument of a `custom` tool, which takes free text."""

# Clients offer these unasked, and a reply that makes no use of them is a valid one.
_OPTIONAL_HOSTED_TOOLS = ("web_search", "tool_search", "image_generation")


class Declared(NamedTuple):
    """How the client knows a tool."""

    name: str
    namespace: str = ""
    takes_text: bool = False


class Toolset:
    """The tools by the names that the model sees."""

    def __init__(self) -> None:
        self.definitions: dict[str, ToolDefinition] = {}
        self.declared: dict[str, Declared] = {}
        self.ignored: list[str] = []

    def add(self, tool: Body, namespace: str = "") -> None:
        match kind := field(tool, "type", str, ""):
            case "function" | "custom":
                if not (own_name := field(tool, "name", str)):
                    raise invalid("Each function in `tools` must have a `name`, beside its `type`.")
                name = flat_name({"name": own_name, "namespace": namespace})
                schema = _text_schema(tool) if kind == "custom" else field(tool, "parameters", dict, {})
                schema = schema or {"type": "object", "properties": {}}
                self.definitions[name] = ToolDefinition(name, field(tool, "description", str, ""), schema)
                self.declared[name] = Declared(own_name, namespace, takes_text=kind == "custom")
            case "namespace" if not namespace:
                for each in objects(tool, "tools"):
                    self.add(each, field(tool, "name", str, ""))
            case _ if kind.startswith(_OPTIONAL_HOSTED_TOOLS):
                self.ignored.append(f"tools.{kind}")
            case _:
                raise invalid(
                    f"corral does not support the tool type `{kind[:80]}`; send it as a `function`."
                )

    def chosen(self, choice: object) -> tuple[list[ToolDefinition], bool]:
        """The tools to offer, and whether the reply must call one."""
        tools = list(self.definitions.values())
        match choice:
            case None | "auto":
                return tools, False
            case "none" | {"type": "allowed_tools", "mode": "auto", "tools": []}:
                return [], False
            case "required":
                return chosen_tools(tools, None), True
            case {"type": "function" | "custom", "name": _} if isinstance(choice, dict):
                return chosen_tools(tools, [flat_name(choice)]), True
            case {"type": "allowed_tools", "mode": "auto" | "required" as mode} if isinstance(choice, dict):
                return chosen_tools(tools, map(flat_name, objects(choice, "tools"))), mode == "required"
        raise invalid(
            "`tool_choice` must be auto, none, required, a function by its name, or `allowed_tools`."
        )


def flat_name(named: Body) -> str:
    name, namespace = field(named, "name", str, ""), field(named, "namespace", str)
    return f"{namespace.rstrip('_')}__{name}" if namespace else str(name)


def _text_schema(tool: Body) -> Body:
    grammar = field(tool, "format", dict, {}).get("definition")
    about = f"Text in this grammar:\n{grammar}" if grammar else "The tool's input, as text."
    properties = {TEXT_ARGUMENT: {"type": "string", "description": about}}
    return {"type": "object", "properties": properties, "required": [TEXT_ARGUMENT]}
