"""Incremental text synchronization, and conversion between LSP positions and code point offsets."""

import re

from hypothesis import given
from hypothesis import strategies as st
from lsprotocol.types import Position, Range

from motjuste.lsp.buffers import Buffer

# A form feed and U+2028 are line breaks to `str.splitlines`, but not in LSP.
TEXTS = st.text("a é🎉\n\r\f\u2028", max_size=12)
CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


def compute_expected_position(text, offset, position_encoding):
    codec, bytes_per_unit = CODECS[position_encoding]
    *previous_lines, line_prefix = re.split("\r\n|\r|\n", text[:offset])
    return Position(len(previous_lines), len(line_prefix.encode(codec)) // bytes_per_unit)


def list_valid_offsets(text):
    """No position lies between the two characters of a CRLF."""
    return [offset for offset in range(len(text) + 1) if offset == 0 or text[offset - 1 : offset + 1] != "\r\n"]


@given(TEXTS, st.sampled_from(list(CODECS)), st.data())
def test_incremental_changes_and_position_conversions_match_reference(text, position_encoding, data):
    buffer = Buffer("file:///a", 0, None, position_encoding).apply_change(1, text)
    for version in range(2, 5):
        offsets = st.sampled_from(list_valid_offsets(text))
        start, end = sorted([data.draw(offsets), data.draw(offsets)])
        near = compute_expected_position(text, data.draw(offsets), position_encoding)
        changed_range = Range(*(compute_expected_position(text, offset, position_encoding) for offset in (start, end)))
        assert (buffer.to_offset(changed_range.start), buffer.to_offset(changed_range.end)) == (start, end)
        assert buffer.to_range((start, end), near) == changed_range

        replacement = data.draw(TEXTS)
        buffer = buffer.apply_change(version, replacement, changed_range)
        text = text[:start] + replacement + text[end:]
        assert buffer.text == text


def test_position_past_the_end_is_clamped():
    buffer = Buffer("file:///a", 0, None, "utf-16").apply_change(1, "é🎉\r\nab")
    assert buffer.to_offset(Position(0, 99)) == 2
    assert buffer.to_offset(Position(1, 99)) == 6
    assert buffer.to_offset(Position(99, 0)) == 6
