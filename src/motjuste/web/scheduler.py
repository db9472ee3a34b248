"""Share the CPU between requests, so that a short one never waits for a long one.

Each job has its own thread, and its length is not known in advance. A new job is short, and runs ahead of every long
one. Once it has run for `_MAX_SHORT_JOB_SECONDS` it is long, and pauses at its cancellation points. Long jobs run
one at a time, the one with the least run time first.
"""

import ctypes
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from time import monotonic

from motjuste.utils.cancellation import CANCELLATION_HOOK

_MAX_SHORT_JOB_SECONDS = 0.15
_SHORT_JOBS_PER_QUEUE = 2
"""With two threads, one's forward pass overlaps the other's Python code; more only contend for the cores."""
_TIME_SLICE_SECONDS = 0.025
"""A job is not paused sooner than this after it resumes."""
_MAX_STARVATION_SECONDS = 0.25
"""How long a stream of short jobs may keep every long job paused."""
_BLOCKED_AFTER_SECONDS = 2.0
"""A job with no cancellation point for this long is probably loading a model, so no other job waits for it."""
_POLL_INTERVAL_SECONDS = 0.05


class _JobCanceledError(Exception):
    """Unwinds a job's thread from a cancellation point."""


@dataclass(eq=False)
class Job:
    """The scheduling state of one request. While it is short, it waits only for short jobs with the same `queue`."""

    queue: str
    is_canceled: bool = False
    run_seconds: float = 0
    """The length of its completed time slices."""
    slice_start_time: float | None = None
    """None unless it is running."""

    @property
    def is_short(self) -> bool:
        return self.run_seconds < _MAX_SHORT_JOB_SECONDS

    @property
    def slice_seconds(self) -> float:
        return 0 if self.slice_start_time is None else monotonic() - self.slice_start_time


class Scheduler:
    def __init__(self) -> None:
        self._condition = threading.Condition()
        self._jobs: list[Job] = []
        """In order of arrival."""
        self._last_long_slice_time = monotonic()

    def run_job[Result](self, job: Job, function: Callable[[], Result]) -> Result | None:
        """Call `function` in this thread, and pause it at its cancellation points. Return None if `job` is canceled."""
        with self._condition:
            self._jobs.append(job)
        try:
            self._start_slice(job)
            with CANCELLATION_HOOK.set(partial(self._pause_or_cancel, job)):
                return function()
        except _JobCanceledError:
            return None
        finally:
            with self._condition:
                self._jobs.remove(job)
                self._condition.notify_all()
            if not job.is_short:
                _release_free_memory()

    def cancel_job(self, job: Job) -> None:
        """Stop `job` at its next cancellation point, or at once if it is not running."""
        with self._condition:
            job.is_canceled = True
            self._condition.notify_all()

    def _pause_or_cancel(self, job: Job) -> None:
        if job.is_canceled or job.slice_seconds >= _TIME_SLICE_SECONDS:
            self._end_slice(job)
            self._start_slice(job)

    def _end_slice(self, job: Job) -> None:
        with self._condition:
            # The limit keeps a job that waited for a download from ranking behind every other.
            job.run_seconds += min(job.slice_seconds, _BLOCKED_AFTER_SECONDS)
            job.slice_start_time = None
            if not job.is_short:
                self._last_long_slice_time = monotonic()
                self._condition.notify_all()

    def _start_slice(self, job: Job) -> None:
        with self._condition:
            while not job.is_canceled and not self._may_run(job):
                self._condition.wait(_POLL_INTERVAL_SECONDS)
            if job.is_canceled:
                raise _JobCanceledError
            job.slice_start_time = monotonic()

    def _may_run(self, job: Job) -> bool:
        active_jobs = [other for other in self._jobs if other.slice_seconds < _BLOCKED_AFTER_SECONDS]
        short_jobs = [other for other in active_jobs if other.is_short]
        if job.is_short:
            return job in [other for other in short_jobs if other.queue == job.queue][:_SHORT_JOBS_PER_QUEUE]
        if short_jobs and monotonic() - self._last_long_slice_time < _MAX_STARVATION_SECONDS:
            return False
        return job is min((other for other in active_jobs if not other.is_short), key=lambda other: other.run_seconds)


def _release_free_memory() -> None:
    """Return free heap pages to the system. glibc otherwise keeps each thread's peak for the life of the process."""
    if sys.platform == "linux" and (malloc_trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        malloc_trim(0)
