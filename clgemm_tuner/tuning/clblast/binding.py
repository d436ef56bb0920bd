"""Calls the installed CLBlast through its C interface. A bad override can crash the process."""

import bisect
import ctypes
import ctypes.util
import functools
import itertools
import sys
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from clgemm_tuner.model.element import ELEMENTS
from clgemm_tuner.model.number_type import PRECISIONS
from clgemm_tuner.model.trial import CandidateFailure, Status, Value

if sys.platform == "win32":
    SEARCH_VARIABLE = "PATH"
    _FILE_NAMES = ("clblast.dll", "libclblast.dll")  # as MSVC and MinGW name it
else:
    SEARCH_VARIABLE = "LD_LIBRARY_PATH"
    _FILE_NAMES = ("libclblast.so.1", "libclblast.so", "libclblast.1.dylib", "libclblast.dylib")
_LETTERS = {code: one.letter for code, one in PRECISIONS.items()}
_REAL_PRECISIONS = {3232: 32, 6464: 64}
_CODES = {"row": 101, "col": 102, "N": 111, "T": 112, "C": 113}
_CODES |= {"upper": 121, "lower": 122, "non-unit": 131, "left": 141}
_BUILD_FAILURE, _EMPTY_MATRIX = -11, -1017
_BEYOND_LIMITS = (-54, -55, -2046)
_STATUS_TEXTS = {
    -4: "it could not allocate its temporary buffer",
    -5: "the device is out of resources",
    -11: "its kernels did not compile",
    -54: "a work-group has too many work-items",
    -55: "a work-group is too large in one dimension",
    -2044: "the device has no double precision",
    -2045: "the device has no half precision",
    -2046: "it needs more local memory than the device has",
    -2047: "it has a parameter that the override lacks",
}
_LARGEST_SIDE = 1 << 15
# The arguments of each routine in clblast_c.h, before the queue and the event. A matrix stands for
# its buffer, its offset and its leading dimension.
_GEMM = "layout trans_a trans_b m n k"
_SYMM = "layout side triangle m n alpha a b beta c"
_TRMM = "layout side triangle trans_a diagonal m n alpha a b"
_RANK = "layout triangle trans_a n k"
_SIGNATURES = {
    "gemm": f"{_GEMM} alpha a b beta c",
    "gemmBatched": f"{_GEMM} alpha a b beta c batch",
    "gemmStridedBatched": f"{_GEMM} alpha a a_stride b b_stride beta c c_stride batch",
    "symm": _SYMM,
    "hemm": _SYMM,
    "trmm": _TRMM,
    "trsm": _TRMM,
    "syrk": f"{_RANK} alpha a beta c",
    "herk": f"{_RANK} real_alpha a real_beta c",
    "syr2k": f"{_RANK} alpha a b beta c",
    "her2k": f"{_RANK} alpha a b real_beta c",
}


class NativeLibraryFound(OSError):
    """The loader has found this package's own library in CLBlast's place."""


class _DlInfo(ctypes.Structure):
    """The `Dl_info` structure that `dladdr` fills in."""

    _fields_ = (("file", ctypes.c_char_p), ("others", ctypes.c_void_p * 3))


@functools.cache
def _library() -> ctypes.CDLL:
    """Load CLBlast by file name, because `find_library` does not search LD_LIBRARY_PATH.

    On Windows it is the other way round: only `find_library` searches PATH.
    """
    failures = []
    for name in _FILE_NAMES:
        try:
            path = ctypes.util.find_library(name) if sys.platform == "win32" else None
            library = ctypes.CDLL(path or name)
        except OSError as error:
            failures.append(error)
            continue
        if hasattr(library, "clgemm_tuner_version"):
            raise NativeLibraryFound(name)
        return library
    raise failures[0]


def library_file() -> Path:
    """Return the path of the CLBlast library. Raise OSError if it is not installed."""
    if sys.platform == "win32":
        name = ctypes.create_unicode_buffer(1 << 15)  # the longest path
        module = ctypes.c_void_p(_library()._handle)
        if not ctypes.windll.kernel32.GetModuleFileNameW(module, name, len(name)):
            raise ctypes.WinError()
        return Path(name.value).resolve()
    info = _DlInfo()
    ctypes.CDLL(None).dladdr(_library().CLBlastOverrideParameters, ctypes.byref(info))
    return Path(info.file.decode(errors="surrogateescape")).resolve()


