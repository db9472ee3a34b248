"""Load models in background threads, so that a download delays no response for long."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait

from lsprotocol import types

LOAD_TIMEOUT_SECONDS = 4.0
"""A cached model loads well within this. Some editors freeze while they wait for a response."""

type LoadFunction = Callable[[str], object]
"""Loads one task's model for a language code."""


class ModelLoader:
    """Tells the user when a load exceeds LOAD_TIMEOUT_SECONDS, and when it ends. `show_message` must be thread-safe."""

    def __init__(self, show_message: Callable[[types.MessageType, str], None]) -> None:
        self._show_message = show_message
        self._thread_pool = ThreadPoolExecutor()
        self._futures: dict[tuple[LoadFunction, str], Future[object]] = {}

    def wait_for_model(self, load: LoadFunction, lang: str) -> bool:
        """Return whether the model is ready. Only a call that starts a load waits, and a failed load is retried."""
        future = self._futures.get((load, lang))
        if future is not None and not future.done():
            return False
        if future is None or future.exception():
            future = self._futures[load, lang] = self._thread_pool.submit(load, lang)
            if wait([future], LOAD_TIMEOUT_SECONDS).not_done:
                message = "motjuste is loading a model. The first time, it has to download it."
                self._show_message(types.MessageType.Info, message)
                future.add_done_callback(self._report_outcome)
                return False
        # This raises the error of a load that failed within the timeout.
        future.result()
        return True

    def _report_outcome(self, future: Future[object]) -> None:
        if error := future.exception():
            self._show_message(types.MessageType.Error, f"motjuste: {error}")
        else:
            self._show_message(types.MessageType.Info, "motjuste is ready.")
