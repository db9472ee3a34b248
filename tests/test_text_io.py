"""Decompressing and decoding users' files with `open_text`, and the readers that are built on it."""

import gzip
import os
import pickle
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from motjuste.errors import InputError
from motjuste.utils import text_io
from motjuste.utils.text_io import COMPRESSORS, LineError, LineReader, NotTextError, decode_text, open_text, read_text

TEXT = "“It’s a naïve idea,” she said.\r\nIl dit\xa0: «\xa0un café\xa0».\nplain\rUn thé\xa0» coûte 5\xa0€."
UNICODE_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"]


@pytest.fixture
def write_file(tmp_path):
    def write_bytes(data):
        (tmp_path / "input").write_bytes(data)
        return tmp_path / "input"

    return write_bytes


def read_in_blocks(path, block_size):
    with open_text(path) as stream:
        return list(iter(lambda: stream.read_block(block_size), ""))


@pytest.mark.parametrize("encoding", [*UNICODE_ENCODINGS, "cp1252"])
@pytest.mark.parametrize("text", [TEXT, "a\n", "", "A dog.\n" * 5000 + "Un café\xa0», à Nîmes."], ids=len)
def test_every_reader_detects_the_documented_encodings(write_file, text, encoding):
    path = write_file(text.encode(encoding))
    assert read_text(path) == text
    assert decode_text(path.read_bytes(), "input") == text
    assert list(LineReader(path)) == text.splitlines(keepends=True)
    assert "".join(read_in_blocks(path, 40)) == text


@given(st.text(st.characters(exclude_categories=["Cs", "Cc"], exclude_characters="\ufeff")))
def test_valid_utf8_is_never_reinterpreted(text):
    assert decode_text(f"> {text}".encode(), "input") == f"> {text}"


def test_windows_1252_line_that_is_also_valid_utf8_follows_the_earlier_lines():
    text = "Il dit «\xa0un\ncafé\xa0» et\nCAFÉ\xa0!\n"
    assert decode_text(text.encode("cp1252"), "input") == text


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_compression_is_detected_by_signature(write_file, suffix):
    compress = COMPRESSORS[suffix].compress
    data = compress(TEXT.encode("utf-16-le"))
    assert read_text(write_file(data + data)) == TEXT * 2
    assert read_text(write_file(compress(b""))) == ""
    with pytest.raises(InputError, match=r"Cannot read .*input"):
        read_text(write_file(data[:-9]))
    with pytest.raises(NotTextError, match="it is compressed"):
        decode_text(data, "input")


def test_lines_in_different_encodings_are_each_decoded(write_file):
    lines = ["The café’s idea\n", "cost £5\n", "Привет, 世界 🎉\n", "déjà vu\n", "à Nîmes\n"]
    encodings = ["utf-8", "cp1252", "utf-8", "cp1252", "utf-8-sig"]
    path = write_file(b"".join(map(str.encode, lines, encodings, strict=True)))
    assert list(LineReader(path)) == lines
    assert read_text(path) == "".join(lines)


@pytest.mark.parametrize(
    "line",
    [
        "The café cost ".encode() + b"\xa35",
        "Привет ".encode() + b"\xa35",
        "Fine 🎉 ".encode() + b"\xa35",
        "Un café ".encode() + b"\xc3",
        "Un café".encode("mac-roman"),
        "It’s".encode("mac-roman"),
        "Un café".encode("cp850"),
        "Привет".encode("cp1251"),
        "こんにちは。".encode("shift-jis"),
    ],
)
@pytest.mark.parametrize("newline", [b"\n", b"\r\n", b"\r"])
def test_line_in_mixed_or_other_encoding_is_rejected_with_its_number(write_file, line, newline):
    path = write_file(newline.join([b"First line."] * 30 + [line, b"Last"]))
    with pytest.raises(InputError, match=r"input is not UTF-8: line 31 has the byte 0x.. at column"):
        read_in_blocks(path, 50)
    *_, error, last_line = LineReader(path)
    assert str(error).startswith("Line 31 is not UTF-8")
    assert last_line == "Last"


