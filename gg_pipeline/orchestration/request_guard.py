"""Refuse the requests that a web page could send to the UI, which has no login."""

import re
from http import HTTPStatus

from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

# Any port is accepted, because an SSH tunnel may listen on another port than the server.
_LOOPBACK_HOST = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?", re.IGNORECASE)


def find_refusal_reason(connection: HTTPConnection) -> str | None:
    """Return why an HTTP request or WebSocket handshake is refused, or None to accept it."""
    host = connection.headers.get("host", "")
    if not _LOOPBACK_HOST.fullmatch(host):
        return "The Host header must be localhost, 127.0.0.1 or [::1]."
    own_origins = {f"{scheme}://{host}".lower() for scheme in ("http", "https")}
    if any(origin.lower() not in own_origins for origin in connection.headers.getlist("origin")):
        return "The Origin header must name the same host and port as the Host header."
    # Browsers send no Origin with an image or a link. GraphQL keywords cannot be escaped.
    queries = connection.query_params.getlist("query")
    if connection.scope.get("method") != "POST" and any("mutation" in query for query in queries):
        return "A GraphQL mutation must be sent by POST."
    return None


class RequestGuard:
    """ASGI middleware that answers 403 to foreign hosts, foreign origins and GET mutations."""

    def __init__(self, application: ASGIApp) -> None:
        self._application = application

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Pass the connection to the application unless `find_refusal_reason` refuses it."""
        responder: ASGIApp = self._application
        if scope["type"] != "lifespan" and (reason := find_refusal_reason(HTTPConnection(scope))):
            is_http = scope["type"] == "http"
            responder = (
                PlainTextResponse(reason, HTTPStatus.FORBIDDEN) if is_http else WebSocketClose()
            )
        await responder(scope, receive, send)
