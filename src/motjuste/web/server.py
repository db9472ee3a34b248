"""Run an ASGI application with uvicorn, on the loopback interface only."""

import os
import signal
import socket

import uvicorn
from starlette.types import ASGIApp

from motjuste.errors import MotjusteError
from motjuste.models import runtime

_LOOPBACK_ADDRESS = "127.0.0.1"


def create_listener(port: int) -> socket.socket:
    """Return a socket that listens on `port`, or on any free port if it is 0."""
    try:
        listener = socket.create_server((_LOOPBACK_ADDRESS, port))
    except OSError as error:
        cause = os.strerror(error.errno or 0).lower()
        raise MotjusteError(f"Cannot listen on port {port}: {cause}. Choose another with `port`.") from error
    # Accepted connections inherit this. Without it, Nagle's algorithm delays each body by 40 ms after its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def get_url(listener: socket.socket) -> str:
    _, port = listener.getsockname()
    return f"http://{_LOOPBACK_ADDRESS}:{port}"


def run_server(app: ASGIApp, listener: socket.socket) -> None:
    """Serve `app` until the process is interrupted."""
    # uvicorn raises SIGINT again after it shuts down. The default action ends the process, even during a download.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # uvicorn would log URLs and exception messages, and either may quote the user's text.
    config = uvicorn.Config(app, log_level="critical", access_log=False, ws="none", timeout_graceful_shutdown=1)
    runtime.reduce_thread_spinning()
    runtime.disable_memory_arena()
    uvicorn.Server(config).run([listener])
