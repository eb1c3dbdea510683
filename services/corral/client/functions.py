"""Python functions as a run's tools."""

import asyncio
import inspect
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

from pydantic import PydanticUserError, TypeAdapter, validate_call
from pydantic_core import to_json

from corral.api.rest.runs import ResultRequest, ToolCall
from corral.api.tasks import Function

FunctionLike = Callable[..., Any] | Function | Mapping[str, Any]
"""A function that the client calls, or the description of one whose results the program posts itself."""


def describe(function: FunctionLike) -> Function:
    if not callable(function):
        return Function.model_validate(function)
    name, typed = _name_of(function), _with_signature_of(function)
    if name == "<lambda>":
        raise ValueError("A function needs a name for the model to call; write it with `def`.")
    try:
        schema = TypeAdapter(typed).json_schema()
    except PydanticUserError as error:
        raise ValueError(f"{name} has a parameter whose type has no JSON Schema.") from error
    if schema.get("type") != "object":
        raise ValueError(f"{name} must take all its arguments by name.")
    return Function(name=name, description=inspect.getdoc(_unwrapped(function)) or "", parameters=schema)


def callables_among(functions: Iterable[FunctionLike]) -> dict[str, Callable[..., Any]]:
    return {_name_of(each): each for each in functions if callable(each)}


async def result_of(function: Callable[..., Any], call: ToolCall) -> ResultRequest:
    """An exception goes to the model, as a failed call. A plain function runs in a thread."""
    try:
        args, kwargs = validate_call(_with_signature_of(function))(**call.arguments)
        value = await asyncio.to_thread(function, *args, **kwargs)
        if inspect.isawaitable(value):
            value = await value
    except Exception as error:
        return ResultRequest(call_id=call.id, text=f"{type(error).__name__}: {error}", is_error=True)
    text = value if isinstance(value, str) else to_json(value, fallback=str).decode()
    return ResultRequest(call_id=call.id, text=text)


def _unwrapped(function: Callable[..., Any]) -> Callable[..., Any]:
    return function.func if isinstance(function, partial) else function


def _name_of(function: Callable[..., Any]) -> str:
    return getattr(_unwrapped(function), "__name__", type(function).__name__)


def _with_signature_of(function: Callable[..., Any]) -> Any:
    """A function that gives its arguments back. What a `partial` has bound is not the model's to set."""
    bound = function.keywords if isinstance(function, partial) else {}
    parameters = inspect.signature(function, eval_str=True).parameters.values()
    free = [each for each in parameters if each.name not in bound]

    def give_back(*args: Any, **kwargs: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return args, kwargs

    give_back.__signature__ = inspect.Signature(free)  # type: ignore[attr-defined]
    give_back.__annotations__ = {p.name: p.annotation for p in free if p.annotation is not p.empty}
    return give_back
