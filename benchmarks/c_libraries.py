"""Calls CLBlast, cuBLAS and OpenBLAS through their C interfaces."""

import ctypes
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

# As in clblast_c.h.
ROW_MAJOR, COLUMN_MAJOR = ctypes.c_int(101), ctypes.c_int(102)
TRANSPOSE = {"N": ctypes.c_int(111), "T": ctypes.c_int(112), "C": ctypes.c_int(113)}
TRIANGLE = {"U": ctypes.c_int(121), "L": ctypes.c_int(122)}
DIAGONAL = {"N": ctypes.c_int(131), "U": ctypes.c_int(132)}
SIDE = {"L": ctypes.c_int(141), "R": ctypes.c_int(142)}
CLBLAST = "libclblast.so.1"
_LETTERS = {"float32": "S", "float64": "D", "complex64": "C", "complex128": "Z"}


class Real(float):
    """A scalar that is real even in a complex routine, as herk's alpha is."""


def _scalar(value: float, dtype: np.dtype[Any]) -> Any:
    real = np.ctypeslib.as_ctypes_type(np.finfo(dtype).dtype)
    if dtype.kind != "c" or isinstance(value, Real):
        return real(value)
    return type("Pair", (ctypes.Structure,), {"_fields_": [("x", real), ("y", real)]})(value, 0)


def _checked(function: Any, arguments: list[Any], wait: Callable[[], object]) -> Callable[[], None]:
    def call() -> None:
        if status := function(*arguments):
            raise RuntimeError(f"{function.__name__} returned {status}")
        wait()

    return call


def indices_for_c(attached: Any) -> tuple[int, int]:
    """Return the device's indices in a C program.

    PyOpenCL's wheel has its own loader, which may order the platforms differently from the
    system's. Both give a platform the same handle, unless its driver is a wheel too.
    """
    platforms, wanted = (ctypes.c_void_p * 64)(), attached.handle.platform.int_ptr
    ctypes.CDLL("libOpenCL.so.1").clGetPlatformIDs(len(platforms), platforms, None)
    index = list(platforms).index(wanted) if wanted in platforms else attached.platform_index
    return index, attached.device_index


def clblast(
    queue: Any,
    routine: str,
    dtype: np.dtype[Any],
    *given: Any,
    temporary: Any = None,
    library: str = CLBLAST,
) -> Callable[[], None]:
    """Return a function that calls a CLBlast routine and waits for it.

    In `given`, a PyOpenCL array stands for its buffer and offset, and a float for a scalar. With a
    `temporary` buffer, CLBlast allocates nothing, and the function does not wait.
    """
    arguments: list[Any] = []
    for one in given:
        if hasattr(one, "base_data"):
            arguments += [ctypes.c_void_p(one.data.int_ptr), ctypes.c_size_t(0)]
        elif isinstance(one, float):
            arguments.append(_scalar(one, dtype))
        else:
            arguments.append(ctypes.c_size_t(one) if isinstance(one, int) else one)
    arguments += [ctypes.pointer(ctypes.c_void_p(queue.int_ptr)), None]
    if temporary is not None:
        routine = f"{routine}WithTempBuffer"
        arguments.append(ctypes.c_void_p(temporary.int_ptr))
    loaded = ctypes.CDLL(library)
    assert hasattr(loaded, "clgemm_tuner_version") == (library != CLBLAST), "unset LD_LIBRARY_PATH"
    function = loaded[f"CLBlast{_LETTERS[dtype.name]}{routine}"]
    call = _checked(function, arguments, queue.finish if temporary is None else queue.flush)
    call.operands = given  # keep them alive for as long as the function
    return call


def cublas(routine: str, dtype: np.dtype[Any], *given: Any) -> Callable[[], None]:
    """Return a function that calls a cuBLAS routine and waits for it.

    In `given`, a tensor stands for its address, and a float for a scalar.
    """
    import torch

    arguments: list[Any] = [ctypes.c_void_p(torch.cuda.current_blas_handle())]
    for one in given:
        if isinstance(one, torch.Tensor):
            arguments.append(ctypes.c_void_p(one.data_ptr()))
        else:
            arguments.append(ctypes.pointer(_scalar(one, dtype)) if isinstance(one, float) else one)
    library = ctypes.CDLL(f"libcublas.so.{torch.version.cuda.split('.')[0]}")
    function = library[f"cublas{_LETTERS[dtype.name]}{routine}_v2"]
    call = _checked(function, arguments, torch.cuda.synchronize)
    call.operands = given
    return call


def openblas(
    routine: str, dtype: np.dtype[Any], *given: Any, library: str | None = None
) -> Callable[[], None]:
    """Return a function that calls a Fortran routine of SciPy's BLAS, or that of `library`.

    In `given`, a NumPy array stands for its address, a float for a scalar, and a string for a flag.
    """
    arguments: list[Any] = []
    for one in given:
        if isinstance(one, np.ndarray):
            arguments.append(ctypes.c_void_p(one.ctypes.data))
        elif isinstance(one, str):
            arguments.append(one.encode())
        else:
            number = _scalar(one, dtype) if isinstance(one, float) else ctypes.c_int(one)
            arguments.append(ctypes.pointer(number))
    name = _LETTERS[dtype.name].lower() + routine
    function = ctypes.CDLL(library)[f"{name}_"] if library else _scipys(name)
    call = functools.partial(function, *arguments)
    call.operands = given
    return call


def _scipys(routine: str) -> Any:
    from scipy.linalg import cython_blas

    capsule = cython_blas.__pyx_capi__[routine]
    name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)
    address_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    name = name_of(("PyCapsule_GetName", ctypes.pythonapi))(capsule)
    address = address_of(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name)
    return ctypes.CFUNCTYPE(None)(address)
