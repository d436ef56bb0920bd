"""`cublasGemmEx`, which has every combination of types. PyTorch lends library and memory."""

import ctypes
import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from clgemm_tuner.model.element import Element

# From cudaDataType, cublasComputeType_t, cublasOperation_t and cublasGemmAlgo_t.
_DATA_TYPES = {"float": 0, "double": 1, "half": 2, "int8": 3, "int32": 10, "bfloat16": 14}
_DATA_TYPES |= {"complex_float": 4, "complex_double": 5}
_COMPUTE_TYPES = {"float": 68, "complex_float": 68, "double": 70, "complex_double": 70}
_COMPUTE_TYPES |= {"int32": 72, "tf32": 77, "split": 68}  # split is set against plain single
_OPERATIONS = {"N": 0, "T": 1}
_DEFAULT_ALGORITHM = -1


@functools.cache
def _libraries() -> tuple[Any, Any]:
    major = torch.version.cuda.partition(".")[0]
    return ctypes.CDLL(f"libcublas.so.{major}"), ctypes.CDLL("libcuda.so.1")


def cublas_call(
    element: Element, a: Any, b: Any, c: Any, transposes: str
) -> Callable[[], None] | None:
    """C = op(A) op(B) and a wait, or None if cuBLAS refuses. All are square, by columns."""
    torch.backends.cuda.matmul.allow_tf32 = False
    handle, size = ctypes.c_void_p(torch.cuda.current_blas_handle()), len(c)
    cublas, driver = _libraries()

    def factor(value: int) -> Any:
        return ctypes.create_string_buffer(np.array(value, element.computed).tobytes())

    def matrix(tensor: Any, type_name: str) -> tuple[Any, int, int]:
        return ctypes.c_void_p(tensor.data_ptr()), _DATA_TYPES[type_name], size

    arguments = (
        *(handle, *(_OPERATIONS[letter] for letter in transposes), size, size, size),
        *(factor(1), *matrix(a, element.a_type), *matrix(b, element.a_type)),
        *(factor(0), *matrix(c, element.c_type)),
        *(_COMPUTE_TYPES[element.compute_type], _DEFAULT_ALGORITHM),
    )

    def call() -> None:
        cublas.cublasGemmEx(*arguments)
        driver.cuCtxSynchronize()

    return None if cublas.cublasGemmEx(*arguments) else call
