"""Report the progress of slow tasks: on standard error, and to other threads through `RUNNING_TASKS`."""

import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

_BAR_DELAY_SECONDS = 1
_LOG_INTERVAL_SECONDS = 30


class RunningTask:
    """A slow task. Updates show as a bar in a terminal, and as a line every 30 seconds in a log."""

    def __init__(self, description: str, *, is_visible: bool) -> None:
        self.description = description
        self.fraction_done: float | None = None
        """From 0 to 1, or None if the total is unknown."""
        self._is_visible = is_visible
        self._start_time = self._last_log_time = time.monotonic()
        self._bar: Progress | None = None

    @property
    def elapsed_seconds(self) -> float:
        return time.monotonic() - self._start_time

    def update(self, fraction_done: float | None, status: str) -> None:
        """Record the progress, and show `status` beside it. A task shows nothing in its first second."""
        self.fraction_done = fraction_done
        if not self._is_visible or self.elapsed_seconds < _BAR_DELAY_SECONDS:
            return
        if sys.stderr.isatty():
            self._bar = self._bar or _start_bar(total=None if fraction_done is None else 1)
            self._bar.update(self._bar.task_ids[0], description=status, completed=fraction_done or 0)
        elif time.monotonic() - self._last_log_time > _LOG_INTERVAL_SECONDS:
            print(status, file=sys.stderr, flush=True)
            self._last_log_time = time.monotonic()

    def close(self) -> None:
        if self._bar:
            self._bar.stop()


RUNNING_TASKS: list[RunningTask] = []


@contextmanager
def track_task(description: str, *, is_visible: bool = True) -> Iterator[RunningTask]:
    """Yield a new task, which is listed in `RUNNING_TASKS` until the block ends."""
    task = RunningTask(description, is_visible=is_visible)
    RUNNING_TASKS.append(task)
    try:
        yield task
    finally:
        RUNNING_TASKS.remove(task)
        task.close()


def track_progress[Step](steps: Sequence[Step], description: str) -> Iterator[Step]:
    """Yield `steps`, and update a task after each."""
    with track_task(description) as task:
        for step_count, step in enumerate(steps, 1):
            yield step
            remaining = format_duration(task.elapsed_seconds * (len(steps) / step_count - 1))
            task.update(step_count / len(steps), f"{description}: {step_count:,} of {len(steps):,}, {remaining} left")


def format_duration(seconds: float) -> str:
    """Format a duration as H:MM:SS."""
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"


def _start_bar(total: int | None) -> Progress:
    from rich.console import Console
    from rich.progress import BarColumn, Progress

    bar = Progress(BarColumn(), "{task.description}", console=Console(stderr=True), redirect_stdout=False)
    bar.add_task("", total=total)
    bar.start()
    return bar
