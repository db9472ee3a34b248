// The listbox of suggestions in the Write view. Offsets in this module count UTF-16 code units.

import { createElement, getElement, setBarWidth } from "./dom.js";

/** The most code units of context on each side of a preview. */
const MAX_CONTEXT_LENGTH = 24;

const listbox = getElement("suggestions");
let selectedIndex = 0;

/** `onAccept` receives the index of a suggestion. `onExit` must move the focus back to the text. */
export function initSuggestionList({ onAccept, onExit }) {
  // Keeps the focus in the textarea, so that an on-screen keyboard neither opens nor closes.
  listbox.addEventListener("mousedown", (event) => {
    if (event.target !== listbox) event.preventDefault();
  });
  listbox.addEventListener("click", ({ target }) => {
    const index = [...listbox.children].indexOf(target.closest("li"));
    if (canAcceptOption(index)) onAccept(index);
  });
  listbox.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const lastIndex = listbox.children.length - 1;
    const indexByKey = { ArrowDown: selectedIndex + 1, ArrowUp: selectedIndex - 1, Home: 0, End: lastIndex };
    if (event.key in indexByKey) {
      selectOption(Math.max(0, Math.min(lastIndex, indexByKey[event.key])));
    } else if (event.key === "Escape") {
      onExit();
    } else if (event.key === "Enter" && canAcceptOption(selectedIndex)) {
      onExit();
      onAccept(selectedIndex);
    } else {
      return;
    }
    event.preventDefault();
  });
}

/** List the suggestions for `targetText`, whose edits apply to `text`. `hint` is shown below the list. */
export function renderSuggestions(text, targetText, suggestions, hint = "") {
  const headingNodes = targetText ? ["In place of ", createElement("i", {}, targetText)] : ["Suggestions"];
  getElement("suggestions-heading").replaceChildren(...headingNodes);
  getElement("score-legend").hidden = suggestions.length === 0;
  getElement("hint").textContent = hint;
  // The edits differ in extent. Every preview covers their union, so that all show the same part of the text.
  const previewStart = Math.min(...suggestions.map(({ edit }) => edit.start));
  const previewEnd = Math.max(...suggestions.map(({ edit }) => edit.end));
  const options = suggestions.map((suggestion, index) =>
    renderOption(suggestion, index, renderPreview(text, suggestion.edit, previewStart, previewEnd)),
  );
  listbox.replaceChildren(...options);
  listbox.ariaBusy = false;
  selectOption(0);
}

/** The list no longer matches the text or the selection, so no option can be accepted until it is rendered again. */
export function markSuggestionsStale() {
  listbox.ariaBusy = true;
}

export function markSuggestionAccepted(acceptedIndex) {
  [...listbox.children].forEach((option, index) => option.classList.toggle("accepted", index === acceptedIndex));
  selectOption(acceptedIndex);
}

function canAcceptOption(index) {
  return listbox.ariaBusy !== "true" && index in listbox.children;
}

function selectOption(newIndex) {
  selectedIndex = newIndex;
  [...listbox.children].forEach((option, index) => {
    option.ariaSelected = index === selectedIndex;
  });
  const selectedOption = listbox.children[selectedIndex];
  if (selectedOption) {
    selectedOption.scrollIntoView({ block: "nearest" });
    listbox.setAttribute("aria-activedescendant", selectedOption.id);
  } else {
    listbox.removeAttribute("aria-activedescendant");
  }
}

function renderOption({ word, score, caution }, index, preview) {
  const scoreBar = createElement(
    "span",
    { class: "score", title: "The chance that a reader accepts it" },
    createElement("span", {}, `${Math.round(100 * score)}%`),
  );
  setBarWidth(scoreBar, score);
  return createElement(
    "li",
    { id: `suggestion-${index}`, role: "option" },
    createElement("span", { class: "word" }, word),
    scoreBar,
    preview,
    caution ? createElement("span", { class: "caution" }, caution) : "",
  );
}

/** Render the text from `start` to `end` with `edit` applied and highlighted, between a few words of context. */
function renderPreview(text, edit, start, end) {
  return createElement(
    "span",
    { class: "preview" },
    getLeftContext(text, start) + text.slice(start, edit.start),
    createElement("mark", {}, edit.text),
    text.slice(edit.end, end) + getRightContext(text, end),
  );
}

/** Return the whole words before `start` in its sentence, after an ellipsis if the sentence is truncated. */
function getLeftContext(text, start) {
  const context = text.slice(Math.max(0, start - MAX_CONTEXT_LENGTH), start);
  const sentences = context.split(/[.!?…]\s+|\n\s*\n/);
  const includesSentenceStart = sentences.length > 1 || start <= MAX_CONTEXT_LENGTH;
  return includesSentenceStart ? sentences.at(-1) : `…${context.replace(/^\S*\s/, "")}`;
}

/** Return the whole words after `end` in its sentence, before an ellipsis if the sentence is truncated. */
function getRightContext(text, end) {
  const context = text.slice(end, end + MAX_CONTEXT_LENGTH);
  const sentences = context.split(/(?<=[.!?…])\s|\n\s*\n/);
  const includesSentenceEnd = sentences.length > 1 || end + MAX_CONTEXT_LENGTH >= text.length;
  return includesSentenceEnd ? sentences[0] : `${context.replace(/[,;:]?\s\S*$/, "")}…`;
}
