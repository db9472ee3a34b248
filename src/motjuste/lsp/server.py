"""Dispatch LSP requests to worker threads. Between requests, the server only keeps its buffers up to date."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from motjuste.api.requests import RequestHandler
from motjuste.errors import InputError, MotjusteError
from motjuste.lsp.features import CODE_ACTION_KIND, FeatureProvider
from motjuste.lsp.loading import ModelLoader
from motjuste.lsp.protocol import StrictLanguageServer

_MATCHING_KIND_FILTERS = frozenset({"", "refactor", CODE_ACTION_KIND.value})
"""Code action kinds are hierarchical, so a request for any ancestor of CODE_ACTION_KIND includes it."""


def create_server(handler: RequestHandler) -> StrictLanguageServer:
    server = StrictLanguageServer()
    buffers = server.protocol.buffers
    show_message = partial(_show_message, server)
    provider = FeatureProvider(handler, ModelLoader(show_message))
    # One for each task, so that neither waits for the other's model or backlog.
    suggest_executor = SerialExecutor(show_message)
    search_executor = SerialExecutor(show_message)

    @server.feature(types.TEXT_DOCUMENT_HOVER)
    async def handle_hover(params: types.HoverParams) -> types.Hover | None:
        buffer = buffers.get(params.text_document.uri)
        if buffer is None:
            return None
        return await suggest_executor.run_job(partial(provider.compute_hover, buffer, params.position))

    @server.feature(types.TEXT_DOCUMENT_CODE_ACTION, types.CodeActionOptions(code_action_kinds=[CODE_ACTION_KIND]))
    async def handle_code_action(params: types.CodeActionParams) -> list[types.CodeAction]:
        buffer = buffers.get(params.text_document.uri)
        if buffer is None or not _is_rewrite_requested(params.context):
            return []
        include_version = _supports_versioned_edits(server.client_capabilities)
        job = partial(provider.compute_code_actions, buffer, params.range, include_version=include_version)
        actions = await suggest_executor.run_job(job)
        is_stale = buffers.get(buffer.uri) is not buffer
        return [] if actions is None or is_stale else actions

    @server.feature(types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions(trigger_characters=["?"]))
    async def handle_completion(params: types.CompletionParams) -> types.CompletionList:
        buffer = buffers.get(params.text_document.uri)
        if buffer is None:
            return types.CompletionList(is_incomplete=False, items=[])
        is_automatic = params.context is not None and params.context.trigger_kind != types.CompletionTriggerKind.Invoked
        job = partial(provider.compute_completions, buffer, params.position, is_automatic=is_automatic)
        items = await search_executor.run_job(job)
        return types.CompletionList(is_incomplete=items is None, items=items or [])

    return server


def _is_rewrite_requested(context: types.CodeActionContext) -> bool:
    # Some editors request code actions at every cursor move, only to decide whether to show a light bulb icon.
    if context.trigger_kind == types.CodeActionTriggerKind.Automatic:
        return False
    return not context.only or not _MATCHING_KIND_FILTERS.isdisjoint(context.only)


def _supports_versioned_edits(capabilities: types.ClientCapabilities) -> bool:
    workspace = capabilities.workspace
    return bool(workspace and workspace.workspace_edit and workspace.workspace_edit.document_changes)


def _show_message(server: LanguageServer, message_type: types.MessageType, message: str) -> None:
    """Notify the user, from any thread: pygls sends a message in one write to a buffered stream, which has a lock."""
    server.window_show_message(types.ShowMessageParams(message_type, message))


class SerialExecutor:
    """Runs jobs in order on one worker thread, however many wait. A job canceled before it starts never runs."""

    def __init__(self, show_message: Callable[[types.MessageType, str], None]) -> None:
        self._show_message = show_message
        self._thread_pool = ThreadPoolExecutor(max_workers=1)

    async def run_job[Result](self, job: Callable[[], Result]) -> Result | None:
        """Return the job's result, or None if it fails."""
        try:
            return await asyncio.wrap_future(self._thread_pool.submit(job))
        except InputError:
            # An editor sends requests for whatever is under the cursor, so this is not an error by the user.
            pass
        except (MotjusteError, OSError) as error:
            self._show_message(types.MessageType.Error, f"motjuste: {error}")
        return None
