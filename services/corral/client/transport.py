"""HTTP for the client: typed bodies in and out, and every failure as a CorralError."""

from collections.abc import AsyncGenerator, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
from httpx_sse import EventSource
from pydantic import BaseModel, ValidationError

from corral.api.errors import Code, CorralError
from corral.api.rest.base import ErrorDetail, ErrorReply

ReplyT = TypeVar("ReplyT", bound=BaseModel)


def segment(value: str) -> str:
    """Makes a name one segment of a path."""
    return quote(value, safe="").replace(".", "%2E")


class Transport:
    _http: httpx.AsyncClient

    async def _call(
        self, reply: type[ReplyT], method: str, path: str, body: BaseModel | None = None, **query: Any
    ) -> ReplyT:
        return reply.model_validate_json((await self._send(method, path, body, **query)).content)

    async def _send(
        self, method: str, path: str, body: BaseModel | None = None, **query: Any
    ) -> httpx.Response:
        with self._network_errors():
            response = await self._http.send(self._request(method, path, body, query))
        _raise_for_status(response)
        return response

    async def _events(
        self, reply: type[ReplyT], method: str, path: str, body: BaseModel | None = None, **query: Any
    ) -> AsyncGenerator[ReplyT, None]:
        with self._network_errors():
            response = await self._http.send(self._request(method, path, body, query), stream=True)
            try:
                if response.is_error:
                    await response.aread()
                    _raise_for_status(response)
                async for event in EventSource(response).aiter_sse():
                    if event.event == "error":
                        raise _as_error(ErrorReply.model_validate_json(event.data).error, {})
                    if event.data:
                        yield reply.model_validate_json(event.data)
            finally:
                await response.aclose()

    def _request(
        self, method: str, path: str, body: BaseModel | None, query: dict[str, Any]
    ) -> httpx.Request:
        key = query.pop("idempotency_key", None)
        return self._http.build_request(
            method,
            path,
            headers={b"Idempotency-Key": key.encode()} if key else None,
            json=body.model_dump(mode="json", exclude_none=True) if body else None,
            params={name: value for name, value in query.items() if value not in (None, "")},
        )

    @contextmanager
    def _network_errors(self) -> Iterator[None]:
        try:
            yield
        except httpx.TransportError as error:
            broke = isinstance(error, httpx.RemoteProtocolError | httpx.ReadError | httpx.WriteError)
            cause = "the connection broke" if broke else str(error) or type(error).__name__
            if "CERTIFICATE_VERIFY_FAILED" in cause:
                advice = "call it by the certificate's name, and name its authority in CORRAL_CA_FILE"
                message = f"The certificate of {self._http.base_url} is not trusted; {advice}."
                raise CorralError(Code.UNAVAILABLE, message, {"reason": "certificate"}) from error
            message = f"corral at {self._http.base_url} does not answer ({cause}); check that it is running."
            raise CorralError(Code.UNAVAILABLE, message) from error


def _raise_for_status(response: httpx.Response) -> None:
    if not response.is_error:
        return
    details = {"http-status": str(response.status_code)}
    if "retry-after" in response.headers:
        details["retry-after"] = response.headers["retry-after"]
    try:
        detail = ErrorReply.model_validate_json(response.content).error
    except ValidationError:
        message = f"{response.url} answered {response.status_code}; check that this is corral's address."
        raise CorralError(Code.UNKNOWN, message, details) from None
    raise _as_error(detail, details)


def _as_error(detail: ErrorDetail, details: dict[str, str]) -> CorralError:
    code = Code.__members__.get(detail.code.upper(), Code.UNKNOWN)
    return CorralError(code, detail.message, details | ({"reason": detail.reason} if detail.reason else {}))
