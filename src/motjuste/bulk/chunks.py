"""Prefetch input records into a bounded buffer, and split them into chunks."""

import threading
import zlib
from collections import deque
from collections.abc import Sized
from dataclasses import dataclass
from itertools import islice

from motjuste.bulk.readers import RecordSource
from motjuste.bulk.workers import UnreadableRecord
from motjuste.types import Record

type Chunk = list[Record | UnreadableRecord]

CHUNK_SIZE = 64_000
"""In the units of `_estimate_record_size`: about 300 sentences, which is enough to fill the model's batches."""

_RECORD_OVERHEAD = 100
_MAX_CHUNK_SHRINK_FACTOR = 8


@dataclass(frozen=True, slots=True)
class InputPosition:
    """A position between two input records."""

    record_count: int = 0
    checksum: int = 0
    """The CRC-32 of all preceding records. It is stored in the resume state."""
    fraction_read: float | None = None
    """From 0 to 1, or None for a pipe."""

    def advance_past(self, record: Record | UnreadableRecord, fraction_read: float | None) -> InputPosition:
        """Return the position after `record`. For an unreadable record, the checksum covers its error message."""
        content = ascii(record) if isinstance(record, dict) else f"InputError({record.message!a})"
        return InputPosition(self.record_count + 1, zlib.crc32(content.encode(), self.checksum), fraction_read)


class ChunkReader:
    """Reads a source in a background thread, so that records from a pipe are processed without waiting for more.

    The buffer holds one chunk for each worker, and at least two chunks.
    """

    def __init__(self, source: RecordSource, worker_count: int, chunk_size: int = CHUNK_SIZE) -> None:
        self.position = InputPosition()
        """The end of the last chunk returned."""
        self._source = source
        self._is_pipe = source.is_pipe
        self._chunk_size = chunk_size
        self._buffer_capacity = max(2, worker_count) * chunk_size
        self._buffer: deque[tuple[Record | UnreadableRecord, int, float | None]] = deque()
        """Each record, its size, and the fraction of the input read up to it."""
        self._buffered_size = 0
        self._is_exhausted = False
        self._read_error: Exception | None = None
        self._condition = threading.Condition()

    def skip_records(self, record_count: int) -> InputPosition:
        """Discard the records that an interrupted run has processed. Call this before `start_prefetching`."""
        for record in islice(self._source.records, record_count):
            self.position = self.position.advance_past(record, self._source.get_fraction_read())
        return self.position

    def start_prefetching(self) -> None:
        threading.Thread(target=self._fill_buffer, daemon=True).start()

    def has_multiple_chunks(self) -> bool:
        """Wait for input, and return whether at least two full chunks are buffered."""
        with self._condition:
            self._condition.wait_for(self._is_chunk_ready)
            return self._buffered_size >= 2 * self._chunk_size and len(self._buffer) > 1

    def read_chunk(self, worker_count: int, *, wait_for_pipe: bool = True) -> Chunk:
        """Return the next chunk. It is empty at the end of the input, or on an idle pipe without `wait_for_pipe`.

        Chunks shrink towards the end of the input, so that `worker_count` workers finish together.
        """
        chunk = []
        with self._condition:
            if wait_for_pipe or not self._is_pipe:
                self._condition.wait_for(self._is_chunk_ready)
            min_size = self._chunk_size // _MAX_CHUNK_SHRINK_FACTOR
            remaining_size = min(self._chunk_size, max(min_size, self._buffered_size // worker_count))
            while self._buffer and remaining_size > 0:
                record, record_size, fraction_read = self._buffer.popleft()
                remaining_size -= record_size
                self._buffered_size -= record_size
                chunk.append(record)
                self.position = self.position.advance_past(record, fraction_read)
            self._condition.notify_all()
        return chunk

    def raise_read_error(self) -> None:
        """Raise the exception that stopped the background thread, if there was one."""
        if self._read_error:
            raise self._read_error

    def _is_chunk_ready(self) -> bool:
        return self._is_exhausted or self._is_buffer_full() or (self._is_pipe and self._buffered_size > 0)

    def _is_buffer_full(self) -> bool:
        # Two records must fit, whatever their size, or `has_multiple_chunks` would never be true for long texts.
        return self._buffered_size >= self._buffer_capacity and len(self._buffer) > 1

    def _fill_buffer(self) -> None:
        try:
            for record in self._source.records:
                record_size = _estimate_record_size(record)
                with self._condition:
                    self._buffer.append((record, record_size, self._source.get_fraction_read()))
                    self._buffered_size += record_size
                    if self._is_chunk_ready():
                        self._condition.notify_all()
                    self._condition.wait_for(lambda: not self._is_buffer_full())
        except Exception as error:  # `raise_read_error` raises it in the main thread.
            self._read_error = error
        with self._condition:
            self._is_exhausted = True
            self._condition.notify_all()


def _estimate_record_size(record: Record | UnreadableRecord) -> int:
    """Return the total length of the record's values, plus a fixed overhead."""
    values = (record if isinstance(record, dict) else record.fields).values()
    return _RECORD_OVERHEAD + sum(len(value) for value in values if isinstance(value, Sized))
