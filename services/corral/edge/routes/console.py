"""The console's files. They need no key; what they show comes from the public API, which does."""

from functools import cache
from pathlib import Path

from fastapi import Response

from corral.common.errors import not_found
from corral.edge.context import new_router

router = new_router("console")

_FOLDER = Path(__file__).parents[1] / "console"
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; object-src 'none'; require-trusted-types-for 'script'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}


@cache
def _files() -> dict[str, tuple[bytes, str]]:
    found = (path for path in _FOLDER.rglob("*") if path.suffix in _TYPES)
    return {path.relative_to(_FOLDER).as_posix(): (path.read_bytes(), _TYPES[path.suffix]) for path in found}


@router.api_route("/ui", methods=["GET", "HEAD"], include_in_schema=False)
@router.api_route("/ui/{name:path}", methods=["GET", "HEAD"], include_in_schema=False)
async def get_console(name: str = "") -> Response:
    if (file := _files().get(name or "index.html")) is None:
        raise not_found("The console has no such file; open /ui.")
    return Response(file[0], headers=_HEADERS, media_type=file[1])
