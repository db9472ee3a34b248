// Text offsets and edits. JavaScript counts UTF-16 code units and the API counts code points, so their offsets differ
// by one for each preceding surrogate pair.

const SURROGATE_PAIR_PATTERN = /[\ud800-\udbff][\udc00-\udfff]/g;

export function toCodePointOffset(text, utf16Offset) {
  const pairCount = text.slice(0, utf16Offset).match(SURROGATE_PAIR_PATTERN)?.length ?? 0;
  return utf16Offset - pairCount;
}

export function toUtf16Offset(text, codePointOffset) {
  let utf16Offset = codePointOffset;
  for (const { index } of text.matchAll(SURROGATE_PAIR_PATTERN)) {
    if (index >= utf16Offset) break;
    utf16Offset += 1;
  }
  return utf16Offset;
}

/** Return `text` with `edit.text` in place of the code units from `edit.start` to `edit.end`. */
export function applyEdit(text, edit) {
  return text.slice(0, edit.start) + edit.text + text.slice(edit.end);
}

/** Return the lengths of the common prefix and the common suffix of two strings or arrays. They do not overlap. */
export function getCommonAffixLengths(first, second) {
  const maxLength = Math.min(first.length, second.length);
  let prefixLength = 0;
  while (prefixLength < maxLength && first[prefixLength] === second[prefixLength]) prefixLength += 1;
  let suffixLength = 0;
  while (
    prefixLength + suffixLength < maxLength &&
    first[first.length - 1 - suffixLength] === second[second.length - 1 - suffixLength]
  ) {
    suffixLength += 1;
  }
  return [prefixLength, suffixLength];
}
