"""Calls `cublasGemmEx`, or for fp8 `cublasLtMatmul`, on PyTorch's tensors."""

import ctypes
import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from clgemm_tuner.model.element import Element
from clgemm_tuner.model.number_type import FLOAT8

# From cudaDataType, cublasComputeType_t, cublasOperation_t and cublasGemmAlgo_t.
_DATA_TYPES = {"float": 0, "double": 1, "half": 2, "int8": 3, "int32": 10, "bfloat16": 14}
_DATA_TYPES |= {"complex_float": 4, "complex_double": 5, "e4m3": 28, "e5m2": 29}
_COMPUTE_TYPES = {"float": 68, "complex_float": 68, "double": 70, "complex_double": 70}
_COMPUTE_TYPES |= {"int32": 72, "tf32": 77}
_OPERATIONS = {"N": 0, "T": 1}
_DEFAULT_ALGORITHM = -1
# From cublasLtMatmulDescAttributes_t and cublasLtMatmulPreferenceAttributes_t.
_TRANSPOSES, _SCALE_POINTERS, _MOST_WORKSPACE = (3, 4), (17, 18), 1
_WORKSPACE_BYTES = 32 << 20  # as NVIDIA recommends for Hopper


@functools.cache
def _libraries() -> tuple[Any, ...]:
    major = torch.version.cuda.partition(".")[0]
    names = f"libcublas.so.{major}", "libcuda.so.1", f"libcublasLt.so.{major}"
    return tuple(map(ctypes.CDLL, names))


def cublas_call(
    element: Element, a: Any, b: Any, c: Any, transposes: str
) -> Callable[[], None] | None:
    """Return a function that computes C = op(A) op(B) and waits, or None if cuBLAS refuses.

    The matrices are square and column-major.
    """
    if element.a_type in FLOAT8:
        enqueue = _scaled_enqueue(element, a, b, c, transposes)
    else:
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

    is_split = element.compute_type == "split"  # which is compared with the plain type
    arguments = (
        *(handle, *(_OPERATIONS[letter] for letter in transposes), m, n, k),
        *(
            scalar(1),
            *matrix(a, element.a_type, a_ld, m * k),
            *matrix(b, element.a_type, b_ld, k * n),
        ),
        *(scalar(0), *matrix(c, element.c_type, m, m * n), *[batch] * (batch > 1)),
        *(_COMPUTE_TYPES[element.a_type if is_split else element.compute_type], _DEFAULT_ALGORITHM),
    )
    name = "cublasGemmStridedBatchedEx" if batch > 1 else "cublasGemmEx"
    return functools.partial(_libraries()[0][name], *arguments)


def _scaled_enqueue(element: Element, a: Any, b: Any, c: Any, transposes: str) -> Callable[[], int]:
    """Do the same for square fp8 matrices, each with a scale of 1 on the device.

    It runs the first kernel that cuBLASLt suggests, which by default promotes its sums.
    """
    library, pointer = _libraries()[2], ctypes.c_void_p

    def require_success(status: int) -> None:
        if status:
            raise SystemExit(f"cuBLASLt failed with status {status}")

    def made(kind: str, *arguments: Any) -> Any:
        new = pointer()
        require_success(library[f"cublasLt{kind}Create"](ctypes.byref(new), *arguments))
        return new

    def assign(kind: str, target: Any, attribute: int, value: Any) -> None:
        place = ctypes.byref(value), ctypes.c_size_t(ctypes.sizeof(value))
        require_success(library[f"cublasLt{kind}SetAttribute"](target, attribute, *place))

    scale, size = torch.ones(1, device="cuda"), ctypes.c_int64(len(c))
    workspace = torch.empty(_WORKSPACE_BYTES, dtype=torch.uint8, device="cuda")
    handle, preference, room = made(""), made("MatmulPreference"), ctypes.c_size_t(len(workspace))
    product = made("MatmulDesc", _COMPUTE_TYPES["float"], _DATA_TYPES["float"])
    for letter, of_transpose, of_scale in zip(
        transposes, _TRANSPOSES, _SCALE_POINTERS, strict=True
    ):
        assign("MatmulDesc", product, of_transpose, ctypes.c_int32(_OPERATIONS[letter]))
        assign("MatmulDesc", product, of_scale, pointer(scale.data_ptr()))
    assign("MatmulPreference", preference, _MOST_WORKSPACE, room)
    types = (*element.inputs, element.c_type, element.c_type)
    layouts = [made("MatrixLayout", _DATA_TYPES[name], size, size, size) for name in types]
    suggestion, count = (ctypes.c_uint64 * 12)(), ctypes.c_int()  # it starts with the algorithm
    status = library.cublasLtMatmulAlgoGetHeuristic(
        handle, product, *layouts, preference, 1, suggestion, ctypes.byref(count)
    )
    if status or not count.value:
        return lambda: status or 1
    left, right, old, new = (
        (pointer(x.data_ptr()), layout) for x, layout in zip((a, b, c, c), layouts, strict=True)
    )
    one, zero = (ctypes.byref(ctypes.c_float(x)) for x in (1, 0))
    arguments = (handle, product, one, *left, *right, zero, *old, *new, suggestion)
    arguments += (pointer(workspace.data_ptr()), room, None)
    enqueue = functools.partial(library.cublasLtMatmul, *arguments)
    vars(enqueue)["tensors"] = scale, workspace  # they must live as long as it does
    return enqueue
