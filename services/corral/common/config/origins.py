"""The entries of `cors_origins`."""

import re
from collections.abc import Iterable
from typing import Annotated

from pydantic import AfterValidator

DESKTOP_APPS = ["app://*", "tauri://*", "vscode-webview://*", "vscode-file://*"]
"""The origins of desktop apps. They are safe to allow, since no web page can have one."""

_ORIGIN = re.compile(r"[a-z][a-z0-9+.-]*://(\*|(\*\.)?[a-z0-9_.-]+|\[[0-9a-f:]+\])(:(\d+|\*))?")
_DEFAULT_PORT = re.compile(r"^(https://.*):443$|^(http://.*):80$")
_ANY_SITE = re.compile(r"\*|https?://\*(\.[^.:]+)?(:.*)?")


def _as_browsers_send_it(text: str) -> str:
    origin = text.strip().lower().removesuffix("/")
    if origin != "*" and not _ORIGIN.fullmatch(origin):
        raise ValueError(
            f"write '{text}' as scheme://host[:port], with no path, such as https://chat.example.org"
        )
    return _DEFAULT_PORT.sub(r"\1\2", origin)


Origin = Annotated[str, AfterValidator(_as_browsers_send_it)]


def admits_strangers(origin: str) -> bool:
    """Whether the pattern matches sites that anybody could put up."""
    return bool(_ANY_SITE.fullmatch(origin)) and ".localhost" not in origin


def origins_pattern(origins: Iterable[str]) -> str:
    """A regular expression that matches the whole of each origin that they admit."""
    escaped = (re.escape(origin).replace(r":\*", r"(?::\d+)?") for origin in origins)
    return "|".join(each.replace(r"\*", ".*") for each in escaped) or "(?!)"
