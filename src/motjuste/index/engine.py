"""Out-of-core grouping and sorting with DuckDB. It receives only integers, never the user's text."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from motjuste.errors import InputError, MotjusteError
from motjuste.index.corpus import BATCH_SIZE
from motjuste.index.count_files import MAX_COUNT
from motjuste.utils.arrays import Tensors
from motjuste.utils.resources import get_cpu_count

_MIN_MEMORY_BYTES = 200 * 10**6
_MAX_MEMORY_BYTES = 2**60 - 1
_MEMORY_BYTES_PER_THREAD = 250 * 10**6
_MEMORY_SIZE_PATTERN = re.compile(
    r"\s*(?P<amount>\d{1,15}(?:\.\d+)?)\s*(?P<prefix>[KMGT])(?P<binary>i?)B?\s*", re.IGNORECASE
)
_PREFIX_EXPONENTS = {"k": 1, "m": 2, "g": 3, "t": 4}
_POLL_INTERVAL_SECONDS = 0.1
# A byte of a file name that is not UTF-8, which DuckDB does not accept.
_SURROGATE_PATTERN = re.compile("[\ud800-\udfff]")


def parse_memory_size(memory: str) -> int:
    """Convert a size such as "500MB" or "2GiB" to bytes."""
    if match := _MEMORY_SIZE_PATTERN.fullmatch(memory):
        base = 1024 if match["binary"] else 1000
        byte_count = int(float(match["amount"]) * base ** _PREFIX_EXPONENTS[match["prefix"].lower()])
        if _MIN_MEMORY_BYTES <= byte_count <= _MAX_MEMORY_BYTES:
            return byte_count
    raise InputError(f"`memory` must be a size of at least 200MB, such as 500MB or 2GB, not {memory!r}.")


class SqlEngine:
    """A DuckDB connection that exchanges batches of rows as dicts of NumPy columns."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, executor: Executor) -> None:
        self._connection = connection
        self._executor = executor

    def execute_sql(self, sql: str) -> None:
        self._call_interruptibly(lambda: self._connection.execute(sql))

    def fetch_row(self, sql: str) -> tuple[Any, ...]:
        return self._call_interruptibly(lambda: self._connection.execute(sql).fetchall()[0])

    def insert_batches(self, table: str, batches: Iterable[Tensors]) -> None:
        for batch in batches:
            self._call_interruptibly(partial(self._insert_batch, table, batch))

    def iter_batches(self, table: str, columns: Sequence[str]) -> Iterator[Tensors]:
        """Yield the rows of `table` in insertion order. An empty table gives one empty batch."""
        (row_count,) = self.fetch_row(f"SELECT count(*) FROM {table}")
        for start in range(0, max(row_count, 1), BATCH_SIZE):
            sql = f"SELECT {', '.join(columns)} FROM {table} WHERE rowid >= {start} AND rowid < {start + BATCH_SIZE}"
            yield self._call_interruptibly(partial(self._fetch_batch, sql))

    def _insert_batch(self, table: str, batch: Tensors) -> None:
        self._connection.register("batch", {name: np.ascontiguousarray(values) for name, values in batch.items()})
        self._connection.execute(f"INSERT INTO {table} BY NAME FROM batch")
        self._connection.unregister("batch")

    def _fetch_batch(self, sql: str) -> Tensors:
        return {name: np.asarray(values) for name, values in self._connection.execute(sql).fetchnumpy().items()}

    def _call_interruptibly[Result](self, function: Callable[[], Result]) -> Result:
        """Call `function` in another thread, and cancel its query on KeyboardInterrupt.

        In the main thread, DuckDB may ignore Ctrl-C until the query ends, or replace it with a RuntimeError.
        """
        future = self._executor.submit(function)
        try:
            # On Windows, Ctrl-C does not interrupt a wait that has no timeout.
            while not future.done():
                wait([future], _POLL_INTERVAL_SECONDS)
        finally:
            # An interrupt has no effect on a query that has not started yet.
            while not future.done():
                self._connection.interrupt()
                wait([future], _POLL_INTERVAL_SECONDS)
        return future.result()


@contextmanager
def open_engine(memory_limit: int, temp_directory: Path) -> Iterator[SqlEngine]:
    """Yield an engine that spills to `temp_directory` above `memory_limit` bytes, and translate its errors."""
    if _SURROGATE_PATTERN.search(str(temp_directory)):
        raise InputError(f"The path {temp_directory.parent} is not valid UTF-8. Choose another `output`.")
    config: dict[str, Any] = {
        "memory_limit": f"{memory_limit}B",
        "threads": max(1, min(get_cpu_count(), memory_limit // _MEMORY_BYTES_PER_THREAD)),
        "temp_directory": str(temp_directory / "engine"),
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
    }
    try:
        with duckdb.connect(config=config) as connection, ThreadPoolExecutor(1) as executor:
            engine = SqlEngine(connection, executor)
            engine.execute_sql("SET enable_progress_bar = false")
            yield engine
    except duckdb.ConversionException as error:
        raise InputError(f"The counts of one phrase add up to more than {MAX_COUNT:,}. Check them.") from error
    except duckdb.IOException as error:
        raise OSError(str(error).splitlines()[0]) from error
    except duckdb.OutOfMemoryException as error:
        # DuckDB also raises this when its temporary files would fill the disk.
        raise MotjusteError(
            f"Counting ran out of memory or disk space: {str(error).splitlines()[0]} "
            f"Increase `memory`, or free some space on the disk of {temp_directory}."
        ) from error
