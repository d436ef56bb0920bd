"""The routines that memory limits, against their peers: whole calls on random normal data, taking
turns, results checked. Matrices are square, and vectors on their own have as many elements.

python benchmarks/bandwidth_speed.py --precision 32 64 --sizes 8192
"""

import argparse
import itertools
from typing import Any

import numpy as np
import psutil
from bandwidth_peers import ALPHA, OURS, ours, peers
from race import announce_device, median_seconds

from clgemm_tuner import blas


def operands_and_result(routine: str, data: Any) -> tuple[list[Any], Any, int]:
    """Also the elements that a call moves."""
    (a, b), size = (matrix.T for matrix in data), len(data[0])
    long_x, long_y = (matrix.reshape(-1) for matrix in data)
    x, y = data[1, :2]
    if routine == "axpy":
        return [long_x, long_y], ALPHA * long_x + long_y, 3 * a.size
    if routine == "dot":
        exact = np.einsum("i,i", long_x, long_y, dtype=float)
        return [long_x, long_y, np.zeros((), a.dtype)], exact, 2 * a.size
    if routine == "ger":
        return [x, y, a], a + ALPHA * np.outer(y, x).T, 2 * a.size + 2 * size
    if routine == "transpose":
        return [a, b], a.T, 2 * a.size
    return [a, x, y], (a if routine == "gemv N" else a.T) @ x, a.size + 2 * size


def check(name: str, routine: str, result: Any, expected: Any, size: int) -> None:
    terms = {"dot": size * size, "gemv N": size, "gemv T": size}.get(routine, 16)
    error = np.abs(result - expected).max()
    if not error <= 4 * terms * np.finfo(result.dtype).eps:
        raise SystemExit(f"{name}'s {routine} is wrong at {size}: an error of {error:.2g}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--precision", type=int, nargs="+", choices=(32, 64), default=[32, 64])
    parser.add_argument("--sizes", type=int, nargs="+", default=[8192])
    parser.add_argument("--routines", nargs="+", choices=OURS, default=list(OURS))
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    queue, is_cpu = announce_device()
    psutil.cpu_times_percent()

    for precision, size in itertools.product(arguments.precision, arguments.sizes):
        print(f"\nprecision {precision}, size {size}")
        data = np.random.default_rng(0).standard_normal((2, size, size), f"float{precision}")
        for routine in arguments.routines:
            operands, expected, moved = operands_and_result(routine, data)
            makers = {"ours": ours} | peers(routine, is_cpu)
            contenders = {name: make(queue, routine, operands) for name, make in makers.items()}
            for name, contender in contenders.items():
                contender.call()
                check(name, routine, contender.result(), expected, size)
            seconds = median_seconds(contenders, arguments.rounds, is_cpu)
            function, keywords = OURS[routine]
            arrays = [one for one in operands if one.ndim]
            match = blas.explain(function, *arrays, queue=queue, **keywords).match
            own = seconds.pop("ours")
            ratios = ", ".join(f"{time / own:.2f}x {name}" for name, time in seconds.items())
            rate = moved * data.itemsize / own / 1e9
            print(f"  {routine:<9} {rate:7,.1f} GB/s ({match}): {ratios}", flush=True)
    if is_cpu:  # a busy host makes a virtual machine's times meaningless
        print(f"stolen by the host: {psutil.cpu_times_percent().steal}% of the time")


if __name__ == "__main__":
    main()
