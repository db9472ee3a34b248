"""Read request records from HTTP bodies, and answer them in worker threads so that the event loop stays free."""

import asyncio
from collections import defaultdict
from functools import partial
from http import HTTPStatus

from anyio import CapacityLimiter, to_thread
from fastapi import HTTPException, Request, Response
from starlette.requests import ClientDisconnect

from motjuste.api.requests import RequestHandler, ResultField, get_result_field
from motjuste.errors import InputError
from motjuste.types import Record
from motjuste.utils.cancellation import iter_cancelable
from motjuste.utils.json_io import encode_json_line, parse_json_object
from motjuste.web.scheduler import Job, Scheduler

MAX_BODY_BYTES = 8_000_000
MAX_SUGGEST_ALL_LENGTH = 200_000
"""The most characters in a record that has no target, and so requests suggestions for every content word."""

_SERVER_OPTIONS = ("method", "model", "index")
"""Fixed when the server starts. Ignoring one in a record would present the server's choice as the client's."""
_MAX_THREADS_PER_FIELD = 32
"""A paused request keeps its thread and its memory. Further requests wait without either."""
_JSON_LIST_END = b"]}\n"


class AsyncRequestHandler:
    """Runs a RequestHandler in worker threads, for one record at a time.

    Each result field has its own threads and queue, so a request never waits for another task's download.
    """

    def __init__(self, handler: RequestHandler) -> None:
        self._handler = handler
        self._scheduler = Scheduler()
        self._limiters: dict[ResultField, CapacityLimiter] = defaultdict(
            lambda: CapacityLimiter(_MAX_THREADS_PER_FIELD)
        )

    async def answer_record(self, request: Request, record: Record, **extra_fields: object) -> Response:
        """Return the response to `record` as `--json` prints it, after `extra_fields`, or raise InputError.

        The work is canceled if the client of `request` disconnects. Its body must have been read.
        """
        field = get_result_field(record)
        if field == "targets":
            _validate_suggest_all_length(record["text"])
        job = Job(queue=field)
        compute_body = partial(self._compute_body, record, field, extra_fields)
        disconnect_watcher = asyncio.create_task(self._cancel_on_disconnect(request, job))
        try:
            body = await to_thread.run_sync(
                self._scheduler.run_job, job, compute_body, limiter=self._limiters[field], abandon_on_cancel=True
            )
        finally:
            disconnect_watcher.cancel()
        if body is None:
            raise HTTPException(HTTPStatus.BAD_REQUEST, "The client disconnected before the response.")
        return Response(body, media_type="application/json")

    async def _cancel_on_disconnect(self, request: Request, job: Job) -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        self._scheduler.cancel_job(job)

    def _compute_body(self, record: Record, field: ResultField, extra_fields: Record) -> bytes:
        (response,) = self._handler.answer_records([record])
        if "error" in response:
            raise InputError(response["error"])
        # A response may have tens of megabytes, and one call of `json.dumps` holds the GIL until it ends.
        results = (encode_json_line(result).rstrip() for result in iter_cancelable(response[field]))
        prefix = encode_json_line(extra_fields | {field: []}).removesuffix(_JSON_LIST_END)
        return prefix + b", ".join(results) + _JSON_LIST_END


async def read_record(request: Request, required_field: str) -> Record:
    """Parse the body as a request record. `required_field` distinguishes this route's records from the others'."""
    try:
        record = parse_json_object(await read_body(request), f'Send one object: {{"{required_field}": ...}}.')
    except InputError as error:
        raise HTTPException(HTTPStatus.BAD_REQUEST, f"The body {error}") from None
    if record.get(required_field) is None:
        raise InputError(f"The record has no `{required_field}`.")
    for option in _SERVER_OPTIONS:
        if record.get(option) is not None:
            raise InputError(f"A request cannot choose the `{option}`. Start `motjuste serve` with --{option}.")
    return record


async def read_body(request: Request) -> bytes:
    """Return the body. One over MAX_BODY_BYTES is rejected as soon as its header or its data shows that."""
    _validate_body_size(int(request.headers.get("content-length", 0)))
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            _validate_body_size(len(body))
    except ClientDisconnect:
        raise HTTPException(HTTPStatus.BAD_REQUEST, "The client disconnected before the end of the body.") from None
    return bytes(body)


def _validate_body_size(byte_count: int) -> None:
    if byte_count > MAX_BODY_BYTES:
        message = f"The text is over the limit of {MAX_BODY_BYTES // 10**6} MB. Split it."
        raise HTTPException(HTTPStatus.CONTENT_TOO_LARGE, message)


def _validate_suggest_all_length(text: object) -> None:
    if isinstance(text, str) and len(text) > MAX_SUGGEST_ALL_LENGTH:
        raise InputError(
            f"`text` has {len(text):,} characters; without a `target` or `span`, the limit is "
            f"{MAX_SUGGEST_ALL_LENGTH:,}. Use `motjuste batch`."
        )
