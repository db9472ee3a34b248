"""Drive `motjuste lsp` in a subprocess, as an editor does."""

import asyncio
import itertools
import os
import sys
from contextlib import asynccontextmanager

import pytest
import pytest_lsp
from lsprotocol import types
from pygls.exceptions import JsonRpcRequestCancelled
from pygls.workspace import PositionCodec, TextDocument

pytestmark = pytest.mark.asyncio(loop_scope="module")

CURSOR = "‸"
SERVER_COMMAND = [sys.executable, "-m", "motjuste", "lsp"]
# The same server with a shorter timeout. Loading the model blocks until UNBLOCK_PATH exists, and then fails.
BLOCKING_SERVER_SCRIPT = """
import os, time
from unittest.mock import patch

import motjuste.cli
from motjuste import ModelError

def block_then_fail(*_):
    while not os.path.exists(os.environ["UNBLOCK_PATH"]):
        time.sleep(0.01)
    raise ModelError("The network is down.")

with patch("motjuste.lsp.loading.LOAD_TIMEOUT_SECONDS", 1), patch("motjuste.Suggester.get_pipeline", block_then_fail):
    motjuste.cli.main()
"""
# A server whose model loads at once, and whose every request takes longer than the timeout for loading.
SLOW_SERVER_SCRIPT = """
import time
from unittest.mock import patch

import motjuste.cli
from motjuste import Edit, Suggestion

def suggest_slowly(*_, **__):
    time.sleep(0.6)
    return [Suggestion("huge", "huge", 1, Edit(9, 12, "huge"))]

with (
    patch("motjuste.lsp.loading.LOAD_TIMEOUT_SECONDS", 0.5),
    patch.multiple("motjuste.Suggester", get_pipeline=lambda *_: None, suggest=suggest_slowly),
):
    motjuste.cli.main()
"""
DOCUMENT_IDS = itertools.count()


class OpenDocument:
    """A document that the client has opened. In `marked_text`, `‸` is the cursor, and a second one ends a selection."""

    def __init__(self, client, marked_text, language_id="text", position_encoding="utf-16"):
        self.client = client
        self.uri = f"file:///document{next(DOCUMENT_IDS)}"
        self.identifier = types.TextDocumentIdentifier(self.uri)
        self.text = marked_text.replace(CURSOR, "")
        self._position_codec = PositionCodec(position_encoding)
        before_start = marked_text.partition(CURSOR)[0]
        before_end = marked_text.rpartition(CURSOR)[0].replace(CURSOR, "")
        self.selection = types.Range(self._get_position_after(before_start), self._get_position_after(before_end))
        item = types.TextDocumentItem(self.uri, language_id, 1, self.text)
        client.text_document_did_open(types.DidOpenTextDocumentParams(item))

    async def request_hover(self):
        return await self.client.text_document_hover_async(types.HoverParams(self.identifier, self.selection.start))

    async def request_code_actions(self, **context):
        """Return the text that each action produces, by the action's title."""
        params = types.CodeActionParams(self.identifier, self.selection, types.CodeActionContext([], **context))
        texts_by_title = {}
        for action in await self.client.text_document_code_action_async(params):
            (edit,) = action.edit.changes[self.uri] if action.edit.changes else action.edit.document_changes[0].edits
            texts_by_title[action.title] = self._get_edited_text(edit)
        return texts_by_title

    async def request_completions(self, trigger_kind=types.CompletionTriggerKind.Invoked):
        """Return the text that each completion produces."""
        params = types.CompletionParams(self.identifier, self.selection.start, types.CompletionContext(trigger_kind))
        completions = await self.client.text_document_completion_async(params)
        return [self._get_edited_text(item.text_edit) for item in completions.items]

    def _get_position_after(self, prefix):
        *previous_lines, line_prefix = prefix.split("\n")
        return types.Position(len(previous_lines), self._position_codec.client_num_units(line_prefix))

    def _get_edited_text(self, edit):
        document = TextDocument(self.uri, self.text, position_codec=self._position_codec)
        document.apply_change(types.TextDocumentContentChangePartial(edit.range, edit.new_text))
        return document.source


