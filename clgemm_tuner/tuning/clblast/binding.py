"""The installed CLBlast, through its C interface. A wrong override can end the process."""

import bisect
import ctypes
import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from clgemm_tuner.model.element import ELEMENTS
from clgemm_tuner.model.trial import CandidateFailure, Status, Value

_FILE_NAMES = ("libclblast.so.1", "libclblast.so", "libclblast.1.dylib", "libclblast.dylib")
_LETTERS = {16: "H", 32: "S", 64: "D", 3232: "C", 6464: "Z"}
_CODES = {"row": 101, "col": 102, "N": 111, "T": 112, "C": 113}
_BUILD_FAILURE, _EMPTY_MATRIX = -11, -1017
_BEYOND_LIMITS = (-54, -55, -2046)
_MEANINGS = {
    -4: "it could not allocate its temporary buffer",
    -5: "the device is out of resources",
    -11: "its kernels did not compile",
    -54: "a group has too many items",
    -55: "a group is too long in one dimension",
    -2044: "the device has no double precision",
    -2045: "the device has no half precision",
    -2046: "it needs more local memory than the device has",
    -2047: "it has a parameter that the override lacks",
}
_LARGEST_SIDE = 1 << 15


class Matrix(NamedTuple):
    buffer: Any  # a `pyopencl.Buffer`
    offset: int
    ld: int


class _Place(ctypes.Structure):
    """What dladdr says of an address."""

    _fields_ = (("file", ctypes.c_char_p), ("others", ctypes.c_void_p * 3))


@functools.cache
def _library() -> ctypes.CDLL:
    """By its file's name, since `find_library` misses what only LD_LIBRARY_PATH holds."""
    failures = []
    for name in _FILE_NAMES:
        try:
            return ctypes.CDLL(name)
        except OSError as error:
            failures.append(error)
    raise failures[0]


def library_file() -> Path:
    """Raises OSError if there is no CLBlast."""
    place = _Place()
    ctypes.CDLL(None).dladdr(_library().CLBlastOverrideParameters, ctypes.byref(place))
    return Path(place.file.decode(errors="surrogateescape")).resolve()


def override(device: Any, kernel: str, precision: int, parameters: Mapping[str, Value]) -> None:
    """It holds for the rest of the process, or until the next one."""
    count = len(parameters)
    names = (ctypes.c_char_p * count)(*(name.encode() for name in parameters))
    values = (ctypes.c_size_t * count)(*map(int, parameters.values()))
    status = _library().CLBlastOverrideParameters(
        _handle(device), kernel.encode(), precision, ctypes.c_size_t(count), names, values
    )
    _require_success(status)


class Gemm:
    """`letters` are the layout and the two transposes, such as "col", "N" and "T"."""

    def __init__(self, queue: Any, precision: int, letters: Sequence[str]) -> None:
        self._queue, self._precision = ctypes.pointer(_handle(queue)), precision
        self._codes = [_CODES[letter] for letter in letters]
        self._name = f"CLBlast{_LETTERS[precision]}gemm"

    def build(self) -> None:
        """Launches nothing: CLBlast compiles before it finds that the matrices are empty."""
        nothing = [Matrix(None, 0, 1)] * 3
        status = _library()[self._name](*self.arguments((0, 0, 0), (1, 0), nothing))
        if status != _EMPTY_MATRIX:
            _require_success(status)

    def arguments(
        self, sizes: Sequence[int], factors: Sequence[complex], matrices: Sequence[Matrix]
    ) -> list[Any]:
        """From m, n and k; alpha and beta; and A, B and C."""
        alpha, beta = (_factor(self._precision, factor) for factor in factors)
        a, b, c = ([_handle(buffer), *_sizes(*place)] for buffer, *place in matrices)
        return [*self._codes, *_sizes(*sizes), alpha, *a, *b, beta, *c, self._queue, None]

    def enqueue(self, arguments: Sequence[Any]) -> None:
        _require_success(getattr(_library(), self._name)(*arguments))

    def least_indirect_size(self) -> int:
        """XGEMM_MIN_INDIRECT_SIZE, which the C interface does not tell.

        It shows in the temporary buffer: with an offset, only the kernel Xgemm needs one.
        """
        ask = _library()[f"CLBlast{_LETTERS[self._precision]}GemmTempBufferSize"]

        def is_indirect(side: int) -> bool:
            needed, places = ctypes.c_size_t(), _sizes(1, side) * 3
            cube = _sizes(side, side, side)
            _require_success(ask(*self._codes, *cube, *places, self._queue, ctypes.byref(needed)))
            return needed.value > 0

        return bisect.bisect_left(range(_LARGEST_SIDE), True, lo=1, key=is_indirect)


def _handle(owner: Any) -> ctypes.c_void_p:
    return ctypes.c_void_p(None if owner is None else owner.int_ptr)


def _sizes(*values: int) -> list[ctypes.c_size_t]:
    return [ctypes.c_size_t(value) for value in values]


def _factor(precision: int, value: complex) -> Any:
    """By value: a half as its bits, and a complex number as a pair."""
    if precision == 16:
        return ctypes.c_uint16(int(np.float16(value.real).view(np.uint16)))
    element = ELEMENTS[precision]
    real = ctypes.c_double if element.c_name == "double" else ctypes.c_float
    return _pair_of(real)(value.real, value.imag) if element.is_complex else real(value.real)


@functools.cache
def _pair_of(real: Any) -> Any:
    return type("Pair", (ctypes.Structure,), {"_fields_": [("real", real), ("imag", real)]})


def _require_success(status: int) -> None:
    if not status:
        return
    log = f"CLBlast returned {status}: {_MEANINGS.get(status, 'see clblast_c.h')}"
    if status in _BEYOND_LIMITS:
        raise CandidateFailure(Status.REJECTED, log)
    if status == _BUILD_FAILURE:
        raise CandidateFailure(Status.BUILD_ERROR, log)
    raise CandidateFailure(Status.LAUNCH_ERROR, log, spoils_worker=True)
