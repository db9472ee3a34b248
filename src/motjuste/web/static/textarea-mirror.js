// A transparent copy of the text behind the textarea, which cannot highlight a span itself.
// Each line is its own block element, so that a change lays out only that line.

import { createElement, getElement } from "./dom.js";
import { getCommonAffixLengths } from "./offsets.js";

const mirror = getElement("editor-mirror");
let lines = [];
let highlightedBlocks = [];

/** Replace the blocks of the lines that differ from `text`, and clear the highlight. */
export function updateMirror(text) {
  clearHighlight();
  const newLines = text.split("\n");
  const [prefixLength, suffixLength] = getCommonAffixLengths(lines, newLines);
  const changedRange = new Range();
  changedRange.setStart(mirror, prefixLength);
  changedRange.setEnd(mirror, lines.length - suffixLength);
  changedRange.deleteContents();
  const newBlocks = new DocumentFragment();
  for (const line of newLines.slice(prefixLength, newLines.length - suffixLength)) {
    newBlocks.append(createElement("div", {}, line));
  }
  changedRange.insertNode(newBlocks);
  lines = newLines;
}

/** Replace the highlight with one from offset `start` to `end`, which may be on different lines. */
export function highlightSpan(start, end) {
  clearHighlight();
  let lineOffset = 0;
  for (let lineIndex = 0; lineIndex < lines.length && lineOffset < end; lineIndex += 1) {
    const line = lines[lineIndex];
    const startColumn = Math.max(0, start - lineOffset);
    const endColumn = end - lineOffset;
    if (startColumn < line.length) {
      const block = mirror.children[lineIndex];
      const highlight = createElement("mark", {}, line.slice(startColumn, endColumn));
      block.replaceChildren(line.slice(0, startColumn), highlight, line.slice(endColumn));
      highlightedBlocks.push(block);
    }
    lineOffset += line.length + "\n".length;
  }
}

export function clearHighlight() {
  for (const block of highlightedBlocks) block.replaceChildren(block.textContent);
  highlightedBlocks = [];
}

/** Scroll the character at `offset` into view. A temporary highlight supplies the element to scroll to. */
export function scrollToOffset(offset) {
  highlightSpan(Math.max(0, offset - 1), offset + 1);
  highlightedBlocks[0]?.querySelector("mark").scrollIntoView({ block: "nearest" });
  clearHighlight();
}
