"""Computes the keys of the journal, and the fingerprints in the names of device files.

A key is the SHA-256 of a text, and a hash cannot be converted. So the text for given data must
never change, or every trial that users have recorded under it is lost. It looks like Python, but
no name in it comes from a class or a field: an object spells out its own in `key_text`.

    def key_text(self) -> str:
        return record_text("Local", size=self.size, **unless_default("bank", self.bank, 0))

Classes and fields can therefore be renamed freely, as long as these labels and their order stay.
"""

import hashlib
import numbers

import numpy as np


def digest(*parts: object) -> str:
    """Return the key of some data, as 64 hexadecimal digits.

    The data consists of None, numbers, strings, bytes, tuples, lists and objects with a `key_text`
    method. Anything else raises TypeError, since its text might differ in another run or release.
    """
    return hashlib.sha256(_text(parts).encode()).hexdigest()


def record_text(label: str, /, **fields: object) -> str:
    """Return the text of an object, for its `key_text` method."""
    return f"{label}({', '.join([f'{name}={_text(value)}' for name, value in fields.items()])})"


def unless_default(label: str, value: object, default: object) -> dict[str, object]:
    """Return a field for `record_text` that is left out while it has its default value.

    Write every field that is added after a release this way, so that the old keys stay valid.
    """
    return {} if value == default else {label: value}


def _text(value: object) -> str:
    if value is None or type(value) in (bool, int, float, complex, str, bytes):
        return repr(value)
    if key_text := getattr(value, "key_text", None):
        return str(key_text())
    if isinstance(value, tuple):
        return f"({', '.join(map(_text, value))}{',' if len(value) == 1 else ''})"
    if isinstance(value, list):
        return f"[{', '.join(map(_text, value))}]"
    return _text(_builtin(value))


def _builtin(value: object) -> object:
    """Return a NumPy scalar, an enum member or the like as the built-in value that it equals."""
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real):
        return float(value)
    if isinstance(value, numbers.Complex):
        return complex(value)
    if isinstance(value, np.generic):
        return value.item()
    raise TypeError(
        f"a {type(value).__name__} cannot be part of a key; "
        "convert it to plain data, or give its class a key_text method"
    )
