// The textarea, with its undo history and its mirror.

import { getElement } from "./dom.js";
import { applyEdit, getCommonAffixLengths } from "./offsets.js";
import { scrollToOffset, updateMirror } from "./textarea-mirror.js";
import { UndoHistory } from "./undo-history.js";

/** The input types of single keystrokes, which the undo history may coalesce. */
const KEYSTROKE_INPUT_TYPES = ["insertText", "insertCompositionText", "deleteContentBackward", "deleteContentForward"];
/** A change shorter than this is made in place. */
const IN_PLACE_CHANGE_LIMIT = 500;

/** Dispatches "change", with `detail.isUserInput`, when the text changes, and "caretmove" when the selection does. */
class Editor extends EventTarget {
  textarea = getElement("editor-input");
  history = new UndoHistory();
  text = "";
  #isIgnoringInput = false;

  constructor() {
    super();
    this.textarea.addEventListener("input", ({ inputType }) => {
      if (this.#isIgnoringInput) return;
      const keystrokeType = KEYSTROKE_INPUT_TYPES.includes(inputType) ? inputType : null;
      this.history.recordChange(this.text, this.textarea.value, keystrokeType);
      this.#handleChange({ isUserInput: true });
    });
    // The browser's own Undo and Redo menu items use this history too.
    this.textarea.addEventListener("beforeinput", (event) => {
      if (event.inputType !== "historyUndo" && event.inputType !== "historyRedo") return;
      event.preventDefault();
      if (event.inputType === "historyUndo") this.undo();
      else this.redo();
    });
    document.addEventListener("selectionchange", () => {
      if (document.activeElement === this.textarea) this.dispatchEvent(new Event("caretmove"));
    });
  }

  /** The start and end offsets, in UTF-16 code units. */
  get selection() {
    return [this.textarea.selectionStart, this.textarea.selectionEnd];
  }

  /** Set the text without adding an undo step. */
  setInitialText(text) {
    this.#setText(text, 0);
  }

  /** Replace the whole text, as one undo step. */
  replaceText(text, caretOffset = 0) {
    // A textarea normalizes its line breaks to LF.
    const normalizedText = text.replace(/\r\n?/g, "\n");
    this.history.recordChange(this.text, normalizedText);
    this.#setText(normalizedText, caretOffset);
  }

  undo() {
    this.#applyHistoryEdit(this.history.popUndoEdit(this.text));
  }

  redo() {
    this.#applyHistoryEdit(this.history.popRedoEdit(this.text));
  }

  focus() {
    this.textarea.focus({ preventScroll: true });
  }

  #applyHistoryEdit(edit) {
    if (edit) this.#setText(applyEdit(this.text, edit), edit.start + edit.text.length);
  }

  #setText(text, caretOffset) {
    const [prefixLength, suffixLength] = getCommonAffixLengths(this.text, text);
    const changeLength = Math.max(this.text.length, text.length) - prefixLength - suffixLength;
    // Assigning `value` lays out the whole text again, so a short change is inserted as if it were typed.
    if (document.activeElement === this.textarea && changeLength < IN_PLACE_CHANGE_LIMIT) {
      this.#isIgnoringInput = true;
      this.textarea.setSelectionRange(prefixLength, this.text.length - suffixLength);
      document.execCommand("insertText", false, text.slice(prefixLength, text.length - suffixLength));
      this.#isIgnoringInput = false;
    }
    if (this.textarea.value !== text) this.textarea.value = text;
    this.textarea.setSelectionRange(caretOffset, caretOffset);
    this.#handleChange({ isUserInput: false });
  }

  #handleChange({ isUserInput }) {
    this.text = this.textarea.value;
    updateMirror(this.text);
    if (!isUserInput) scrollToOffset(this.textarea.selectionEnd);
    this.dispatchEvent(new CustomEvent("change", { detail: { isUserInput } }));
  }
}

export const editor = new Editor();
