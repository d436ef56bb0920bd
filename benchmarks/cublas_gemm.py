"""Calls `cublasGemmEx`, which takes every combination of types, on PyTorch's tensors."""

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
_COMPUTE_TYPES |= {"int32": 72, "tf32": 77, "split": 68}  # split is compared with plain single
_OPERATIONS = {"N": 0, "T": 1}
_DEFAULT_ALGORITHM = -1


@functools.cache
def _libraries() -> tuple[Any, Any]:
    major = torch.version.cuda.partition(".")[0]
    return ctypes.CDLL(f"libcublas.so.{major}"), ctypes.CDLL("libcuda.so.1")


def cublas_call(
    element: Element, a: Any, b: Any, c: Any, transposes: str
) -> Callable[[], None] | None:
    """Return a function that computes C = op(A) op(B) and waits, or None if cuBLAS refuses.

    The matrices are square and column-major.
    """
    enqueue = cublas_enqueue(element, a, b, c, transposes, (len(c), len(c), len(c), 1))

    def call() -> None:
        enqueue()
        wait()

    return None if enqueue() else call


def wait() -> None:
    _libraries()[1].cuCtxSynchronize()


def cublas_enqueue(
    element: Element, a: Any, b: Any, c: Any, transposes: str, sizes: tuple[int, ...]
) -> Callable[[], int]:
    """Return a function that enqueues the GEMM and returns cuBLAS's status, without waiting.

    `sizes` are m, n, k and the batch.
    """
    torch.backends.cuda.matmul.allow_tf32 = False
    handle, (m, n, k, batch) = ctypes.c_void_p(torch.cuda.current_blas_handle()), sizes
    a_ld, b_ld = m if transposes[0] == "N" else k, k if transposes[1] == "N" else n

    def scalar(value: int) -> Any:
        return ctypes.create_string_buffer(np.array(value, element.computed).tobytes())

    def matrix(tensor: Any, type_name: str, ld: int, stride: int) -> tuple[Any, ...]:
        layout = (ctypes.c_void_p(tensor.data_ptr()), _DATA_TYPES[type_name], ld)
        return (*layout, ctypes.c_longlong(stride)) if batch > 1 else layout

    arguments = (
        *(handle, *(_OPERATIONS[letter] for letter in transposes), m, n, k),
        *(
            scalar(1),
            *matrix(a, element.a_type, a_ld, m * k),
            *matrix(b, element.a_type, b_ld, k * n),
        ),
        *(scalar(0), *matrix(c, element.c_type, m, m * n), *[batch] * (batch > 1)),
        *(_COMPUTE_TYPES[element.compute_type], _DEFAULT_ALGORITHM),
    )
    name = "cublasGemmStridedBatchedEx" if batch > 1 else "cublasGemmEx"
    return functools.partial(_libraries()[0][name], *arguments)
