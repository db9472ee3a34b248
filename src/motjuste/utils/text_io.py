"""Read users' text files. `open_text` decompresses and decodes, and the other readers are built on it.

Without an `encoding`, a file is UTF-8, UTF-16 or UTF-32, and a line that is not UTF-8 is Windows-1252. That rule
applies to each line, because a stream's first non-ASCII byte may come after a million lines, and because a statistical
detector takes a UTF-8 file with one stray byte for Windows-1252. A line that is neither is an error.
"""

import bz2
import codecs
import gzip
import io
import lzma
import os
import re
import stat
import sys
import zlib
from collections.abc import Buffer, Iterator
from compression import zstd
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, override

from motjuste.errors import InputError

MAX_LINE_LENGTH = 20_000_000
COMPRESSORS: dict[str, Any] = {".gz": gzip, ".bz2": bz2, ".xz": lzma, ".zst": zstd}
"""The compression module for each file suffix. `open_text` goes by a file's signature, as a pipe has no name."""

_COMPRESSORS_BY_SIGNATURE: dict[bytes, Any] = {
    rb"\x1f\x8b": gzip,
    rb"BZh\d(1AY|\x17rE)": bz2,
    rb"\xfd7zXZ": lzma,
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": zstd,
}
_BINARY_FORMATS_BY_SIGNATURE = {
    rb"(\xef\xbb\xbf)?\{\\rtf\d": "RTF. Save it as plain text",
    rb"%PDF-\d": "PDF. Save it as plain text",
    rb"PK\x03\x04": "a ZIP archive, as .docx, .odt and .xlsx files are. Save it as CSV or plain text, or extract it",
    rb"\xd0\xcf\x11\xe0": "a Microsoft Office file, such as .doc or .xls. Save it as CSV or plain text",
    rb"PAR1\x15": "Parquet. Save it as CSV or plain text or, for a bulk run, name it *.parquet",
    rb"SQLite format 3\0": "an SQLite database. Export it as CSV or plain text",
    rb"(?s:.{257})ustar[\0 ]": "a tar archive. Extract it",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a.{,8}\0": "an image. Convert it to plain text",
    b"|".join(_COMPRESSORS_BY_SIGNATURE): "compressed. Decompress it",
}
_MIN_HEADER_BYTES = 16
_MAX_HEADER_BYTES = 8192
# UTF-32 precedes UTF-16, whose little-endian byte order mark is a prefix of its own.
_WIDE_ENCODINGS = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")
_BOM = "\ufeff"
# Concatenated files have a byte order mark in the middle.
_LINE_INITIAL_BOM_PATTERN = re.compile(f"(?<![^\r\n]){_BOM}+")
_ASCII_TEXT_PATTERN = re.compile("[\t\n\r -~]")
_CONTROL_CHARACTER_PATTERN = re.compile("[\0-\x08\x0e-\x19\x1c-\x1f]")
_MAX_CONTROL_FRACTION = 0.05
"""Random bytes have twice this fraction of control characters."""

_ESCAPE_HANDLER = "motjuste-escape"
_ESCAPE_OFFSET = 0xDC00
_ESCAPED_BYTE_PATTERN = re.compile("[\udc00-\udcff]")
# Windows-1252 that is also valid UTF-8: a word's last letter and its punctuation, as in `« café »`.
_UTF8_LOOKALIKE_PATTERN = re.compile("[ÉÈËßàáèéëí][\xa0»«’”…–—·®™²³¹]+".encode("cp1252"))
# Other legacy encodings, decoded as Windows-1252: Mac Roman (`cafŽ`, `itÕs`), DOS (`caf‚`), and non-Latin scripts.
_OTHER_ENCODING_PATTERN = re.compile("[a-z][ŽŠ‚ˆÒÓÕ]|[À-ÿ]{4}|\ufffd")

_default_encoding: ContextVar[str | None] = ContextVar("default_encoding", default=None)


class NotTextError(InputError):
    """A file is binary, or in a format such as RTF whose bytes are not its text."""


class LineError(InputError):
    """A line cannot be read. `text` is its best decoding, with its line ending, or None if it is too long to keep."""

    def __init__(self, message: str, text: str | None = None) -> None:
        super().__init__(message)
        self.text = text


@contextmanager
def translate_read_errors(name: object) -> Iterator[None]:
    """Re-raise a failure to read or decompress the file `name` as InputError."""
    try:
        yield
    except (OSError, EOFError, UnicodeError, lzma.LZMAError, zlib.error, zstd.ZstdError) as error:
        raise InputError(f"Cannot read {name}: {getattr(error, 'strerror', None) or error}.") from error


def resolve_encoding(encoding: str) -> str:
    """Return Python's canonical name for `encoding`, or raise InputError if it is not a text encoding."""
    try:
        b"\n".decode(encoding, "replace")
        return codecs.lookup(encoding).name
    except LookupError, ValueError:
        raise InputError(
            f"`encoding` must be a text encoding, such as utf-8, cp1252 or mac-roman, not {encoding!r:.40}."
        ) from None


