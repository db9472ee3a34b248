// Send requests to the server, and show its download or build progress while a response is pending.

import { getElement } from "./dom.js";

const PROGRESS_POLL_INTERVAL_MS = 400;
/** The remedy in the unsupported-language error. It names the `lang` parameter, which a writer sets with a menu. */
const LANGUAGE_REMEDY_PATTERN = /(?<=supported languages \(.*\)\. ).*/;

let pendingRequestCount = 0;
let progressTimer;

/** POST `body` to /api/`route`. Resolves to the response's JSON, or to `{error}` if the server is unreachable. */
export async function postRequest(route, body) {
  try {
    const response = await fetch(`/api/${route}`, { method: "POST", body });
    return await response.json();
  } catch {
    return { error: "motjuste is not running. Start it again with “motjuste serve”." };
  }
}

/** Keeps at most one request in flight and drops all but the latest, so that fast typing never builds a queue. */
export class DebouncedRequester {
  #route;
  #debounceTimer;
  #latestRequest = null;
  #requestInFlight = Promise.resolve();

  constructor(route) {
    this.#route = route;
  }

  /** After `delayMs`, post the result of `buildRecord()`. `onResponse` is not called if the request is superseded. */
  scheduleRequest(buildRecord, onResponse, delayMs = 0) {
    this.cancelRequest();
    const sendRequest = async () => {
      if (this.#latestRequest !== sendRequest) return;
      const response = await showProgressUntil(postRequest(this.#route, JSON.stringify(buildRecord())));
      response.error &&= response.error.replace(LANGUAGE_REMEDY_PATTERN, "If it is, name it in the language menu.");
      if (this.#latestRequest === sendRequest) onResponse(response);
    };
    this.#latestRequest = sendRequest;
    this.#debounceTimer = setTimeout(() => {
      this.#requestInFlight = this.#requestInFlight.then(sendRequest).catch(reportError);
    }, delayMs);
  }

  cancelRequest() {
    clearTimeout(this.#debounceTimer);
    this.#latestRequest = null;
  }
}

/** Poll the server's progress until `responsePromise` settles, and return its value. */
async function showProgressUntil(responsePromise) {
  pendingRequestCount += 1;
  if (pendingRequestCount === 1) progressTimer = setInterval(updateProgress, PROGRESS_POLL_INTERVAL_MS);
  try {
    return await responsePromise;
  } finally {
    pendingRequestCount -= 1;
    if (pendingRequestCount === 0) {
      clearInterval(progressTimer);
      getElement("progress").hidden = true;
    }
  }
}

async function updateProgress() {
  const health = await fetch("/api/health").then(
    (response) => response.json(),
    () => null,
  );
  // The last response may have arrived during this poll.
  const task = pendingRequestCount > 0 ? health?.underway.at(-1) : null;
  getElement("progress").hidden = !task;
  if (!task) return;
  const label = getElement("progress-label");
  // Assigning the same text would make a screen reader announce it again.
  if (label.textContent !== task.description) label.textContent = task.description;
  // A progress element without a value is indeterminate.
  if (task.share === null) getElement("progress-bar").removeAttribute("value");
  else getElement("progress-bar").value = task.share;
}
