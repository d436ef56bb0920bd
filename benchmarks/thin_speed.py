"""Measures how fast an NVIDIA GPU reads a large matrix that it multiplies by one or a few vectors.

Whole calls are timed by the device's clock, beside the driver's copy of the same matrix.
"""

import argparse
import functools
import itertools
import statistics
from collections.abc import Callable
from typing import Any

import numpy as np
import pyopencl as cl
from device_clock import OpenClClock
from pyopencl.array import to_device

from clgemm_tuner import blas
from clgemm_tuner.model.number_type import dtype_of
from clgemm_tuner.runtime.devices import choose_device, open_queue

_MAX_ERROR = {"half": 1e-3, "bfloat16": 8e-3, "int8": 0}
_CHECKED_ROWS = 64


def random_matrix(type_name: str, *shape: int) -> Any:
    normal = np.random.default_rng(0).standard_normal(shape, np.float32)
    if type_name == "int8":
        return np.clip(normal * 30, -128, 127).astype(np.int8)
    return normal.astype(dtype_of(type_name))


def gbps(clock: OpenClClock, call: Callable[[], object], moved: int) -> float:
    return moved / statistics.median(clock.seconds(call, 5) for _ in range(5)) / 1e9


def check(type_name: str, got: Any, wanted: Any) -> None:
    error = np.linalg.norm(got[:_CHECKED_ROWS].astype(float) - wanted) / np.linalg.norm(wanted)
    if not error <= _MAX_ERROR[type_name]:
        raise SystemExit(f"a result in {type_name} is wrong by {error:.2g}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=12288, help="of the square matrix")
    parser.add_argument("--vectors", type=int, nargs="+", default=[1, 8])
    arguments = parser.parse_args()
    queue, size = open_queue(choose_device().handle), arguments.size
    clock = OpenClClock(queue)
    for name in _MAX_ERROR:
        host = random_matrix(name, size, size)
        matrix, copy = to_device(queue, host), to_device(queue, host)
        call = functools.partial(cl.enqueue_copy, queue, copy.data, matrix.data)
        print(f"{name}: the copy moves {gbps(clock, call, 2 * host.nbytes):,.0f} GB/s")
        for count, is_transposed in itertools.product(arguments.vectors, (False, True)):
            large, rows = (matrix.T, host.T) if is_transposed else (matrix, host)
            few, rates = random_matrix(name, size, count), []
            wanted = rows[:_CHECKED_ROWS].astype(float) @ few.astype(float)
            for order, is_first in itertools.product("CF", (True, False)):
                vectors = to_device(queue, few.copy(order))
                operands = (large, vectors) if is_first else (vectors.T, large.T)
                result = blas.gemm(*operands)
                check(name, result.get() if is_first else result.get().T, wanted)
                rates.append(
                    gbps(clock, functools.partial(blas.gemm, *operands, result), host.nbytes)
                )
            said = f"  {count} by the {'transpose' if is_transposed else 'matrix'}"
            print(f"{said}: gemm reads {min(rates):,.0f} to {max(rates):,.0f} GB/s")
            if name == "half" and count == 1:
                x = to_device(queue, few[:, 0].copy())
                check(name, (y := blas.gemv(large, x)).get()[:, None], wanted)
                rate = gbps(clock, functools.partial(blas.gemv, large, x, y), host.nbytes)
                print(f"{said}: gemv reads {rate:,.0f} GB/s")


if __name__ == "__main__":
    main()