@contextmanager
def use_encoding(encoding: str | None) -> Iterator[None]:
    """Make `encoding` the default of `open_text` in this block, for a command that has a reader for each data set."""
    with _default_encoding.set(None if encoding is None else resolve_encoding(encoding)):
        yield


@contextmanager
def open_text(path: Path | None, encoding: str | None = None, *, newline: str | None = "") -> Iterator[TextStream]:
    """Open a file or a pipe, or standard input if `path` is None, and decompress it. `newline` is as for `open`.

    `encoding` overrules detection and disables the Windows-1252 fallback. Only a byte order mark overrules `encoding`.
    """
    name = str(path or "standard input")
    if encoding is None:
        encoding = _default_encoding.get()
    with ExitStack() as stack:
        with translate_read_errors(name):
            # Unlike `sys.stdin`, a separate file object can stay blocked in a thread when the interpreter exits.
            file = stack.enter_context(open(path or sys.stdin.fileno(), "rb", buffering=0, closefd=path is not None))
            stream = _PeekedStream(file)
            for signature, compressor in _COMPRESSORS_BY_SIGNATURE.items():
                if re.match(signature, stream.header):
                    stream = _PeekedStream(stack.enter_context(compressor.open(io.BufferedReader(stream))))
                    break
            text_stream = TextStream(file, stream, name, encoding, newline)
        yield text_stream


def read_text(path: Path | None, encoding: str | None = None, *, newline: str | None = "") -> str:
    """Return all the text that `open_text` reads. By default, line endings are unchanged."""
    with open_text(path, encoding, newline=newline) as stream:
        return stream.read_block()


def decode_text(data: bytes, name: str, encoding: str | None = None) -> str:
    """Decode `data` as `open_text` does, but never decompress it. `name` identifies it in an error message."""
    file = io.BytesIO(data)
    return TextStream(file, _PeekedStream(file), name, encoding, "").read_block()


class TextStream:
    """The text of an open file, without byte order marks. Read it either in blocks or in lines."""

    def __init__(
        self, file: io.IOBase, stream: _PeekedStream, name: str, encoding: str | None, newline: str | None
    ) -> None:
        self.file = file
        """The file as it is on disk, before decompression."""
        self.name = name
        self.encoding = _choose_encoding(stream.header, encoding)
        """A Python codec name. UTF-8 with a byte order mark is `utf-8-sig`."""
        _validate_is_text(stream.header, self.encoding, name)
        self._wrapper = io.TextIOWrapper(io.BufferedReader(stream), self.encoding, _ESCAPE_HANDLER, newline)
        self._allows_cp1252 = encoding is None and self.encoding.startswith("utf-8")
        self._has_cp1252_lines = False
        self._line_number = 1

    def read_block(self, size: int = -1) -> str:
        """Return `size` characters, or by default all, and the rest of their last line, up to `size` more.

        Return "" at the end of the file. Raise InputError, with the line number, for a line that cannot be decoded.
        """
        with translate_read_errors(self.name):
            block = self._wrapper.read(size) + self._wrapper.readline(size)
        if self._has_cp1252_lines or _ESCAPED_BYTE_PATTERN.search(block):
            block = "".join(map(self._decode_line, io.StringIO(block, newline="")))
            lines = enumerate(io.StringIO(block, newline=""), self._line_number)
            for line_number, line in lines:
                if match := _ESCAPED_BYTE_PATTERN.search(line):
                    raise InputError(
                        f"{self.name} is not {self._encoding_label}: line {line_number} has the byte "
                        f"0x{ord(match[0]) - _ESCAPE_OFFSET:02X} at column {match.start() + 1}. "
                        "Correct that line, save the file as UTF-8, or set `encoding`."
                    )
        self._line_number += block.count("\n") + block.count("\r") - block.count("\r\n")
        return _LINE_INITIAL_BOM_PATTERN.sub("", block) if _BOM in block else block

    def iter_lines(self) -> Iterator[str | LineError]:
        """Yield each line as soon as it arrives, with its line ending, or a LineError in its place."""
        with translate_read_errors(self.name):
            for line_number, line in enumerate(iter(self._read_line, ""), 1):
                if len(line) == MAX_LINE_LENGTH and line[-1] not in "\r\n":
                    self._skip_rest_of_line()
                    yield LineError(
                        f"Line {line_number} is longer than the limit of {MAX_LINE_LENGTH:,} characters. Split it."
                    )
                    continue
                line = self._decode_line(line).lstrip(_BOM)
                if _ESCAPED_BYTE_PATTERN.search(line):
                    message = f"Line {line_number} is not {self._encoding_label}. Save the file as UTF-8."
                    yield LineError(message, _ESCAPED_BYTE_PATTERN.sub(_decode_escaped_byte, line))
                elif line:
                    yield line

    @property
    def _encoding_label(self) -> str:
        return self.encoding.removesuffix("-sig").upper()

    def _decode_line(self, line: str) -> str:
        """Decode `line` again if it is Windows-1252. Otherwise return it unchanged, with any escaped bytes."""
        if line.isascii() or not self._allows_cp1252:
            return line
        if not self._has_cp1252_lines and not _ESCAPED_BYTE_PATTERN.search(line):
            return line
        data = line.encode(errors="surrogateescape")
        has_utf8_characters = not _UTF8_LOOKALIKE_PATTERN.sub(b" ", data).decode(errors="ignore").isascii()
        cp1252_line = data.decode("cp1252", "replace")
        if has_utf8_characters or _OTHER_ENCODING_PATTERN.search(cp1252_line):
            return line
        self._has_cp1252_lines = True
        return cp1252_line

    def _read_line(self) -> str:
        return self._wrapper.readline(MAX_LINE_LENGTH)

    def _skip_rest_of_line(self) -> None:
        while (remainder := self._read_line()) and remainder[-1] not in "\r\n":
            pass


