"""The FastAPI application: the routes of the HTTP API and of the web UI."""

import mimetypes
from http import HTTPStatus
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

import motjuste
from motjuste.api.cursor import find_word_at
from motjuste.api.requests import RequestHandler
from motjuste.api.validation import resolve_language
from motjuste.errors import InputError, MotjusteError
from motjuste.text.targets import locate_target, validate_text
from motjuste.types import Record, Span
from motjuste.utils.progress import RUNNING_TASKS
from motjuste.utils.text_io import decode_text
from motjuste.web import schemas
from motjuste.web.middleware import SecurityMiddleware, create_json_response
from motjuste.web.requests import AsyncRequestHandler, read_body, read_record

_STATIC_DIRECTORY = Path(__file__).with_name("static")


def create_app(handler: RequestHandler) -> FastAPI:
    app = FastAPI(
        title="motjuste",
        version=motjuste.__version__,
        # FastAPI's own documentation pages load their scripts from a CDN.
        docs_url=None,
        redoc_url=None,
        telemetry={"auto_configure": False, "tracing": False, "metrics": False, "logs": False},
        exception_handlers={MotjusteError: _handle_error, HTTPException: _handle_error},
        generate_unique_id_function=lambda route: route.name,
    )
    app.add_middleware(SecurityMiddleware)
    async_handler = AsyncRequestHandler(handler)
    _add_api_routes(app, async_handler)
    _add_ui_routes(app, async_handler)
    return app


def _add_api_routes(app: FastAPI, handler: AsyncRequestHandler) -> None:
    """Add the public routes. A route's name is its OpenAPI operation ID, and its docstring is the description."""

    @app.post("/api/suggest", **schemas.SUGGEST_ROUTE_OPTIONS)
    async def suggest(request: Request) -> Response:
        """Suggest substitutes for a word or phrase of a text."""
        record = await read_record(request, "text")
        return await handler.answer_record(request, record)

    @app.post("/api/search", **schemas.SEARCH_ROUTE_OPTIONS)
    async def search(request: Request) -> Response:
        """Find the phrases that match a wildcard query."""
        record = await read_record(request, "query")
        return await handler.answer_record(request, record)

    @app.get("/api/health", name="health", response_model=schemas.Health, response_description="The server is up.")
    async def get_health() -> Response:
        """Report the server's status. It responds immediately, even during a model download."""
        # Worker threads modify the list.
        tasks = [{"description": task.description, "share": task.fraction_done} for task in RUNNING_TASKS.copy()]
        return create_json_response({"status": "ok", "version": motjuste.__version__, "underway": tasks})


def _add_ui_routes(app: FastAPI, handler: AsyncRequestHandler) -> None:
    """Add the web UI's static files and its two private routes, which the OpenAPI description omits."""

    async def suggest_for_selection(request: Request) -> Response:
        record = await read_record(request, "text")
        span = await run_in_threadpool(_find_selected_target, record)
        if span is None:
            return create_json_response({"span": None})
        return await handler.answer_record(request, record | {"span": list(span)}, span=span)

    async def decode_file(request: Request) -> Response:
        # The UI names the file, so an error continues "This is not a text file."
        text = await run_in_threadpool(decode_text, await read_body(request), "This")
        return create_json_response({"text": text})

    app.add_route("/api/word", suggest_for_selection, ["POST"])
    app.add_route("/api/decode", decode_file, ["POST"])
    app.add_route("/", lambda _: FileResponse(_STATIC_DIRECTORY / "index.html"))
    app.add_route("/docs", lambda _: FileResponse(_STATIC_DIRECTORY / "api-docs.html"))
    # The Windows registry may map .js to text/plain, which a browser refuses to run as a module.
    mimetypes.add_type("text/javascript", ".js")
    app.mount("/static", StaticFiles(directory=_STATIC_DIRECTORY))


def _find_selected_target(record: Record) -> Span | None:
    """Return the target for the selection in `span`. An empty or blank selection means the word at its start."""
    text = record["text"]
    validate_text(text)
    selection = record.get("span")
    match selection:
        case [int(start), int(end)] if 0 <= start <= end <= len(text) and not text[start:end].strip():
            return find_word_at(text, start, resolve_language(record.get("lang")))
    return locate_target(text, selection if isinstance(selection, list) else None)


async def _handle_error(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return create_json_response({"error": error.detail}, error.status_code, error.headers)
    status_code = HTTPStatus.UNPROCESSABLE_CONTENT if isinstance(error, InputError) else HTTPStatus.SERVICE_UNAVAILABLE
    return create_json_response({"error": str(error)}, status_code)
