"""Minimal HTTP and LSP clients, so that the measured time is the server's. Each starts its own server process."""

import http.client
import json
import re
import subprocess
import sys
import threading
import time
from itertools import count
from pathlib import Path
from typing import Any, Self

from motjuste.types import Record

_MAX_IDLE_SECONDS = 2
"""A connection is reopened after this long, before the server's keep-alive timeout closes it."""
_PROC_STAT_CPU_FIELDS = slice(13, 15)
"""`utime` and `stime`."""


class _ServerProcess:
    """Runs `motjuste` with `arguments`, and terminates it on exit from the `with` block."""

    def __init__(self, *arguments: str) -> None:
        command = [sys.executable, "-m", "motjuste", *arguments]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._process.stdin
        assert self._process.stdout
        self._stdin = self._process.stdin
        self._stdout = self._process.stdout

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.terminate()
        self._process.wait()

    def get_memory_megabytes(self) -> int:
        """Return the anonymous memory. Mapped files are excluded, since the kernel can reclaim their pages."""
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        return int(re.findall(r"RssAnon:\s+(\d+)", status)[0]) // 1024

    def get_cpu_ticks(self) -> int:
        return sum(map(int, Path(f"/proc/{self._process.pid}/stat").read_text().split()[_PROC_STAT_CPU_FIELDS]))


class HttpClient(_ServerProcess):
    """A client of `motjuste serve`. Each thread has its own connection."""

    def __init__(self) -> None:
        super().__init__("serve", "--port", "0")
        self.address: str = re.findall(r"http://(\S+)", self._stdout.readline().decode())[0]
        self._thread_state = threading.local()

    def send_record(self, record: Record) -> Any:
        """Return the response to a record in the format of `motjuste batch`."""
        return self.post_json("search" if "query" in record else "suggest", json.dumps(record).encode())

    def post_json(self, route: str, body: bytes) -> Any:
        state = self._thread_state
        if time.monotonic() - getattr(state, "last_response_time", 0) > _MAX_IDLE_SECONDS:
            state.connection = http.client.HTTPConnection(self.address)
        state.connection.request("POST", f"/api/{route}", body)
        response = state.connection.getresponse()
        payload = json.load(response)
        state.last_response_time = time.monotonic()
        if response.status != http.client.OK:
            raise RuntimeError(f"/api/{route} returned status {response.status}: {payload}")
        return payload


class LspClient(_ServerProcess):
    """A client of `motjuste lsp`."""

    def __init__(self) -> None:
        super().__init__("lsp")
        self._ids = count(1)
        """Request ids, which also serve as document versions."""
        self._send_request("initialize", capabilities={"workspace": {"workspaceEdit": {"documentChanges": True}}})
        self._send_message({"method": "initialized", "params": {}})

    def open_document(self, uri: str, text: str, language_id: str = "text") -> None:
        document = {"uri": uri, "languageId": language_id, "version": 0, "text": text}
        self._send_message({"method": "textDocument/didOpen", "params": {"textDocument": document}})

    def overwrite_line_start(self, uri: str, line: int) -> None:
        """Replace the line's first four characters with a new number, so its sentence changes but does not grow."""
        version = next(self._ids)
        edit_range = {"start": {"line": line, "character": 0}, "end": {"line": line, "character": 4}}
        params = {
            "textDocument": {"uri": uri, "version": version},
            "contentChanges": [{"range": edit_range, "text": f"{version:04}"}],
        }
        self._send_message({"method": "textDocument/didChange", "params": params})

    def request_code_actions(self, uri: str, line: int, character: int) -> Any:
        position = {"line": line, "character": character}
        return self._send_request(
            "textDocument/codeAction",
            textDocument={"uri": uri},
            range={"start": position, "end": position},
            context={"diagnostics": []},
        )

    def request_hover(self, uri: str, line: int, character: int) -> Any:
        position = {"line": line, "character": character}
        return self._send_request("textDocument/hover", textDocument={"uri": uri}, position=position)

    def request_completions(self, uri: str, line: int, character: int) -> Any:
        position = {"line": line, "character": character}
        return self._send_request("textDocument/completion", textDocument={"uri": uri}, position=position)["items"]

    def _send_request(self, method: str, **params: object) -> Any:
        """Return the request's result, skipping the server's notifications."""
        self._send_message({"id": next(self._ids), "method": method, "params": params})
        while True:
            content_length = int(self._stdout.readline().split()[1])
            while self._stdout.readline().strip():
                pass
            message = json.loads(self._stdout.read(content_length))
            if "error" in message:
                raise RuntimeError(f"{method} failed: {message['error']}")
            if "result" in message:
                return message["result"]

    def _send_message(self, message: Record) -> None:
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self._stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self._stdin.flush()