def test_line_error_keeps_the_text_when_pickled(write_file):
    (error,) = LineReader(write_file(b"The caf\xc3\xa9 cost \xa35.\n"))
    assert pickle.loads(pickle.dumps(error)).text == "The café cost £5.\n"


def test_truncated_utf16_is_rejected_with_its_line_number(write_file):
    with pytest.raises(InputError, match="not UTF-16-LE: line 2"):
        read_text(write_file("One.\nTwo.".encode("utf-16")[:-1]))


def test_overlong_line_is_an_error_and_reading_continues(write_file, monkeypatch):
    monkeypatch.setattr(text_io, "MAX_LINE_LENGTH", 10)
    error, line = LineReader(write_file(b"x" * 35 + b"\nshort\n"))
    assert isinstance(error, LineError)
    assert "Line 1 is longer" in str(error)
    assert line == "short\n"


@pytest.mark.parametrize(
    ("text", "file_encoding", "requested_encoding"),
    [
        ("Un café", "mac-roman", "MacRoman"),
        ("Привет", "cp1251", "windows-1251"),
        ("cafÃ©", "cp1252", "cp1252"),
        ("世界", "utf-16-le", "utf-16"),
        ("Un café", "utf-16-be", "utf-16"),
        ("Un café", "utf-8-sig", "cp1252"),
    ],
)
def test_encoding_overrules_detection_but_not_a_bom(write_file, text, file_encoding, requested_encoding):
    path = write_file(text.encode(file_encoding))
    assert read_text(path, requested_encoding) == text
    assert list(LineReader(path, requested_encoding)) == [text]


def test_requested_utf8_has_no_fallback():
    with pytest.raises(InputError, match="line 1 has the byte 0xA3 at column 6"):
        decode_text(b"Cost \xa35", "input", "utf-8")


@pytest.mark.parametrize("encoding", ["klingon", "base64", "rot13", "", "idna", "undefined"])
def test_unknown_encoding_is_rejected(encoding):
    with pytest.raises(InputError, match=f"`encoding` must be .* not '{encoding}'"):
        decode_text(b"text", "input", encoding)


@pytest.mark.parametrize(
    ("data", "description"),
    [
        (rb"{\rtf1\ansi It was a caf\'e9.\par}", "it is RTF"),
        (gzip.compress(rb"{\rtf1 Text}", mtime=0), "it is RTF"),
        (b"%PDF-1.7\n1 0 obj", "it is PDF"),
        (b"PK\x03\x04....", r"\.docx"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", r"\.doc "),
        (b"PAR1\x15\x04", "it is Parquet"),
        (b"a.txt".ljust(257, b"\0") + b"ustar\x0000", "tar archive"),
        (b"\x89PNG\r\n\x1a\n", "an image"),
        (random.Random(0).randbytes(2000), "Save it as plain text"),
        (bytes(100), "Save it as plain text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_binary_format_is_rejected_by_name(write_file, data, description):
    with pytest.raises(NotTextError, match=f"input is not a text file.*{description}"):
        read_text(write_file(data))


def test_missing_file_and_directory_are_named(tmp_path):
    for path in (tmp_path / "missing", tmp_path):
        with pytest.raises(InputError, match=f"Cannot read .*{path.name}"):
            read_text(path)


@pytest.mark.skipif(not Path("/dev/fd").exists(), reason="needs /dev/fd")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32-be"])
def test_pipe_yields_a_line_without_waiting_for_more(encoding):
    read_descriptor, write_descriptor = os.pipe()
    with ThreadPoolExecutor(1) as pool, os.fdopen(read_descriptor), os.fdopen(write_descriptor, "wb", 0) as pipe:
        future = pool.submit(lambda: next(iter(LineReader(Path(f"/dev/fd/{read_descriptor}")))))
        for byte in "Café\n".encode(encoding):
            pipe.write(bytes([byte]))
        assert future.result(timeout=30) == "Café\n"
