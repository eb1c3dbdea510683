"""Takes model calls straight to their routes. FastAPI's layers do nothing for them, and cost a tenth more."""

import inspect
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.routing import APIRoute
from starlette.types import Receive, Scope, Send

from corral.api.errors import CorralError


def _needs_only_the_request(route: APIRoute) -> bool:
    signature = inspect.signature(route.endpoint)
    takes = [parameter.annotation for parameter in signature.parameters.values()]
    is_plain_post = route.methods == {"POST"} and not (route.dependencies or route.param_convertors)
    return is_plain_post and takes == [Request] and signature.return_annotation is Response


class DirectRoutes:
    def __init__(self, app: FastAPI) -> None:
        self._app = app
        self._handlers: dict[Any, Any] = app.exception_handlers
        routes = (route for route in app.routes if isinstance(route, APIRoute))
        self._routes = {route.path: route for route in routes if _needs_only_the_request(route)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] != "POST" or (route := self._routes.get(scope["path"])) is None:
            await self._app(scope, receive, send)
            return
        scope["app"], scope["route"] = self._app, route
        request = Request(scope, receive)
        try:
            response = await route.endpoint(request)
        except CorralError as error:
            response = await self._handlers[CorralError](request, error)
        except Exception as error:
            await (await self._handlers[Exception](request, error))(scope, receive, send)
            raise  # for the server to log
        await response(scope, receive, send)
