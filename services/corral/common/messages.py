"""Between protobuf messages and the typed values that have the same fields.

In a value, a field `x_json` is `x` and holds the value itself; an enum is its lower-case name without the
prefix; a oneof's name says which of its fields is set; `Names` is a list; and the fields of a message that is
marked `inline` stand beside that message's siblings.
"""

import json
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, TypeVar

from google.protobuf.descriptor import EnumDescriptor, FieldDescriptor
from google.protobuf.message import Message
from google.protobuf.timestamp_pb2 import Timestamp
from pydantic import BaseModel, ValidationError

from corral.api.v1 import common_pb2
from corral.common.errors import invalid
from corral.common.jsontext import parse_object, to_json
from corral.common.yaml_files import describe_problem

MessageT = TypeVar("MessageT", bound=Message)
ValueT = TypeVar("ValueT", bound=BaseModel)

_JSON = "_json"


def read_message(value: type[ValueT], message: Message, *, but: str = "") -> ValueT:
    """Checks what a caller has sent, without the field `but`. What is not set gets the value's default."""
    fields = _given_fields(message)
    fields.pop(but, None)
    try:
        return value.model_validate(fields)
    except ValidationError as error:
        raise invalid(f"{describe_problem(error.errors()[0])}.") from error


def message_of(message: type[MessageT], fields: Mapping[str, Any]) -> MessageT:
    """A protobuf message made of those of `fields` that it has."""
    try:
        return message(**_arguments_for(message.DESCRIPTOR, fields))
    except (ValueError, OverflowError) as error:  # out of range, or half of a surrogate pair
        raise invalid(f"A value in the request cannot be used: {error}.") from error


def moment_in(message: Message, field: str) -> datetime | None:
    try:
        return getattr(message, field).ToDatetime(UTC) if message.HasField(field) else None
    except ValueError:
        raise invalid(f"`{field}` is not a time between the years 1 and 9999.") from None


def fields_of(message: Any) -> dict[str, Any]:
    """A protobuf message's fields as plain values, with the defaults of those that are not set."""
    oneofs = (oneof.name for oneof in message.DESCRIPTOR.oneofs if not oneof.name.startswith("_"))
    fields: dict[str, Any] = {name: message.WhichOneof(name) for name in oneofs}
    for field in message.DESCRIPTOR.fields:
        if field.has_presence and not message.HasField(field.name):
            continue
        value = getattr(message, field.name)
        if _is_inline(field):
            fields = _given_fields(value) | fields
        else:
            fields[field.name.removesuffix(_JSON)] = _plain(field, value, is_given=False)
    return fields


def _given_fields(message: Message) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for field, value in message.ListFields():
        if _is_inline(field):
            fields = _given_fields(value) | fields
        else:
            fields[field.name.removesuffix(_JSON)] = _plain(field, value, is_given=True)
    return fields


def _plain(field: Any, value: Any, *, is_given: bool) -> Any:
    if _is_map(field):
        value_field = field.message_type.fields_by_name["value"]
        return {key: _plain_item(value_field, item, is_given) for key, item in sorted(value.items())}
    if field.is_repeated:
        return [_plain_item(field, item, is_given) for item in value]
    return _plain_item(field, value, is_given)


def _plain_item(field: FieldDescriptor, value: Any, is_given: bool) -> Any:
    if isinstance(value, Timestamp):
        return value.ToDatetime(UTC)
    if isinstance(value, common_pb2.Names):
        return list(value.names)
    if isinstance(value, Message):
        return _given_fields(value) if is_given else fields_of(value)
    if field.enum_type:
        return _enum_names(field.enum_type).get(value)
    if field.name.endswith(_JSON):
        if is_given:
            return parse_object(value, field.name.removesuffix(_JSON))
        return json.loads(value) if value else None
    return value


def _arguments_for(descriptor: Any, fields: Mapping[str, Any]) -> dict[str, Any]:
    arguments: dict[str, Any] = {}
    for field in descriptor.fields:
        if _is_inline(field):
            outer = {each.name.removesuffix(_JSON) for each in descriptor.fields}
            rest = {name: value for name, value in fields.items() if name not in outer}
            if inner := _arguments_for(field.message_type, rest):
                arguments[field.name] = inner
        elif (value := fields.get(field.name.removesuffix(_JSON))) is not None:
            many = field.is_repeated and not _is_map(field)
            arguments[field.name] = [_wire(field, item) for item in value] if many else _wire(field, value)
    return arguments


def _wire(field: FieldDescriptor, value: Any) -> Any:
    if field.name.endswith(_JSON):
        return to_json(value)
    if field.enum_type:
        numbers = {name: number for number, name in _enum_names(field.enum_type).items()}
        return numbers[value]
    if field.message_type is common_pb2.Names.DESCRIPTOR:
        return {"names": value}
    if field.message_type and isinstance(value, dict) and not _is_map(field):
        return _arguments_for(field.message_type, value)
    return value


def _is_inline(field: Any) -> bool:
    return bool(field.has_options and field.GetOptions().Extensions[common_pb2.inline])


def _is_map(field: FieldDescriptor) -> bool:
    return bool(field.message_type and field.message_type.GetOptions().map_entry)


def _enum_names(enum: EnumDescriptor) -> dict[int, str]:
    unspecified, *values = enum.values
    prefix = unspecified.name.removesuffix("UNSPECIFIED")
    return {value.number: value.name.removeprefix(prefix).lower() for value in values}
