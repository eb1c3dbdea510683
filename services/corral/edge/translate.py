"""Between protobuf messages and REST bodies, by the rules of `corral.common.messages`."""

from typing import Any

from google.protobuf.message import Message
from pydantic import BaseModel

from corral.common.messages import MessageT, ValueT, fields_of, message_of


def to_body(body: type[ValueT], message: Message) -> ValueT:
    return body.model_validate(fields_of(message))


def to_message(message: type[MessageT], body: BaseModel | None = None, **more: Any) -> MessageT:
    """Takes those of the body's fields that the message has, and `more`, spelt as in a body."""
    return message_of(message, {**(body.model_dump() if body else {}), **more})
