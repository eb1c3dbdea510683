"""Lets the web pages and apps of `cors_origins` call corral."""

from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from corral.common.config import Config
from corral.common.config.loading import LiveConfig
from corral.common.config.origins import origins_pattern


class Cors:
    """The outermost middleware: a browser's preflight has no key, and errors need the headers too."""

    def __init__(self, app: ASGIApp, live_config: LiveConfig) -> None:
        self._app = app
        self._configure(live_config.current)
        live_config.on_change(self._configure)

    def _configure(self, config: Config) -> None:
        self._with_headers = CORSMiddleware(
            self._app,
            allow_origin_regex=origins_pattern(config.cors_origins),
            allow_methods=["*"],
            allow_headers=["*"],
            allow_private_network=True,
            expose_headers=["*"],
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        has_origin = any(name == b"origin" for name, _ in scope["headers"])
        await (self._with_headers if has_origin else self._app)(scope, receive, send)
