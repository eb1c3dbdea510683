"""Makes a tool of a client's own definition."""

from typing import Any

from corral.agent.state.records import Tool
from corral.api.chat import JsonSchema
from corral.common.json_schema.usability import referred_to

_MOST_REFERENCES = 200  # references can double a schema at each level
_MOST_DEPTH = 24
_DEFINITIONS = ("$defs", "definitions")
_DATA = ("const", "enum", "default", "examples")
_BY_NAME = ("properties", "patternProperties")


def client_tool(name: str, description: str, schema: JsonSchema) -> Tool:
    """The model sees the schema with each `$ref` written out, and its arguments are checked by the original.

    A host resolves a reference from the root of a grammar, and there a tool's schema is only a branch.
    """
    writer = _ReferenceWriter(schema)
    shown = writer.written_out(schema, within=())
    if not writer.references:
        return Tool(name=name, description=description, parameters=schema)
    return Tool(name=name, description=description, parameters=shown, input_schema=schema)


class _ReferenceWriter:
    def __init__(self, root: JsonSchema) -> None:
        self._root, self.references = root, 0

    def written_out(self, node: Any, within: tuple[int, ...]) -> Any:
        """`within` identifies the schemas above this one."""
        if isinstance(node, list):
            return [self.written_out(each, within) for each in node]
        if not isinstance(node, dict):
            return node
        within, own = (*within, id(node)), {}
        for key, value in node.items():
            if key in _BY_NAME and isinstance(value, dict):
                own[key] = {name: self.written_out(each, within) for name, each in value.items()}
            elif key not in (*_DEFINITIONS, "$ref"):
                own[key] = value if key in _DATA else self.written_out(value, within)
        return self._target(node["$ref"], within) | own if "$ref" in node else own

    def _target(self, reference: object, within: tuple[int, ...]) -> JsonSchema:
        """Of a schema that contains itself, or is past a limit, only the type is left."""
        self.references += 1
        if not isinstance(target := referred_to(reference, self._root), dict):
            return {}
        if id(target) in within or len(within) > _MOST_DEPTH or self.references > _MOST_REFERENCES:
            return {"type": target["type"]} if "type" in target else {}
        written: JsonSchema = self.written_out(target, within)
        return written
