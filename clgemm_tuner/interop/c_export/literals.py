"""Formats values as C literals."""

import re
from typing import Any

# Two question marks could start a trigraph.
_NEEDS_ESCAPE = re.compile(rb'[^ -~]|["\\]|(?<=\?)\?')
_ESCAPES = {b"\n": rb"\n", b'"': rb"\"", b"\\": rb"\\"}


def literal(value: Any) -> str:
    """Return the value as a C literal. Any text is escaped safely, and a tuple gets braces."""
    if isinstance(value, tuple):
        return "{" + ",".join(map(literal, value)) + "}"
    if isinstance(value, str):
        value = value.encode(errors="replace").replace(b"\0", b" ")
    if isinstance(value, bytes):
        escaped = _NEEDS_ESCAPE.sub(_escape, value)
        return f'"{escaped.decode()}"'
    return repr(value) if isinstance(value, float) else str(int(value or 0))


def strings_literal(strings: bytes) -> str:
    """Return strings that end with zeros as one literal, with a line for each."""
    *first, last = strings.rstrip(b"\0").split(b"\0")
    return "\n".join([*(literal(one + b"\0") for one in first), literal(last)])


def _escape(found: re.Match[bytes]) -> bytes:
    return _ESCAPES.get(found[0]) or b"\\%03o" % ord(found[0])
