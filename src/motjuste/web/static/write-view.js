// The Write view: request suggestions for the selection or the word at the caret, and apply the accepted edit.

import { DebouncedRequester } from "./api-client.js";
import { announceToScreenReader, getElement } from "./dom.js";
import { editor } from "./editor.js";
import { applyEdit, toCodePointOffset, toUtf16Offset } from "./offsets.js";
import {
  initSuggestionList,
  markSuggestionAccepted,
  markSuggestionsStale,
  renderSuggestions,
} from "./suggestion-list.js";
import { clearHighlight, highlightSpan } from "./textarea-mirror.js";

const TYPING_DEBOUNCE_MS = 450;
const CARET_MOVE_DEBOUNCE_MS = 25;
const NO_TARGET_HINT = "Click a word, or select a phrase, to see what could take its place.";
const NO_SUGGESTIONS_HINT = "Nothing comes to mind.";

const requester = new DebouncedRequester("word");
/** The `{text, start, end}` that the list is for, which is not requested again. Null forces the next request. */
let requestedState = null;
/** The listed suggestions and the text that their edits apply to. Kept after an accept, so another can replace it. */
let currentResult = null;

export function initWriteView() {
  // A click at the caret's position dispatches no "caretmove", but should retry after an error.
  editor.textarea.addEventListener("click", () => requestSuggestions());
  initSuggestionList({ onAccept: acceptSuggestion, onExit: () => editor.focus() });
  editor.addEventListener("change", ({ detail }) => requestSuggestions({ isTyping: detail.isUserInput }));
  editor.addEventListener("caretmove", () => requestSuggestions());
  getElement("language-menu").addEventListener("change", () => {
    requestedState = null;
    if (!getElement("write").hidden) requestSuggestions();
  });
}

function requestSuggestions({ isTyping = false } = {}) {
  const { text, selection } = editor;
  const [start, end] = selection;
  if (requestedState?.text === text && requestedState.start === start && requestedState.end === end) return;
  requestedState = { text, start, end };
  if (!text.trim()) {
    requester.cancelRequest();
    renderSuggestions(text, "", [], NO_TARGET_HINT);
    return;
  }
  markSuggestionsStale();
  const buildRecord = () => ({
    text,
    span: selection.map((offset) => toCodePointOffset(text, offset)),
    lang: getElement("language-menu").value || null,
  });
  requester.scheduleRequest(
    buildRecord,
    (response) => renderResponse(text, response, { shouldAnnounce: !isTyping }),
    isTyping ? TYPING_DEBOUNCE_MS : CARET_MOVE_DEBOUNCE_MS,
  );
}

function renderResponse(text, { span: codePointSpan, suggestions = [], error }, { shouldAnnounce }) {
  const span = codePointSpan?.map((offset) => toUtf16Offset(text, offset));
  for (const { edit } of suggestions) {
    edit.start = toUtf16Offset(text, edit.start);
    edit.end = toUtf16Offset(text, edit.end);
  }
  currentResult = { text, suggestions };
  if (error) requestedState = null;

  let hint = "";
  if (error) hint = error;
  else if (suggestions.length === 0) hint = span ? NO_SUGGESTIONS_HINT : NO_TARGET_HINT;
  const targetText = span ? text.slice(...span) : "";
  if (span) highlightSpan(...span);
  else clearHighlight();
  renderSuggestions(text, targetText, suggestions, hint);
  if (shouldAnnounce && (error || span)) {
    announceToScreenReader(hint || `${suggestions.length} suggestions for ${targetText}.`);
  }
}

function acceptSuggestion(index) {
  const { edit, caution } = currentResult.suggestions[index];
  const newText = applyEdit(currentResult.text, edit);
  const caretOffset = edit.start + edit.text.length;
  // Stops this change from triggering a request, which would replace the list.
  requestedState = { text: newText, start: caretOffset, end: caretOffset };
  editor.replaceText(newText, caretOffset);
  highlightSpan(edit.start, caretOffset);
  markSuggestionAccepted(index);
  announceToScreenReader(`Changed to ${edit.text}. ${caution ?? ""}`);
}
