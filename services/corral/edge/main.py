"""Builds the HTTP app."""

import asyncio
import importlib
import pkgutil
import time
from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from corral import __version__
from corral.api.errors import Code, CorralError
from corral.common.config.loading import LiveConfig
from corral.common.errors import internal, invalid
from corral.common.peers import Peers
from corral.common.record_sender import RecordSender
from corral.common.request_memory import RequestMemory
from corral.common.trust import Gatekeeper
from corral.common.yaml_files import describe_problem
from corral.edge import routes
from corral.edge.cors import Cors
from corral.edge.direct_routes import DirectRoutes
from corral.edge.failures import error_response
from corral.edge.middleware import Middleware
from corral.edge.request_notes import notes_of


def build_app(
    live_config: LiveConfig,
    peers: Peers,
    gatekeeper: Gatekeeper,
    stopping: asyncio.Event,
    memory: RequestMemory,
    records: RecordSender,
) -> ASGIApp:
    app = build_routes()
    app.state.peers = peers
    app.state.live_config = live_config
    app.state.started = time.monotonic()
    app.state.stopping = stopping
    app.state.records = records
    middleware = Middleware(DirectRoutes(app), live_config, gatekeeper, stopping, memory, records)
    return Cors(middleware, live_config)


def build_routes() -> FastAPI:
    app = FastAPI(
        title="corral",
        version=__version__,
        summary="An agent platform for small local models on a fleet of Ollama hosts.",
        description="Where teams are configured, send a key as `Authorization: Bearer <key>`.",
        exception_handlers={
            CorralError: _on_error,
            RequestValidationError: _on_bad_request,
            HTTPException: _on_http_error,
            Exception: _on_bug,
        },
    )
    for router in routers():
        app.router.routes += router.routes  # `include_router` would build each a second time
    document = app.openapi  # FastAPI caches what this returns

    def with_keys() -> dict[str, Any]:
        """The OpenAPI document with bearer authentication, so that generated clients and /docs can send a
        key.
        """
        document()["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        document()["security"] = [{"key": []}, {}]
        return document()

    app.openapi = with_keys  # type: ignore[method-assign]
    return app


def routers() -> list[APIRouter]:
    modules = pkgutil.iter_modules(routes.__path__)
    return [importlib.import_module(f"{routes.__name__}.{module.name}").router for module in modules]


async def _on_error(request: Request, error: CorralError) -> Response:
    notes_of(request.scope).fail(error)
    return error_response(request.scope["path"], error)


async def _on_bad_request(request: Request, error: RequestValidationError) -> Response:
    problem = error.errors()[0]
    if problem["type"] == "json_invalid":
        return await _on_error(request, invalid(f"The body is not valid JSON: {problem['ctx']['error']}."))
    problem["loc"] = problem["loc"][1:] or problem["loc"]
    return await _on_error(request, invalid(f"{describe_problem(problem)}; /docs describes the request."))


async def _on_http_error(request: Request, error: HTTPException) -> Response:
    code = Code.NOT_FOUND if error.status_code == 404 else Code.INVALID_ARGUMENT
    message = f"{error.detail}: {request.method} {request.scope['path']}; /docs lists the routes."
    response = await _on_error(request, CorralError(code, message, {"http-status": str(error.status_code)}))
    response.headers.update(error.headers or {})
    return response


async def _on_bug(request: Request, error: Exception) -> Response:
    return await _on_error(request, internal())  # the server logs the exception itself
