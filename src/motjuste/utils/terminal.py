"""Make file names and other users' text safe to print."""

import re
import sys

# C0 and C1 controls, the line and paragraph separators, and the marks that reorder bidirectional text.
_CONTROL_CHARACTER_PATTERN = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def escape_for_terminal(text: str) -> str:
    r"""Write control characters, and those that the encoding of standard output lacks, as escapes such as `\x1b`."""
    text = _CONTROL_CHARACTER_PATTERN.sub(lambda match: ascii(match[0])[1:-1], text)
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)
