"""The rules of JSON-RPC 2.0 and of the LSP 3.17 lifecycle that pygls omits.

pygls sends no response to a request that is malformed or that follows `shutdown`, and runs one that precedes
`initialize`.
"""

import json
import logging
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer

from motjuste import __version__
from motjuste.lsp.buffers import BufferSyncProtocol

_logger = logging.getLogger("motjuste")


class StrictProtocol(BufferSyncProtocol):
    """Validates each message before pygls dispatches it, so that every request gets exactly one response."""

    @property
    def exit_status(self) -> int:
        """0 if the client has sent `shutdown`, and 1 otherwise."""
        return 0 if self._shutdown else 1

    def structure_message(self, data: dict[str, Any]) -> Any:
        """Defer to `handle_message`. pygls calls this on every nested JSON object, and loses the ID if it raises."""
        return data

    def handle_message(self, message: Any) -> None:
        match message:
            case {"id": _} if "method" not in message and ("result" in message or "error" in message):
                # A response, although this server sends no requests.
                pass
            case {"jsonrpc": "2.0", "method": str(), "id": request_id} if _is_valid_id(request_id):
                self._dispatch_request(message)
            case {"jsonrpc": "2.0", "method": str()} if "id" not in message:
                self._dispatch_notification(message)
            case _:
                request_id = message.get("id") if isinstance(message, dict) else None
                self.send_error(
                    request_id if _is_valid_id(request_id) else None,
                    types.ErrorCodes.InvalidRequest,
                    'Expected an object with `jsonrpc` "2.0", a string `method`, and an integer or string `id` if any.',
                )

    def send_error(self, request_id: int | str | None, code: types.ErrorCodes, message: str) -> None:
        # lsprotocol's response type omits a null ID, which JSON-RPC requires.
        self._send_data({"jsonrpc": "2.0", "id": request_id, "error": {"code": code.value, "message": message}})

    def _dispatch_request(self, message: dict[str, Any]) -> None:
        request_id, method = message["id"], message["method"]
        is_initialized = self._workspace is not None
        if self._shutdown:
            self.send_error(request_id, types.ErrorCodes.InvalidRequest, "Only `exit` may follow `shutdown`.")
        elif method == types.INITIALIZE and is_initialized:
            self.send_error(request_id, types.ErrorCodes.InvalidRequest, "`initialize` may be sent only once.")
        elif method != types.INITIALIZE and not is_initialized:
            self.send_error(request_id, types.ErrorCodes.ServerNotInitialized, "Send `initialize` first.")
        elif not self._has_handler(method) or not self.get_result_type(method):
            self.send_error(request_id, types.ErrorCodes.MethodNotFound, f"Unsupported request {method!r:.100}.")
        elif request := self._structure_params(message):
            super().handle_message(request)
        else:
            self.send_error(request_id, types.ErrorCodes.InvalidParams, f"Invalid `params` for {method}.")

    def _dispatch_notification(self, message: dict[str, Any]) -> None:
        method = message["method"]
        is_running = self._workspace is not None and not self._shutdown
        is_supported = method == types.CANCEL_REQUEST or (
            self._has_handler(method) and not self.get_result_type(method)
        )
        if method == types.EXIT or (is_running and is_supported):
            if notification := self._structure_params(message):
                super().handle_message(notification)
            else:
                _logger.warning("Ignored a %s notification with invalid `params`.", method)

    def _has_handler(self, method: str) -> bool:
        return method in self.fm.features or method in self.fm.builtin_features

    def _structure_params(self, message: dict[str, Any]) -> Any:
        """Return `message` as an lsprotocol type, or None if its `params` do not match its method."""
        _, _, params_type, _ = types.METHOD_TO_TYPES[message["method"]]
        # Clients send null, {} or [] to a method that has no parameters.
        fields = {"jsonrpc", "id", "method", "params"} if params_type else {"jsonrpc", "id", "method"}
        try:
            return super().structure_message({key: message[key] for key in fields & message.keys()})
        except JsonRpcException:
            return None


class StrictLanguageServer(LanguageServer):
    protocol: StrictProtocol

    def __init__(self) -> None:
        super().__init__("motjuste", __version__, protocol_cls=StrictProtocol)

    def report_server_error(self, error: Exception, source: Any) -> None:
        """Respond to a message that is not JSON. pygls's read loop reports one only here."""
        if isinstance(error, json.JSONDecodeError | UnicodeDecodeError | RecursionError):
            self.protocol.send_error(None, types.ErrorCodes.ParseError, "The message is not valid JSON in UTF-8.")
        else:
            super().report_server_error(error, source)


def _is_valid_id(request_id: object) -> bool:
    return type(request_id) in (int, str)
