"""Reads the YAML and JSON files that people write, and names what is wrong in them."""

import json
from collections import Counter
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, TypeVar

import yaml
from pydantic import AfterValidator, BaseModel, ValidationError, ValidationInfo
from pydantic_core import ErrorDetails

from corral.common.errors import invalid

MAX_DOCUMENT_BYTES = 4 << 20


def _beside_document(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return (folder / path.expanduser()).absolute()


DocumentPath = Annotated[Path, AfterValidator(_beside_document)]
"""A path that is relative to the file that names it."""


def _refuse_repeats(keys: list[Any], where: str = "") -> None:
    # Both parsers would keep the last value and lose the first without a word.
    for key, count in Counter(keys).items():
        if count > 1:
            raise ValueError(f"the key '{key}' appears twice{where}; keep one")


@cache
def _expanded_size(node: yaml.Node) -> int:
    if isinstance(node, yaml.ScalarNode):
        return 1 + len(node.value)
    children = chain.from_iterable(node.value) if isinstance(node, yaml.MappingNode) else node.value
    return 1 + sum(map(_expanded_size, children))


class _Loader(yaml.SafeLoader):
    def construct_document(self, node: yaml.Node) -> Any:
        try:
            if _expanded_size(node) > MAX_DOCUMENT_BYTES:
                raise ValueError(f"its aliases expand to more than {MAX_DOCUMENT_BYTES >> 20} MiB")
        finally:
            _expanded_size.cache_clear()
        return super().construct_document(node)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode)]
        _refuse_repeats(keys, f" in the block at line {node.start_mark.line + 1}")
        return super().construct_mapping(node, deep)


def _json_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    _refuse_repeats([key for key, _ in pairs])
    return dict(pairs)


def read_document(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_DOCUMENT_BYTES + 1)
        if len(raw) > MAX_DOCUMENT_BYTES:
            raise ValueError(f"it is larger than {MAX_DOCUMENT_BYTES >> 20} MiB")
        if path.suffix.lower() == ".json":
            return json.loads(raw, object_pairs_hook=_json_object)
        return yaml.load(raw, _Loader)
    except OSError as error:
        raise invalid(f"Cannot read {path}: {error.strerror}.") from error
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        advice = "; it has no-break spaces, so retype those" if "\xa0".encode() in raw else ""
        advice += "; indent with spaces, not tabs" if "'\\t'" in str(error.problem) else ""
        raise invalid(f"{path}, line {line}: not valid YAML: {error.problem}{advice}.") from error
    except json.JSONDecodeError as error:
        rule = "JSON has no comments, and no comma before a closing bracket"
        raise invalid(f"{path}, line {error.lineno}: not valid JSON: {error.msg} ({rule}).") from error
    except (yaml.YAMLError, UnicodeDecodeError) as error:
        raise invalid(f"{path} is not UTF-8 text; save it as UTF-8.") from error
    except RecursionError as error:
        raise invalid(f"{path}: it is nested too deeply.") from error
    except ValueError as error:
        raise invalid(f"{path}: {error}.") from error


def describe_problem(problem: ErrorDetails) -> str:
    where = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in problem["loc"])
    what = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "model_type":
        what = "expected keys with values, as `key: value`"
    return f"{where.lstrip('.')}: {what}" if where else what


SectionT = TypeVar("SectionT", bound=BaseModel)


def validate_document(model: type[SectionT], data: Any, path: Path) -> SectionT:
    try:
        return model.model_validate({} if data is None else data, context={"folder": path.parent})
    except ValidationError as error:
        first, *others = error.errors()
        more = f" (and {len(others)} more)" if others else ""
        raise invalid(f"{path}: {describe_problem(first)}{more}") from error