@asynccontextmanager
async def open_session(command, capabilities, **environment):
    """Start a separate server, and yield its client. The server must shut down within 10 seconds."""
    client = await pytest_lsp.ClientServerConfig(command, server_env=os.environ | environment).start()
    await client.initialize_session(types.InitializeParams(capabilities))
    try:
        yield client
    finally:
        await asyncio.wait_for(client.shutdown_session(), 10)
        await client.stop()


async def retry_until_nonempty(send_request):
    """The server's responses are empty while it loads a model."""
    async with asyncio.timeout(600):
        while not (response := await send_request()):
            await asyncio.sleep(0.2)
    return response


@pytest_lsp.fixture(config=pytest_lsp.ClientServerConfig(SERVER_COMMAND), scope="module", loop_scope="module")
async def client(lsp_client: pytest_lsp.LanguageClient):
    """A client with VS Code's capabilities, whose server has loaded the English substitution model."""
    await lsp_client.initialize_session(types.InitializeParams(pytest_lsp.client_capabilities("visual-studio-code")))
    await retry_until_nonempty(OpenDocument(lsp_client, "It was a ‸big task.").request_hover)
    yield
    await lsp_client.shutdown_session()


@pytest.mark.parametrize(
    ("language_id", "marked_text", "expected"),
    [
        ("text", "🎉\r\n🎉🎉 é It was an\r\nenor‸mous task.", "🎉\r\n🎉🎉 é It was a\r\nhuge task."),
        ("text", "It was an enormous‸ task.", "It was a huge task."),
        ("text", "It was an en‸o‸rmous task.", "It was a huge task."),
        ("text", "We ‸carried out ‸three experiments.", "We conducted three experiments."),
        ("latex", "It was an \\emph{‸enormous} task. % a", "It was a \\emph{huge} task. % a"),
        ("markdown", "# A\n\n> It was an **‸enormous** task.", "# A\n\n> It was a **huge** task."),
    ],
)
async def test_code_action_replaces_word_or_selection(client, language_id, marked_text, expected):
    actions = await OpenDocument(client, marked_text, language_id).request_code_actions()
    assert expected in actions.values()


async def test_utf_8_position_encoding_is_negotiated():
    capabilities = types.ClientCapabilities(general=types.GeneralClientCapabilities(position_encodings=["utf-8"]))
    async with open_session(SERVER_COMMAND, capabilities) as client:
        document = OpenDocument(client, "\r\n🎉🎉 é It was an ‸enormous task.", position_encoding="utf-8")
        actions = await retry_until_nonempty(document.request_code_actions)
        assert actions["Replace with “a huge”"] == "\r\n🎉🎉 é It was a huge task."


async def test_hover_reflects_incremental_change_and_is_plain_text(client):
    document = OpenDocument(client, "<script>*It* was a ‸big task.")
    cursor = document.selection.start
    word_range = types.Range(cursor, types.Position(cursor.line, cursor.character + len("big")))
    assert (await document.request_hover()).range == word_range

    change = types.TextDocumentContentChangePartial(word_range, "tough")
    client.text_document_did_change(
        types.DidChangeTextDocumentParams(types.VersionedTextDocumentIdentifier(2, document.uri), [change])
    )
    contents = (await document.request_hover()).contents
    assert contents.kind == "plaintext"
    assert "difficult" in contents.value.split()


@pytest.mark.parametrize(
    ("language_id", "marked_text"),
    [
        pytest.param("latex", "Text. % a ‸big task", id="comment"),
        pytest.param("markdown", "Text.\n\n    a ‸big task", id="code"),
        pytest.param("typst", "Text. // a ‸big task", id="typst comment"),
        pytest.param("restructuredtext", "Text::\n\n  a ‸big task", id="rst literal block"),
        pytest.param("org", "It was a ‸big task.", id="unsupported markup"),
        pytest.param("text", "‸", id="empty"),
        pytest.param("text", "It was ‸the task.", id="function word"),
        pytest.param("text", "‸" + "a long selection " * 30 + "‸", id="too long"),
    ],
)
async def test_invalid_target_gives_no_results_and_no_message(client, language_id, marked_text):
    document = OpenDocument(client, marked_text, language_id)
    message_count = len(client.messages)
    assert await document.request_code_actions() == {}
    assert await document.request_completions() == []
    assert client.messages[message_count:] == []


