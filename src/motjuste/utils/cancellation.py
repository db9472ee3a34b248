"""Cancellation points: where a server may cancel a long computation, or pause it.

A thread cannot be preempted, so a loop over forward passes or index lookups calls `check_cancellation` between them.
It must hold no lock that another request needs. Outside a server there is no hook, and the call does nothing.
"""

from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar

CANCELLATION_HOOK: ContextVar[Callable[[], None] | None] = ContextVar("cancellation_hook", default=None)
"""Called at each cancellation point. It raises to cancel the computation, and blocks to pause it."""


def check_cancellation() -> None:
    if hook := CANCELLATION_HOOK.get():
        hook()


def iter_cancelable[Item](items: Iterable[Item]) -> Iterator[Item]:
    """Yield `items`, with a cancellation point before each."""
    for item in items:
        check_cancellation()
        yield item
