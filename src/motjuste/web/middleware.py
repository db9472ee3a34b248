"""The middleware around every request. It rejects other origins, and keeps the user's text out of the log."""

import logging
import re
import traceback
from collections.abc import Mapping
from http import HTTPStatus

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from motjuste.types import Record
from motjuste.utils.json_io import encode_json_line

_LOOPBACK_HOST_PATTERN = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?", re.IGNORECASE)
"""Accepts any port, so that port forwarding works."""
_RESPONSE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}
_logger = logging.getLogger("motjuste")


class SecurityMiddleware:
    """Checks the Host and Origin headers, adds the security headers, and turns an unhandled exception into a 500."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_RESPONSE_HEADERS)
            await send(message)

        app = self._app
        if reason := _get_rejection_reason(Headers(scope=scope)):
            app = create_json_response({"error": reason}, HTTPStatus.FORBIDDEN)
        try:
            await app(scope, receive, send_with_headers)
        except Exception as error:
            # The exception's message is omitted, because it may quote the user's text.
            stack_trace = "".join(traceback.format_tb(error.__traceback__))
            _logger.error("%s in a request:\n%s", type(error).__name__, stack_trace)
            content = {"error": "motjuste had an internal error. Its log has the details."}
            await create_json_response(content, HTTPStatus.INTERNAL_SERVER_ERROR)(scope, receive, send_with_headers)


def create_json_response(
    content: Record, status_code: int = HTTPStatus.OK, headers: Mapping[str, str] | None = None
) -> Response:
    """Serialize `content` as `--json` does. Starlette's JSONResponse raises on a lone surrogate."""
    return Response(encode_json_line(content), status_code, headers, media_type="application/json")


def _get_rejection_reason(headers: Headers) -> str | None:
    """Return why a request is forbidden, or None. Host reveals DNS rebinding, and Origin any other cross-site call."""
    host = headers.get("host", "")
    if not _LOOPBACK_HOST_PATTERN.fullmatch(host):
        return "The Host header must name localhost or 127.0.0.1."
    expected_origin = f"http://{host}".lower()
    if headers.get("origin", expected_origin).lower() != expected_origin:
        return "Requests from another Origin are refused."
    return None
