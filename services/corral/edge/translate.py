"""Between protobuf messages and REST bodies, which have the same fields.

In a body, a field `x_json` is `x` and holds the value itself; an enum is its lower-case name without the
prefix; and a oneof's name says which of its fields is set.
"""

import json
from datetime import UTC
from typing import Any, TypeVar

from google.protobuf.descriptor import EnumDescriptor, FieldDescriptor
from google.protobuf.message import Message
from google.protobuf.timestamp_pb2 import Timestamp
from pydantic import BaseModel

from corral.common.errors import invalid
from corral.common.jsontext import to_json

BodyT = TypeVar("BodyT", bound=BaseModel)
MessageT = TypeVar("MessageT", bound=Message)

_JSON = "_json"


def to_body(body: type[BodyT], message: Message) -> BodyT:
    return body.model_validate(_fields_of(message))


def to_message(message: type[MessageT], body: BaseModel | None = None, **more: Any) -> MessageT:
    """Takes those of the body's fields that the message has, and `more`, spelt as in a body."""
    fields = {**(body.model_dump() if body else {}), **more}
    try:
        return message(**_arguments_for(message.DESCRIPTOR, fields))
    except ValueError as error:  # a number out of range, or half of a surrogate pair
        raise invalid(f"A value in the request cannot be used: {error}.") from error


def _fields_of(message: Any) -> dict[str, Any]:
    fields: dict[str, Any] = {
        oneof.name: message.WhichOneof(oneof.name) for oneof in message.DESCRIPTOR.oneofs
    }
    for field in message.DESCRIPTOR.fields:
        if field.has_presence and not message.HasField(field.name):
            continue
        value = getattr(message, field.name)
        if _is_map(field):
            value_field = field.message_type.fields_by_name["value"]
            plain: Any = {key: _plain(value_field, item) for key, item in sorted(value.items())}
        else:
            plain = [_plain(field, item) for item in value] if field.is_repeated else _plain(field, value)
        fields[field.name.removesuffix(_JSON)] = plain
    return fields


def _plain(field: FieldDescriptor, value: Any) -> Any:
    if isinstance(value, Timestamp):
        return value.ToDatetime(UTC)
    if isinstance(value, Message):
        return _fields_of(value)
    if field.enum_type:
        return _enum_names(field.enum_type).get(value)
    if field.name.endswith(_JSON):
        return json.loads(value) if value else None
    return value


def _arguments_for(descriptor: Any, fields: dict[str, Any]) -> dict[str, Any]:
    arguments = {}
    for field in descriptor.fields:
        if (value := fields.get(field.name.removesuffix(_JSON))) is None:
            continue
        many = field.is_repeated and not _is_map(field)
        arguments[field.name] = [_wire(field, item) for item in value] if many else _wire(field, value)
    return arguments


def _wire(field: FieldDescriptor, value: Any) -> Any:
    if field.name.endswith(_JSON):
        return to_json(value)
    if field.enum_type:
        numbers = {name: number for number, name in _enum_names(field.enum_type).items()}
        return numbers[value]
    if field.message_type and isinstance(value, dict) and not _is_map(field):
        return _arguments_for(field.message_type, value)
    return value


def _is_map(field: FieldDescriptor) -> bool:
    return bool(field.message_type and field.message_type.GetOptions().map_entry)


def _enum_names(enum: EnumDescriptor) -> dict[int, str]:
    unspecified, *values = enum.values
    prefix = unspecified.name.removesuffix("UNSPECIFIED")
    return {value.number: value.name.removeprefix(prefix).lower() for value in values}
