"""Whether a tool's result reports a failure, by its structure alone."""

import re
from typing import Any

import orjson

from corral.agent.state.records import Result

_LONGEST_FAILURE = 2000
# Many servers leave `isError` unset, and put a message under a label instead.
_ERROR_LABEL = re.compile(
    r"\W*(?:error(?: \d{3}| \w+ tool [\w.-]+)?|(?-i:[A-Z]\w+(?:Error|Exception))): +\S", re.I
)
# In what a look-up returns, "Last error: disk full" is data.
_QUALIFIED_ERROR_LABEL = re.compile(r"\W*(?:\w+ )?error(?: [^:\n]{1,40})?: +[^\W\d]+\W+\w", re.I)
_BESIDE_AN_ERROR = {"error", "message", "detail", "details", "code", "status", "type", "hint"}


def has_failed(result: Result, *, read_only: bool) -> bool:
    text = result.text
    if result.is_error or len(text) > _LONGEST_FAILURE:
        return result.is_error
    if _ERROR_LABEL.match(text) or (not read_only and _QUALIFIED_ERROR_LABEL.match(text)):
        return True
    try:
        return _is_error_object(orjson.loads(text))
    except orjson.JSONDecodeError:
        return False


def _is_error_object(value: Any) -> bool:
    """Whether the JSON is an error and nothing else.

    A job's record, say, may have an `error` field as data.
    """
    if not isinstance(value, dict):
        return False
    if value.get("success") is False or value.get("ok") is False or value.get("isError") is True:
        return True
    is_error = bool(value.get("error")) and not isinstance(value["error"], float)
    return (is_error or value.get("status") == "error") and value.keys() <= _BESIDE_AN_ERROR
