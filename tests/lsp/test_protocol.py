"""JSON-RPC errors and the LSP 3.17 lifecycle, with raw messages that a client library would refuse to send."""

import io
import json
import re
import subprocess
import sys

import pytest

from motjuste.api.requests import RequestHandler
from motjuste.lsp.server import create_server

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
SERVER_NOT_INITIALIZED = -32002

DOCUMENT = {"uri": "file:///document"}
HOVER_PARAMS = {"textDocument": DOCUMENT, "position": {"line": 0, "character": 0}}


def create_message(method, **fields):
    return {"jsonrpc": "2.0", "method": method, **fields}


INITIALIZE = create_message("initialize", id="initialize", params={"capabilities": {}})
SHUTDOWN = create_message("shutdown", id="shutdown")
EXIT = create_message("exit")
HOVER = create_message("textDocument/hover", id=1, params=HOVER_PARAMS)
DID_OPEN = create_message(
    "textDocument/didOpen", params={"textDocument": DOCUMENT | {"languageId": "text", "version": 1, "text": "a"}}
)


def encode_messages(messages):
    bodies = (message if isinstance(message, bytes) else json.dumps(message).encode() for message in messages)
    return b"".join(b"Content-Length: %d\r\n\r\n%b" % (len(body), body) for body in bodies)


def run_session(*messages):
    """Run a server in this process. Return it, and the ID and the error code or None of each message that it sent."""
    server = create_server(RequestHandler())
    output = io.BytesIO()
    server.start_io(io.BytesIO(encode_messages(messages)), output)
    responses = map(json.loads, re.split(rb"Content-Length: .*?\r\n\r\n", output.getvalue(), flags=re.DOTALL)[1:])
    return server, [(response["id"], response.get("error", {}).get("code")) for response in responses]


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        (HOVER | {"params": {}}, (1, INVALID_PARAMS)),
        (HOVER | {"params": None}, (1, INVALID_PARAMS)),
        (HOVER | {"params": [1]}, (1, INVALID_PARAMS)),
        (HOVER | {"params": HOVER_PARAMS | {"position": {"line": -1, "character": 0}}}, (1, INVALID_PARAMS)),
        (HOVER | {"params": HOVER_PARAMS | {"position": {"line": "a", "character": 0}}}, (1, INVALID_PARAMS)),
        (create_message("textDocument/codeAction", id=0), (0, INVALID_PARAMS)),
        (create_message("textDocument/completion", id="a", params=5), ("a", INVALID_PARAMS)),
        (create_message("textDocument/definition", id=1, params={}), (1, METHOD_NOT_FOUND)),
        (create_message("$/unknown", id=1), (1, METHOD_NOT_FOUND)),
        (DID_OPEN | {"id": 1}, (1, METHOD_NOT_FOUND)),
        (INITIALIZE | {"id": 1}, (1, INVALID_REQUEST)),
        (HOVER | {"jsonrpc": "1.0"}, (1, INVALID_REQUEST)),
        (HOVER | {"method": 5}, (1, INVALID_REQUEST)),
        (HOVER | {"id": [1]}, (None, INVALID_REQUEST)),
        ([HOVER], (None, INVALID_REQUEST)),
        (b'{"jsonrpc": ', (None, PARSE_ERROR)),
        (b'"caf\xe9"', (None, PARSE_ERROR)),
    ],
)
def test_invalid_request_gets_error_and_session_continues(message, expected):
    _, responses = run_session(INITIALIZE, message, SHUTDOWN)
    assert responses == [("initialize", None), expected, ("shutdown", None)]


@pytest.mark.parametrize(
    "message",
    [
        create_message("$/unknown"),
        create_message("$/cancelRequest", params={"id": 99}),
        create_message("textDocument/didChange", params={}),
        create_message("textDocument/hover", params=HOVER_PARAMS),
        {"jsonrpc": "2.0", "id": 1, "result": None},
    ],
)
def test_notification_or_response_gets_no_response(message):
    _, responses = run_session(INITIALIZE, message, SHUTDOWN | {"params": {}})
    assert responses == [("initialize", None), ("shutdown", None)]


def test_messages_before_initialize_and_after_shutdown_are_not_run():
    server, responses = run_session(DID_OPEN, HOVER, INITIALIZE, SHUTDOWN, DID_OPEN, HOVER)
    assert responses == [(1, SERVER_NOT_INITIALIZED), ("initialize", None), ("shutdown", None), (1, INVALID_REQUEST)]
    assert server.protocol.buffers == {}


@pytest.mark.parametrize("messages", [[EXIT], [INITIALIZE]], ids=["no initialize", "end of input"])
def test_incomplete_session_has_exit_status_one(messages):
    server = create_server(RequestHandler())
    server.start_io(io.BytesIO(encode_messages(messages)), io.BytesIO())
    assert server.protocol.exit_status == 1


@pytest.mark.parametrize(
    ("messages", "expected_status"),
    [([INITIALIZE, SHUTDOWN, EXIT], 0), ([INITIALIZE, EXIT], 1)],
    ids=["shutdown", "no shutdown"],
)
def test_exit_status_is_zero_only_after_shutdown(messages, expected_status):
    command = [sys.executable, "-m", "motjuste", "lsp"]
    process = subprocess.run(command, input=encode_messages(messages), capture_output=True, timeout=120)
    assert (process.returncode, process.stderr) == (expected_status, b"")
