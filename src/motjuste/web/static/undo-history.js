// Undo and redo stacks. A textarea's native history is lost whenever a script sets its value.

import { applyEdit, getCommonAffixLengths } from "./offsets.js";

const COALESCE_INTERVAL_MS = 1000;
const MAX_UNDO_STEPS = 1000;

/** Each stack holds edits, `{start, end, text}`. The top one applies to the current text. */
export class UndoHistory {
  #undoStack = [];
  #redoStack = [];
  #lastKeystroke = { type: null, time: 0 };

  get canUndo() {
    return this.#undoStack.length > 0;
  }

  get canRedo() {
    return this.#redoStack.length > 0;
  }

  /** Push the edit that reverts a change. Keystrokes of one `keystrokeType` in quick succession become one step. */
  recordChange(oldText, newText, keystrokeType = null) {
    if (oldText === newText) return;
    const shouldCoalesce =
      keystrokeType !== null &&
      keystrokeType === this.#lastKeystroke.type &&
      performance.now() - this.#lastKeystroke.time < COALESCE_INTERVAL_MS;
    const textBeforeStep = shouldCoalesce ? applyEdit(oldText, this.#undoStack.pop()) : oldText;
    const [prefixLength, suffixLength] = getCommonAffixLengths(textBeforeStep, newText);
    this.#undoStack.push({
      start: prefixLength,
      end: newText.length - suffixLength,
      text: copySubstring(textBeforeStep, prefixLength, textBeforeStep.length - suffixLength),
    });
    if (this.#undoStack.length > MAX_UNDO_STEPS) this.#undoStack.shift();
    this.#redoStack = [];
    this.#lastKeystroke = { type: keystrokeType, time: performance.now() };
  }

  /** Return the edit that undoes the last step of `text`, or undefined if there is none. */
  popUndoEdit(text) {
    return this.#popEdit(text, this.#undoStack, this.#redoStack);
  }

  popRedoEdit(text) {
    return this.#popEdit(text, this.#redoStack, this.#undoStack);
  }

  /** Pop an edit from `sourceStack`, and push its inverse onto `inverseStack`. */
  #popEdit(text, sourceStack, inverseStack) {
    const edit = sourceStack.pop();
    this.#lastKeystroke.type = null;
    if (edit) {
      const replacedText = copySubstring(text, edit.start, edit.end);
      inverseStack.push({ start: edit.start, end: edit.start + edit.text.length, text: replacedText });
    }
    return edit;
  }
}

/** A plain slice refers to its parent string, which would keep every old version of the text in memory. */
function copySubstring(text, start, end) {
  return structuredClone(text.slice(start, end));
}
