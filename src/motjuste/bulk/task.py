"""The unit of work that every backend runs: process a chunk of records, and serialize the outputs."""

import os
from collections import deque
from collections.abc import Callable, Generator
from dataclasses import dataclass

from motjuste.bulk.chunks import Chunk, ChunkReader, InputPosition
from motjuste.bulk.workers import Worker
from motjuste.errors import MotjusteError
from motjuste.utils.json_io import encode_json_line
from motjuste.utils.text_io import COMPRESSORS

type OrderedResults = Generator[tuple[InputPosition, ChunkResult]]
"""Each chunk's end position and result, in input order."""

_MAX_PENDING_CHUNKS_PER_WORKER = 3


@dataclass(frozen=True, slots=True)
class ChunkResult:
    data: bytes
    """The serialized output records."""
    errors: dict[int, str]
    """The error message of each failed record, by its index in the chunk."""


@dataclass(frozen=True)
class ChunkTask:
    """A worker and its serialization options. It is pickled to reach a worker process or a Ray actor."""

    worker: Worker
    is_table: bool
    """Whether input records are table rows, whose values may need parsing."""
    is_staged: bool
    """Whether the output is converted to another format at the end.

    If so, each input record gets one line with the list of its outputs, in which NaN is allowed.
    """
    compression_suffix: str | None
    """A key of COMPRESSORS. Concatenated compressed chunks are a valid file, which can be truncated between chunks."""

    def run(self, chunk: Chunk) -> ChunkResult:
        outputs_by_record = self.worker.process_records(chunk, is_table=self.is_table)
        if self.is_staged:
            data = b"".join(encode_json_line(outputs, allow_nan=True) for outputs in outputs_by_record)
        else:
            data = b"".join(encode_json_line(output) for outputs in outputs_by_record for output in outputs)
        if self.compression_suffix:
            data = COMPRESSORS[self.compression_suffix].compress(data)
        errors = {
            index: outputs[0]["error"] for index, outputs in enumerate(outputs_by_record) if "error" in outputs[0]
        }
        return ChunkResult(data, errors)

    def run_capturing_errors(self, chunk: Chunk) -> ChunkResult | MotjusteError:
        """Call `run`, and return a MotjusteError as a value, so that it crosses the process boundary unchanged."""
        try:
            return self.run(chunk)
        except MotjusteError as error:
            return error


def dispatch_chunks[Handle](
    reader: ChunkReader,
    worker_count: int,
    *,
    submit: Callable[[Chunk], Handle],
    is_finished: Callable[[Handle], bool],
    get_result: Callable[[Handle], ChunkResult | MotjusteError],
) -> OrderedResults:
    """Submit every chunk to a pool, with a bounded number pending, and yield the results in input order."""
    pending: deque[tuple[InputPosition, Handle]] = deque()
    while True:
        is_full = len(pending) >= _MAX_PENDING_CHUNKS_PER_WORKER * worker_count
        # `submit` may block, so a finished result is yielded first.
        should_collect = is_full or (pending and is_finished(pending[0][1]))
        if not should_collect and (chunk := reader.read_chunk(worker_count, wait_for_pipe=not pending)):
            pending.append((reader.position, submit(chunk)))
        elif pending:
            position, handle = pending.popleft()
            result = get_result(handle)
            if isinstance(result, MotjusteError):
                raise result
            yield position, result
        else:
            return


def keep_to_one_thread() -> None:
    """Limit BLAS, the tokenizers and ONNX Runtime to one thread. Call this in a worker process before a model loads."""
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS"):
        os.environ[name] = "1"
    # This imports numpy, which reads those variables.
    from motjuste.models.runtime import limit_threads

    limit_threads(1)