class LineReader:
    """Streams the lines of a file, or of standard input if `path` is None, and closes it after the last one.

    Iterating yields each line as a str, with its line ending. A line that cannot be decoded, or is longer than
    MAX_LINE_LENGTH, is yielded as a LineError, so that the caller can report it, keep its `text` and continue.
    A file that is not text raises NotTextError here, and one that is unreadable or truncated raises InputError.
    """

    def __init__(self, path: Path | None, encoding: str | None = None) -> None:
        self._exit_stack = ExitStack()
        self._stream = self._exit_stack.enter_context(open_text(path, encoding))
        self.name = self._stream.name
        self.encoding = self._stream.encoding
        self.file_status = os.fstat(self._stream.file.fileno())

    def get_fraction_read(self) -> float | None:
        """Return the fraction of the file's bytes that has been read, or None if it is not a regular file."""
        if not stat.S_ISREG(self.file_status.st_mode):
            return None
        return 1.0 if self._stream.file.closed else self._stream.file.tell() / max(1, self.file_status.st_size)

    def __iter__(self) -> Iterator[str | LineError]:
        with self._exit_stack:
            yield from self._stream.iter_lines()


class _PeekedStream(io.RawIOBase):
    """A binary stream whose `header` has been read ahead. `BufferedReader.peek` may return only one byte of a pipe."""

    def __init__(self, file: Any) -> None:
        # Both methods return the bytes that are available, without waiting for more.
        self._read_available = file.read1 if isinstance(file, io.BufferedIOBase) else file.read
        self.header = b""
        while data := self._read_available(_MAX_HEADER_BYTES):
            self.header += data
            if len(self.header) >= _MIN_HEADER_BYTES or b"\n" in data:
                break
        self._unread_header = io.BytesIO(self.header)

    @override
    def readable(self) -> bool:
        return True

    @override
    def readinto(self, buffer: Buffer) -> int:
        view = memoryview(buffer)
        data = self._unread_header.read(len(view)) or self._read_available(len(view))
        view[: len(data)] = data
        return len(data)


def _choose_encoding(header: bytes, requested_encoding: str | None) -> str:
    """Return the encoding of a file that starts with `header`."""
    requested_encoding = None if requested_encoding is None else resolve_encoding(requested_encoding)
    if header.startswith(codecs.BOM_UTF8):
        return "utf-8-sig"
    for encoding in _WIDE_ENCODINGS:
        sample = header.decode(encoding, "replace")
        is_mostly_ascii = len(_ASCII_TEXT_PATTERN.findall(sample)) > len(sample) / 2
        # `utf-16` and `utf-32` leave the byte order open.
        if sample.startswith(_BOM) or (is_mostly_ascii and encoding.startswith(requested_encoding or "")):
            return encoding
    if requested_encoding in ("utf-16", "utf-32"):
        return f"{requested_encoding}-le"
    return requested_encoding or "utf-8"


def _validate_is_text(header: bytes, encoding: str, name: str) -> None:
    for signature, description in _BINARY_FORMATS_BY_SIGNATURE.items():
        if re.match(signature, header):
            raise NotTextError(f"{name} is not a text file: it is {description}.")
    sample = header.decode(encoding, "replace")
    if len(_CONTROL_CHARACTER_PATTERN.findall(sample)) > _MAX_CONTROL_FRACTION * len(sample):
        raise NotTextError(f"{name} is not a text file. Save it as plain text, in UTF-8.")


def _escape_bytes(error: Any) -> tuple[str, int]:
    """Decode each invalid byte as a surrogate. Unlike `surrogateescape`, accept the ASCII bytes of broken UTF-16."""
    return "".join(chr(_ESCAPE_OFFSET + byte) for byte in error.object[error.start : error.end]), error.end


def _decode_escaped_byte(match: re.Match[str]) -> str:
    return bytes([ord(match[0]) - _ESCAPE_OFFSET]).decode("cp1252", "replace")


codecs.register_error(_ESCAPE_HANDLER, _escape_bytes)
