// The commands around the editor: autosave, undo and redo, copy, sample texts, and opening a file.

import { postRequest } from "./api-client.js";
import { copyToClipboard, getElement } from "./dom.js";
import { editor } from "./editor.js";
import { getStorageKey, readStoredValue, writeStoredValue } from "./storage.js";

const AUTOSAVE_DELAY_MS = 300;
const NOTICE_DURATION_MS = 6000;
/** Marks the initial caret position in a sample text. */
const CARET_MARKER = "|";
const SAMPLE_TEXTS = {
  en:
    "Moving the archive was an enor|mous task. For three weeks we carried boxes down a narrow staircase, and " +
    "each evening the director asked, with great patience, whether we had found the missing letters.\n\n" +
    "We had not. They turned up in April, behind a radiator, and proved to be remarkably dull.",
  fr:
    "Déménager les archives fut une tâ|che délicate. Pendant trois semaines, nous avons porté des cartons dans un " +
    "escalier étroit, et chaque soir la directrice demandait si nous avions retrouvé les lettres disparues.\n\n" +
    "Elles ont refait surface en avril, derrière un radiateur. L’erreur était la mienne.",
};

let savedText = readStoredValue("draft");
let autosaveTimer;
let noticeTimer;

/** Bind the commands, and load the saved draft into the editor. */
export function initEditorCommands() {
  initAutosave();
  initUndoAndRedo();
  initCopyButton();
  initSampleButtons();
  initFileOpening();
  // This dispatches "change", so it must follow the listeners above.
  editor.setInitialText(savedText);
}

/** Show a message in the toolbar. An error stays until the next notice. */
function showNotice(message, { isError = false } = {}) {
  const notice = getElement("notice");
  clearTimeout(noticeTimer);
  notice.textContent = message;
  notice.classList.toggle("error", isError);
  if (!isError) noticeTimer = setTimeout(() => notice.replaceChildren(), NOTICE_DURATION_MS);
}

function initAutosave() {
  editor.addEventListener("change", () => {
    clearTimeout(autosaveTimer);
    autosaveTimer = setTimeout(saveDraft, AUTOSAVE_DELAY_MS);
  });
  document.addEventListener("visibilitychange", saveDraft);
  addEventListener("beforeunload", (event) => {
    saveDraft();
    // If saving failed, the browser asks the user to confirm leaving.
    if (editor.text !== savedText) event.preventDefault();
  });
  // Tabs share one draft. Each loads what another saves, so that it never overwrites that with an older text.
  addEventListener("storage", ({ key, newValue }) => {
    if (key !== getStorageKey("draft") || newValue === null) return;
    savedText = newValue;
    editor.replaceText(savedText, editor.selection[0]);
  });
}

function saveDraft() {
  if (editor.text === savedText) return;
  if (writeStoredValue("draft", editor.text)) savedText = editor.text;
  else showNotice("The browser cannot keep this draft. Copy it before you leave.", { isError: true });
}

function initUndoAndRedo() {
  editor.addEventListener("change", () => {
    getElement("undo").ariaDisabled = !editor.history.canUndo;
    getElement("redo").ariaDisabled = !editor.history.canRedo;
  });
  addEventListener("keydown", handleUndoShortcut);
  for (const id of ["undo", "redo"]) {
    // Keeps the focus in the textarea.
    getElement(id).addEventListener("mousedown", (event) => event.preventDefault());
  }
  getElement("undo").addEventListener("click", () => editor.undo());
  getElement("redo").addEventListener("click", () => editor.redo());
}

/** Ctrl+Z or ⌘Z undoes. The same with Shift, or Ctrl+Y, redoes. */
function handleUndoShortcut(event) {
  if (!(event.ctrlKey || event.metaKey) || event.altKey || getElement("write").hidden) return;
  const key = event.key.toLowerCase();
  const isUndo = key === "z" && !event.shiftKey;
  const isRedo = (key === "z" && event.shiftKey) || (key === "y" && event.ctrlKey);
  if (!isUndo && !isRedo) return;
  event.preventDefault();
  if (isUndo) editor.undo();
  else editor.redo();
}

function initCopyButton() {
  getElement("copy").addEventListener("click", async () => {
    if (await copyToClipboard(editor.text)) showNotice("Copied.");
    else showNotice("The browser refused to copy. Select the text and copy it yourself.", { isError: true });
  });
}

function initSampleButtons() {
  editor.addEventListener("change", () => {
    getElement("samples").hidden = editor.text !== "";
  });
  getElement("samples").addEventListener("click", ({ target }) => {
    const sample = SAMPLE_TEXTS[target.value];
    if (!sample) return;
    editor.replaceText(sample.replace(CARET_MARKER, ""), sample.indexOf(CARET_MARKER));
    editor.focus();
  });
}

function initFileOpening() {
  const fileInput = getElement("file-input");
  getElement("open").addEventListener("click", () => fileInput.click());
  fileInput.addEventListener("change", () => {
    if (fileInput.files.length > 0) openFile(fileInput.files[0]);
    // Otherwise, choosing the same file again would dispatch no event.
    fileInput.value = "";
  });
  for (const eventType of ["dragover", "drop"]) {
    getElement("write").addEventListener(eventType, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      if (eventType === "drop") openFile(event.dataTransfer.files[0]);
    });
  }
}

/** Replace the text with the file's. The server detects its encoding. */
async function openFile(file) {
  const { text, error } = await postRequest("decode", file);
  if (error) {
    showNotice(`Cannot open ${file.name}. ${error}`, { isError: true });
    return;
  }
  showNotice(`Opened ${file.name}.${editor.text ? " Undo brings back your draft." : ""}`);
  editor.replaceText(text);
  getElement("editor-viewport").scrollTop = 0;
  editor.focus();
}
