"""The console's files. They need no key; what they show comes from the public API, which does."""

import hashlib
from functools import cache
from pathlib import Path

from fastapi import Request, Response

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
def _files() -> dict[str, tuple[bytes, str, str]]:
    """By name: its content, its type and its ETag."""
    found = {path: path.read_bytes() for path in _FOLDER.rglob("*") if path.suffix in _TYPES}
    return {
        path.relative_to(_FOLDER).as_posix(): (
            data,
            _TYPES[path.suffix],
            f'"{hashlib.sha256(data).hexdigest()}"',
        )
        for path, data in found.items()
    }


@router.api_route("/ui", methods=["GET", "HEAD"], include_in_schema=False)
@router.api_route("/ui/{name:path}", methods=["GET", "HEAD"], include_in_schema=False)
async def get_console(request: Request, name: str = "") -> Response:
    if (file := _files().get(name or "index.html")) is None:
        raise not_found("The console has no such file; open /ui.")
    content, media_type, etag = file
    headers = _HEADERS | {"ETag": etag}
    if etag in request.headers.get("if-none-match", ""):
        return Response(status_code=304, headers=headers)
    return Response(content, headers=headers, media_type=media_type)