def override(device: Any, kernel: str, precision: int, parameters: Mapping[str, Value]) -> None:
    """Set a CLBlast kernel's parameters, until the process ends or they are overridden again."""
    count = len(parameters)
    names = (ctypes.c_char_p * count)(*(name.encode() for name in parameters))
    values = (ctypes.c_size_t * count)(*map(int, parameters.values()))
    status = _library().CLBlastOverrideParameters(
        _handle(device), kernel.encode(), precision, ctypes.c_size_t(count), names, values
    )
    _require_success(status)


class LoadedRoutine:
    """One of CLBlast's level-3 routines, in one precision.

    `modes` gives its layout, transposes and triangle, with values such as "col" or "T".
    """

    def __init__(self, queue: Any, precision: int, name: str, modes: Mapping[str, str]) -> None:
        self._queue, self._precision = ctypes.pointer(_handle(queue)), precision
        self._modes = {"side": "left", "diagonal": "non-unit", **modes}
        self._signature = _SIGNATURES[name].split()
        # It takes arrays of scalars and offsets, one item per product.
        self._takes_lists = name == "gemmBatched"
        self._function = _library()[f"CLBlast{_LETTERS[precision]}{name}"]

    def build(self) -> None:
        """Make CLBlast compile its kernels without launching them, by passing empty matrices."""
        nothing = defaultdict(int, batch=1, c_stride=1)
        status = self._function(*self.arguments(nothing, dict.fromkeys("abc")))
        if status != _EMPTY_MATRIX:
            _require_success(status)

    def arguments(self, values: Mapping[str, Any], buffers: Mapping[str, Any]) -> list[Any]:
        """Return the C arguments. `values` has the sizes, scalars, offsets and strides by name."""
        converted = (self._converted(name, values, buffers) for name in self._signature)
        return [*itertools.chain.from_iterable(converted), self._queue, None]

    def enqueue(self, arguments: Sequence[Any]) -> None:
        _require_success(self._function(*arguments))

    def _converted(
        self, name: str, values: Mapping[str, Any], buffers: Mapping[str, Any]
    ) -> list[Any]:
        if name in self._modes:
            return [_CODES[self._modes[name]]]
        if name in buffers:
            offset, ld = values[f"{name}_offset"], values[f"{name}_ld"]
            offsets = self._for_each(
                lambda index: ctypes.c_size_t(offset + index * values.get(f"{name}_stride", 0)),
                values,
            )
            return [_handle(buffers[name]), offsets, ctypes.c_size_t(ld)]
        if name in ("alpha", "beta"):
            return [self._for_each(lambda _: _scalar(self._precision, values[name]), values)]
        if name.startswith("real_"):
            return [_scalar(_REAL_PRECISIONS[self._precision], values[name.removeprefix("real_")])]
        return _sizes(values[name])

    def _for_each(self, value: Callable[[int], Any], values: Mapping[str, Any]) -> Any:
        """Return the value for the first product, or a C array of them all if it takes lists."""
        if not self._takes_lists:
            return value(0)
        listed = [value(index) for index in range(values["batch"])]
        return (type(listed[0]) * len(listed))(*listed)


def least_indirect_size(queue: Any, precision: int) -> int:
    """Return XGEMM_MIN_INDIRECT_SIZE, for which the C interface has no query.

    It is inferred from the size of the temporary buffer. For matrices with an offset, only the
    indirect kernel, Xgemm, needs that buffer.
    """
    ask = _library()[f"CLBlast{_LETTERS[precision]}GemmTempBufferSize"]
    modes, handle = [_CODES[mode] for mode in ("col", "N", "N")], ctypes.pointer(_handle(queue))

    def is_indirect(side: int) -> bool:
        needed, layouts = ctypes.c_size_t(), _sizes(1, side) * 3
        cube = _sizes(side, side, side)
        _require_success(ask(*modes, *cube, *layouts, handle, ctypes.byref(needed)))
        return needed.value > 0

    return bisect.bisect_left(range(_LARGEST_SIDE), True, lo=1, key=is_indirect)


def _handle(owner: Any) -> ctypes.c_void_p:
    return ctypes.c_void_p(None if owner is None else owner.int_ptr)


def _sizes(*values: int) -> list[ctypes.c_size_t]:
    return [ctypes.c_size_t(value) for value in values]


def _scalar(precision: int, value: complex) -> Any:
    """Return a scalar as C takes it: a half as its bits, and a complex number as a pair."""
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
    log = f"CLBlast returned {status}: {_STATUS_TEXTS.get(status, 'see clblast_c.h')}"
    if status in _BEYOND_LIMITS:
        raise CandidateFailure(Status.REJECTED, log)
    if status == _BUILD_FAILURE:
        raise CandidateFailure(Status.BUILD_ERROR, log)
    raise CandidateFailure(Status.LAUNCH_ERROR, log, spoils_worker=True)
