"""The CPUs and memory that this process may use. A container's cgroup may allow less than the machine has."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

_CGROUP_DIRECTORY = Path("/sys/fs/cgroup")


@cache
def get_cpu_count() -> int:
    cpu_count = os.process_cpu_count() or 1
    with suppress(OSError, ValueError):
        quota, period = map(int, (_CGROUP_DIRECTORY / "cpu.max").read_text().split())
        cpu_count = min(cpu_count, round(quota / period))
    return max(1, cpu_count)


def get_memory_limit() -> int | None:
    """Return the limit in bytes, or None if the platform does not report one."""
    limits = []
    with suppress(AttributeError, OSError, ValueError):
        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    with suppress(OSError, ValueError):
        limits.append(int((_CGROUP_DIRECTORY / "memory.max").read_text()))
    return min(limits, default=None)
