"""`motjuste serve`: start the HTTP server."""

from typing import Annotated

import typer

from motjuste.api.requests import RequestHandler
from motjuste.cli import options
from motjuste.errors import require_extra

DEFAULT_PORT = 6687
"""MOTS on a telephone keypad. A browser stores the draft per origin, so no other program should use this port."""


def serve(
    port: Annotated[
        int, typer.Option(metavar="P", min=0, max=65535, help="The TCP port; 0 selects any free port.")
    ] = DEFAULT_PORT,
    index: options.Index = None,
    lang: options.Lang = None,
    method: options.EitherMethod = None,
    model: options.Model = None,
) -> None:
    """Serve the web UI and the HTTP API, on localhost only."""
    require_extra("web", "The HTTP server")
    from motjuste.web.app import create_app
    from motjuste.web.server import create_listener, get_url, run_server

    app = create_app(RequestHandler(index, lang, method, model))
    with create_listener(port) as listener:
        typer.echo(f"motjuste is at {get_url(listener)} (Ctrl+C stops it)")
        run_server(app, listener)
