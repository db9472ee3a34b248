"""Run chunks in local worker processes. Much of the work holds the GIL, so threads cannot use every core."""

import multiprocessing
import pickle
import signal
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

from motjuste.bulk.chunks import Chunk, ChunkReader
from motjuste.bulk.task import ChunkResult, ChunkTask, OrderedResults, dispatch_chunks, keep_to_one_thread
from motjuste.errors import MotjusteError

_MAX_ATTEMPTS = 2


def run_chunks(task: ChunkTask, reader: ChunkReader, worker_count: int) -> OrderedResults:
    """Run `task` on every chunk in `worker_count` processes."""
    with closing(_ProcessPool(task, worker_count)) as pool:
        yield from dispatch_chunks(
            reader, worker_count, submit=pool.submit_chunk, is_finished=Future.done, get_result=Future.result
        )


class _ProcessPool:
    """A thread pool in which each thread drives one worker process through a pipe.

    Unlike in a `ProcessPoolExecutor`, the workers exit when the parent is killed, and a worker that dies is replaced.
    """

    def __init__(self, task: ChunkTask, worker_count: int) -> None:
        self._executor = ThreadPoolExecutor(worker_count)
        self._pickled_task = pickle.dumps(task)
        self._thread_state = threading.local()
        self._processes: list[BaseProcess] = []
        self._is_closed = False
        self._lock = threading.Lock()

    def submit_chunk(self, chunk: Chunk) -> Future[ChunkResult | MotjusteError]:
        return self._executor.submit(self._run_in_process, chunk)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
        for process in self._processes:
            process.kill()
        self._executor.shutdown(cancel_futures=True)
        for process in self._processes:
            process.join()

    def _run_in_process(self, chunk: Chunk) -> ChunkResult | MotjusteError:
        """Send `chunk` to the calling thread's process, which is started on first use and restarted if it dies."""
        for _ in range(_MAX_ATTEMPTS):
            connection = getattr(self._thread_state, "connection", None) or self._start_process()
            try:
                connection.send(chunk)
                result: ChunkResult | MotjusteError = connection.recv()
            except EOFError, OSError:
                self._thread_state.connection = None
            else:
                self._thread_state.connection = connection
                return result
        raise MotjusteError(
            f"A worker process died {_MAX_ATTEMPTS} times on the same records. If memory ran out, reduce `workers`."
        )

    def _start_process(self) -> Connection:
        """Return the connection to a new process. After `close`, no process starts, and the connection is broken."""
        context = multiprocessing.get_context("spawn")
        parent_connection, child_connection = context.Pipe()
        with self._lock, child_connection:
            if not self._is_closed:
                arguments = (self._pickled_task, child_connection)
                process = context.Process(target=_serve_chunks, args=arguments, daemon=True)
                process.start()
                self._processes.append(process)
        return parent_connection


def _serve_chunks(pickled_task: bytes, connection: Connection) -> None:
    """Run each chunk received on `connection`, until the parent closes it or dies."""
    # Ctrl-C signals the whole process group. The parent handles it, and kills the workers.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    keep_to_one_thread()
    task: ChunkTask = pickle.loads(pickled_task)
    with suppress(EOFError, ConnectionError):
        while True:
            connection.send(task.run_capturing_errors(connection.recv()))
