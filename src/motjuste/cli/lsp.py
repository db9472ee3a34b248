"""`motjuste lsp`: start the language server."""

import os
from typing import Annotated

import typer

from motjuste.api.requests import RequestHandler
from motjuste.cli import options
from motjuste.errors import require_extra


def lsp(
    index: options.Index = None,
    top: options.Top = None,
    lang: options.Lang = None,
    method: options.EitherMethod = None,
    model: options.Model = None,
    stdio: Annotated[bool, typer.Option("--stdio", hidden=True, help="Ignored; some editors always pass it.")] = True,
) -> None:
    """Run a language server for editors, on standard input and output."""
    require_extra("lsp", "The language server")
    from motjuste.lsp.server import create_server

    server = create_server(RequestHandler(index, lang, method, model, top))
    server.start_io()
    # The editor has disconnected, so exit without joining a thread that is downloading. That is safe, because a model
    # enters the cache only when it is complete.
    os._exit(server.protocol.exit_status)
