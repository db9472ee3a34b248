// The Search view: search as you type, the table of phrases, and the guide to the query operators.
// The query is kept in the URL fragment, which a browser never sends to a server.

import { DebouncedRequester } from "./api-client.js";
import { announceToScreenReader, copyToClipboard, createElement, getElement, setBarWidth } from "./dom.js";
import { toUtf16Offset } from "./offsets.js";

export const SEARCH_FRAGMENT = "#search";

const MAX_PHRASE_COUNT = 12;
const TYPING_DEBOUNCE_MS = 60;

/** Each row has an operator, its meaning, an English example and a French example. */
const OPERATORS = [
  ["?", "One word", "the ? of the matter", "il faut ? une décision"],
  ["*", "Any few words, or none", "thank you * much", "en ce * concerne"],
  ["+", "One word or more", "in + of the", "au + de la"],
  ["[ ]", "One of these", "the same [ as like than ] before", "je pense [ à de sur ] toi"],
  ["{ }", "These, in the best order", "a { wooden small old } house", "une { maison belle blanche }"],
  ["#", "This word, or one like it", "a #big problem", "un #gros problème"],
  ["|", "Both queries together", "on the ? | at the ?", "dans le ? | sur le ?"],
  ["a?c", "Letters within a word", "it will ?ffect us", "il a tout com* hier"],
];

const COUNT_FORMAT = new Intl.NumberFormat("en");
const ESTIMATE_FORMAT = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });
/** `field` names a field of a Phrase record, and is also the CSS class of the column's cells. */
const NUMERIC_COLUMNS = [
  {
    field: "share",
    heading: "Share",
    formatValue: (share) => (share < 0.001 ? "<0.1%" : `${(100 * share).toFixed(1)}%`),
  },
  {
    field: "count",
    heading: "Count",
    formatValue: COUNT_FORMAT.format,
    note: "A count is how often your index has the phrase.",
  },
  {
    field: "estimate",
    heading: "Est. per billion",
    formatValue: (estimate) => (estimate < 0.01 ? "<0.01" : `~${ESTIMATE_FORMAT.format(estimate)}`),
    note: "An estimate (~) is the model’s guess at uses per billion words, not a count.",
  },
];

const requester = new DebouncedRequester("search");
const queryInput = getElement("query");
const phraseTable = getElement("phrases");
/** Its `href` is the URL of the current query. */
const searchTab = getElement("search-tab");
const copyLinkButton = getElement("copy-link");

export function initSearchView() {
  queryInput.addEventListener("input", () => runSearch(queryInput.value, TYPING_DEBOUNCE_MS));
  getElement("language-menu").addEventListener("change", () => {
    if (!getElement("search").hidden) runSearch(queryInput.value);
  });
  copyLinkButton.addEventListener("click", async () => {
    const isCopied = await copyToClipboard(searchTab.href);
    copyLinkButton.textContent = isCopied ? "Copied" : "Copy the address bar";
    announceToScreenReader(copyLinkButton.textContent);
  });
}

/** Put `query` in the input, and after `delayMs` put it in the URL and request its phrases. */
export function runSearch(query, delayMs = 0) {
  const lang = getElement("language-menu").value;
  if (queryInput.value !== query) queryInput.value = query;
  searchTab.href = query ? buildSearchFragment(query, lang) : SEARCH_FRAGMENT;
  copyLinkButton.textContent = "Copy link";
  if (!query.trim()) {
    requester.cancelRequest();
    updateLocation();
    renderResponse({ phrases: [] }, "");
    return;
  }
  phraseTable.ariaBusy = true;
  const buildRecord = () => {
    updateLocation();
    return { query, top: MAX_PHRASE_COUNT, lang: lang || null };
  };
  requester.scheduleRequest(buildRecord, (response) => renderResponse(response, "No phrase fits."), delayMs);
}

/** List the operators, each with a link to an example query in `lang`. */
export function renderOperatorGuide(lang) {
  const items = OPERATORS.map(([operator, meaning, englishExample, frenchExample]) => {
    const example = lang === "fr" ? frenchExample : englishExample;
    const link = createElement(
      "a",
      { href: buildSearchFragment(example, lang) },
      createElement("code", { "aria-hidden": true }, operator),
      createElement("span", { class: "example", lang: lang || "en" }, example),
      createElement("span", {}, meaning),
    );
    return createElement("li", {}, link);
  });
  getElement("operator-guide").replaceChildren(...items);
}

function buildSearchFragment(query, lang) {
  return `${SEARCH_FRAGMENT}?${new URLSearchParams(lang ? { q: query, lang } : { q: query })}`;
}

function updateLocation() {
  if (!getElement("search").hidden) history.replaceState(null, "", searchTab.href);
}

function renderResponse({ phrases, error }, noResultsMessage) {
  // A partly typed query is often invalid, so after an error the previous results stay, dimmed.
  if (phrases) renderPhraseTable(phrases);
  let message = "";
  if (error) message = error.split("\n")[0];
  else if (phrases.length === 0) message = noResultsMessage;
  getElement("query-message").textContent = message;
  queryInput.ariaInvalid = Boolean(error);
  announceToScreenReader(phrases?.length ? `${phrases.length} phrases. The first is: ${phrases[0].text}` : message);
}

function renderPhraseTable(phrases) {
  const columns = NUMERIC_COLUMNS.filter(({ field }) => phrases.some((phrase) => phrase[field] !== null));
  const headings = ["Phrase", ...columns.map(({ heading }) => heading)];
  const headingCells = headings.map((heading) => createElement("th", { scope: "col" }, heading));
  const rows = phrases.map((phrase) => renderPhraseRow(phrase, columns, phrases[0].share));
  phraseTable.tHead.replaceChildren(createElement("tr", {}, ...headingCells));
  phraseTable.tBodies[0].replaceChildren(...rows);
  phraseTable.ariaBusy = false;
  phraseTable.hidden = phrases.length === 0;
  getElement("phrases-footer").hidden = phrases.length === 0;
  getElement("column-notes").textContent = columns.map(({ note }) => note).join(" ");
}

function renderPhraseRow(phrase, columns, topShare) {
  const bar = createElement("span", { class: "bar" });
  setBarWidth(bar, phrase.share / topShare);
  const phraseCell = createElement("th", { scope: "row" }, ...highlightFillers(phrase), bar);
  const numericCells = columns.map(({ field, formatValue }) =>
    createElement("td", { class: field }, phrase[field] === null ? "–" : formatValue(phrase[field])),
  );
  return createElement("tr", {}, phraseCell, ...numericCells);
}

/** Return the nodes of a phrase's text, with each wildcard's filler in a `mark` element. */
function highlightFillers({ text, spans }) {
  const nodes = [];
  let previousEnd = 0;
  for (const span of spans) {
    const [start, end] = span.map((offset) => toUtf16Offset(text, offset));
    if (start === end) continue;
    nodes.push(text.slice(previousEnd, start), createElement("mark", {}, text.slice(start, end)));
    previousEnd = end;
  }
  return [...nodes, text.slice(previousEnd)];
}
