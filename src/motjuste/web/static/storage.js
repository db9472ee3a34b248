// Access to localStorage, which throws if the browser denies it or its quota is exceeded.
// Users' browsers hold values under the names "draft", "lang" and "theme", so these keys must not change.

export function getStorageKey(name) {
  return `motjuste.${name}`;
}

/** Return the stored string, or "" if there is none. */
export function readStoredValue(name) {
  try {
    return localStorage.getItem(getStorageKey(name)) ?? "";
  } catch {
    return "";
  }
}

/** Return whether the value was stored. */
export function writeStoredValue(name, value) {
  try {
    localStorage.setItem(getStorageKey(name), value);
    return true;
  } catch {
    return false;
  }
}
