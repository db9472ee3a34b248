"""Compute hovers, code actions and completions: the results of `suggest` and `search`, as LSP types."""

from lsprotocol import types

from motjuste.api.cursor import find_wildcard_at, find_word_at
from motjuste.api.requests import RequestHandler
from motjuste.lsp.buffers import Buffer
from motjuste.lsp.loading import ModelLoader
from motjuste.types import Edit, Span, Suggestion

CODE_ACTION_KIND = types.CodeActionKind.RefactorRewrite

_PROSE_SEPARATORS = " '’-"
"""The only characters, besides letters and digits, in an edit that spans no markup."""


class FeatureProvider:
    """Its methods block while a model loads or runs, so the server calls them in worker threads."""

    def __init__(self, handler: RequestHandler, loader: ModelLoader) -> None:
        self._loader = loader
        self._suggester = handler.suggester
        self._searcher = handler.searcher
        self._lang = handler.suggester.lang or handler.searcher.lang

    def compute_hover(self, buffer: Buffer, position: types.Position) -> types.Hover | None:
        """List the suggestions for the word at `position`, with their scores."""
        span = self._find_target(buffer, types.Range(position, position))
        if span is None or not (suggestions := self._suggest_substitutes(buffer, span)):
            return None
        column_width = max(len(suggestion.word) for suggestion in suggestions)
        lines = (f"{suggestion.word:<{column_width}}  {suggestion.score:.2f}" for suggestion in suggestions)
        # Plain text, so that the editor does not interpret any word as Markdown or HTML.
        contents = types.MarkupContent(types.MarkupKind.PlainText, "\n".join(lines))
        return types.Hover(contents, buffer.to_range(span, near=position))

    def compute_code_actions(
        self, buffer: Buffer, selection: types.Range, *, include_version: bool
    ) -> list[types.CodeAction]:
        """Return an action for each suggestion. With `include_version`, the editor rejects an edit that is stale."""
        span = self._find_target(buffer, selection)
        if span is None:
            return []
        actions = []
        for suggestion in self._suggest_substitutes(buffer, span):
            text_edit = _to_text_edit(buffer, suggestion.edit, near=selection.start)
            if include_version:
                document = types.OptionalVersionedTextDocumentIdentifier(buffer.uri, buffer.version)
                workspace_edit = types.WorkspaceEdit(document_changes=[types.TextDocumentEdit(document, [text_edit])])
            else:
                workspace_edit = types.WorkspaceEdit(changes={buffer.uri: [text_edit]})
            actions.append(types.CodeAction(_format_action_title(suggestion), CODE_ACTION_KIND, edit=workspace_edit))
        return actions

    def compute_completions(
        self, buffer: Buffer, position: types.Position, *, is_automatic: bool
    ) -> list[types.CompletionItem] | None:
        """Return the fillers of the `?` wildcard at `position`, or None while their model loads.

        `is_automatic` means that typing `?` triggered the request, which the user did not invoke.
        """
        wildcard = find_wildcard_at(buffer.text, buffer.to_offset(position), self._lang)
        if wildcard is None or (is_automatic and wildcard.may_be_question):
            return []
        lang = wildcard.lang or self._searcher.get_query_language(wildcard.query)
        if not self._loader.wait_for_model(self._searcher.get_method, lang):
            return None
        return [
            types.CompletionItem(
                phrase.fillers[0],
                kind=types.CompletionItemKind.Text,
                detail=f"{phrase.share:.0%}",
                sort_text=f"{rank:04}",
                # An editor hides the items whose filter text does not match the text that they replace.
                filter_text="?",
                text_edit=_to_text_edit(buffer, wildcard.create_edit(phrase.fillers[0]), near=position),
            )
            for rank, phrase in enumerate(self._searcher.search(wildcard.query, lang=lang))
        ]

    def _suggest_substitutes(self, buffer: Buffer, span: Span) -> list[Suggestion]:
        """Return the suggestions for `span`, or none while their model loads."""
        lang, _, _ = self._suggester.validate_request((buffer.text, span))
        if not self._loader.wait_for_model(self._suggester.get_pipeline, lang):
            return []
        return self._suggester.suggest(buffer.text, span, lang=lang)

    def _find_target(self, buffer: Buffer, selection: types.Range) -> Span | None:
        """Return the span of the selection, or of the word at the cursor if nothing is selected."""
        start, end = buffer.to_offset(selection.start), buffer.to_offset(selection.end)
        # Helix reports its cursor as a selection of one character.
        return (start, end) if end - start > 1 else find_word_at(buffer.text, start, self._lang)


def _to_text_edit(buffer: Buffer, edit: Edit, near: types.Position) -> types.TextEdit:
    return types.TextEdit(buffer.to_range((edit.start, edit.end), near), edit.text)


def _format_action_title(suggestion: Suggestion) -> str:
    """Show the whole edit, with any neighboring words that change, or only the substitute if the edit spans markup."""
    edit_text = " ".join(suggestion.edit.text.split())
    is_plain_prose = all(character.isalnum() or character in _PROSE_SEPARATORS for character in edit_text)
    title = f"Replace with “{edit_text if is_plain_prose else suggestion.word}”"
    return f"{title} ({suggestion.caution})" if suggestion.caution else title
