// DOM helpers that the views share.

export function getElement(id) {
  return document.getElementById(id);
}

/** Create an element. String children become text nodes, so no text is ever parsed as HTML. */
export function createElement(tagName, attributes = {}, ...children) {
  const element = document.createElement(tagName);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/** Set the width of the bar that the style sheet draws for `element`. `fraction` is from 0 to 1. */
export function setBarWidth(element, fraction) {
  element.style.setProperty("--bar-width", `${100 * fraction}%`);
}

export function announceToScreenReader(message) {
  getElement("live-region").textContent = message;
}

/** Resolves to whether the browser allowed the copy. */
export function copyToClipboard(text) {
  return navigator.clipboard.writeText(text).then(
    () => true,
    () => false,
  );
}