async def test_code_actions_require_explicit_request_of_matching_kind(client):
    document = OpenDocument(client, "It was a ‸big task.")
    assert not await document.request_code_actions(trigger_kind=types.CodeActionTriggerKind.Automatic)
    assert not await document.request_code_actions(only=[types.CodeActionKind.QuickFix])
    assert await document.request_code_actions(only=[types.CodeActionKind.Refactor])


async def test_closed_document_has_no_hover(client):
    document = OpenDocument(client, "It was a ‸big task.")
    assert await document.request_hover()
    client.text_document_did_close(types.DidCloseTextDocumentParams(document.identifier))
    assert await document.request_hover() is None


async def test_completion_fills_standalone_wildcard_in_prose(client):
    document = OpenDocument(client, "🎉 We [all] are \\emph{waiting} ?‸ an answer~\\cite{a}, + $x$.", "latex")
    assert (await retry_until_nonempty(document.request_completions))[0] == document.text.replace("?", "for")
    sentence_start = OpenDocument(client, "Done. ?‸ results are clear.")
    assert "Done. The results are clear." in await sentence_start.request_completions()
    assert not await OpenDocument(client, "Are we waiting?‸").request_completions()
    assert not await OpenDocument(client, "We are `waiting ?‸ an` answer.").request_completions()


async def test_french_code_actions_handle_elision_and_enclitics(client):
    elision = OpenDocument(client, "C'est l'\\emph{‸erreur} la plus grave de l'ann\\'ee.", "latex")
    actions = await retry_until_nonempty(elision.request_code_actions)
    assert "C'est la \\emph{faute} la plus grave de l'ann\\'ee." in actions.values()
    actions = await OpenDocument(client, "Il est trop tard, ‸affirme-t-elle.").request_code_actions()
    assert "Il est trop tard, déclare-t-elle." in actions.values()


async def test_french_final_question_mark_is_completed_only_when_invoked(client):
    trigger_character = types.CompletionTriggerKind.TriggerCharacter
    statement = OpenDocument(client, "Nous avons besoin ?‸ votre aide.")
    completions = await retry_until_nonempty(lambda: statement.request_completions(trigger_character))
    assert "Nous avons besoin de votre aide." in completions
    question = OpenDocument(client, "Est-ce que vous avez besoin de ?‸")
    assert not await question.request_completions(trigger_character)
    assert await question.request_completions()


async def test_backlog_is_answered_and_not_reported_as_loading():
    async with open_session([sys.executable, "-c", SLOW_SERVER_SCRIPT, "lsp"], types.ClientCapabilities()) as client:
        document = OpenDocument(client, "It was a ‸big task.")
        hovers = await asyncio.gather(*(document.request_hover() for _ in range(3)))
        assert [hover.contents.value for hover in hovers] == ["huge  1.00"] * 3
        assert client.messages == []


async def test_slow_model_load_blocks_neither_requests_nor_shutdown(tmp_path):
    unblock_path = tmp_path / "unblock"
    command = [sys.executable, "-c", BLOCKING_SERVER_SCRIPT, "lsp"]
    async with open_session(command, types.ClientCapabilities(), UNBLOCK_PATH=str(unblock_path)) as client:
        document = OpenDocument(client, "It was a ‸big task.")

        # While one request is blocked, another gets its response, and the first can be canceled.
        request_id = 7
        hover_params = types.HoverParams(document.identifier, document.selection.start)
        blocked_hover = client.protocol.send_request("textDocument/hover", hover_params, msg_id=request_id)
        assert not await document.request_code_actions(only=[types.CodeActionKind.QuickFix])
        client.cancel_request(types.CancelParams(request_id))
        with pytest.raises(JsonRpcRequestCancelled):
            await asyncio.wrap_future(blocked_hover)

        # The load times out, and the user is notified once.
        assert await document.request_hover() is None
        (notification,) = client.messages
        assert "loading" in notification.message

        # After the load is unblocked, its failure is reported.
        unblock_path.touch()
        await client.wait_for_notification(types.WINDOW_SHOW_MESSAGE)
        assert await document.request_hover() is None
        assert client.messages[-1].message == "motjuste: The network is down."

        # Leave a load blocked, for the shutdown at the end of the session.
        unblock_path.unlink()
        assert await document.request_hover() is None
