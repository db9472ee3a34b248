// The entry point: the theme, the language menu, and routing between the Write and Search views.

import { getElement } from "./dom.js";
import { initEditorCommands } from "./editor-commands.js";
import { editor } from "./editor.js";
import { initSearchView, renderOperatorGuide, runSearch, SEARCH_FRAGMENT } from "./search-view.js";
import { readStoredValue, writeStoredValue } from "./storage.js";
import { initWriteView } from "./write-view.js";

const rootElement = document.documentElement;
const themeButton = getElement("theme-button");
const languageMenu = getElement("language-menu");
const prefersDarkScheme = matchMedia("(prefers-color-scheme: dark)");

/** `data-theme` is "light", "dark", or empty to follow the system. */
function updateThemeButton() {
  const { theme } = rootElement.dataset;
  themeButton.ariaPressed = theme ? theme === "dark" : prefersDarkScheme.matches;
}

function toggleTheme() {
  const newTheme = themeButton.ariaPressed === "true" ? "light" : "dark";
  const systemTheme = prefersDarkScheme.matches ? "dark" : "light";
  // Choosing the system's theme removes the override.
  rootElement.dataset.theme = newTheme === systemTheme ? "" : newTheme;
  writeStoredValue("theme", rootElement.dataset.theme);
  updateThemeButton();
}

/** Select `lang` in the menu. `en-US` selects `en`, and an empty or unknown code automatic detection. */
function setLanguage(lang) {
  languageMenu.value = lang.toLowerCase().split(/[-_]/)[0];
  if (languageMenu.selectedIndex < 0) languageMenu.value = "";
  renderOperatorGuide(languageMenu.value);
  // A screen reader chooses its voice by the `lang` attribute.
  for (const id of ["editor", "suggestions", "query"]) getElement(id).lang = languageMenu.value;
}

/** Show the view that the URL fragment names: #write, or #search?q=…&lang=…. */
function showCurrentView() {
  const currentView = location.hash.startsWith(SEARCH_FRAGMENT) ? "search" : "write";
  for (const view of ["write", "search"]) {
    getElement(view).hidden = view !== currentView;
    getElement(`${view}-tab`).ariaCurrent = view === currentView ? "page" : null;
  }
  if (currentView === "write") {
    setLanguage(readStoredValue("lang"));
    editor.focus();
    return;
  }
  const parameters = new URLSearchParams(location.hash.slice(SEARCH_FRAGMENT.length));
  setLanguage(parameters.has("q") ? (parameters.get("lang") ?? "") : readStoredValue("lang"));
  runSearch(parameters.get("q") ?? "");
  getElement("query").focus();
}

rootElement.dataset.theme = readStoredValue("theme");
updateThemeButton();
prefersDarkScheme.addEventListener("change", updateThemeButton);
themeButton.addEventListener("click", toggleTheme);
languageMenu.addEventListener("change", () => {
  setLanguage(languageMenu.value);
  writeStoredValue("lang", languageMenu.value);
});
addEventListener("hashchange", showCurrentView);
initWriteView();
initSearchView();
initEditorCommands();
showCurrentView();
