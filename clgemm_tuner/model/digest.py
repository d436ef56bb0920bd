"""A stable key for plain data."""

import hashlib


def digest(*parts: object) -> str:
    """The names of device files and the journal's keys depend on it, so it must stay as it is."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()
