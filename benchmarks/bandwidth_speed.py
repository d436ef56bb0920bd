"""The routines that memory limits, against their peers: whole calls on random normal data, taking
turns, results checked. The vectors of axpy and dot have as many elements as the matrix.

python benchmarks/bandwidth_speed.py --precision 32 64 --shapes 8192 64x1048576
"""

import argparse
import itertools
from typing import Any

import numpy as np
import psutil
from bandwidth_peers import ALPHA, OURS, ours, peers
from race import announce_device, median_seconds

from clgemm_tuner import blas


def shape_of(text: str) -> tuple[int, int]:
    rows, _, columns = text.partition("x")
    return int(rows), int(columns or rows)


def operands_and_result(routine: str, data: Any, m: int, n: int) -> tuple[list[Any], Any, int]:
    """Also the elements that a call moves."""
    (first, second), a = data, data[0].reshape(n, m).T
    down, across = second[:m], second[-n:]
    if routine == "axpy":
        return [first, second], ALPHA * first + second, 3 * m * n
    if routine == "dot":
        exact = np.einsum("i,i", first, second, dtype=float)
        return [first, second, np.zeros((), a.dtype)], exact, 2 * m * n
    if routine == "ger":
        return [down, across, a], a + ALPHA * np.outer(across, down).T, 2 * m * n + m + n
    if routine == "transpose":
        return [a, second.reshape(m, n).T], a.T, 2 * m * n
    if routine == "gemv N":
        return [a, across, down], a @ across, m * n + m + n
    return [a, down, across], down @ a, m * n + m + n


def check(name: str, routine: str, result: Any, expected: Any, m: int, n: int) -> None:
    terms = {"dot": m * n, "gemv N": n, "gemv T": m}.get(routine, 1)
    error = np.abs(result - expected).max()
    if not error <= (4 * terms + 64) * np.finfo(result.dtype).eps:
        raise SystemExit(f"{name}'s {routine} is wrong at {m}x{n}: an error of {error:.2g}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--precision", type=int, nargs="+", choices=(32, 64), default=[32, 64])
    parser.add_argument("--shapes", type=shape_of, nargs="+", default=[(8192, 8192)])
    parser.add_argument("--routines", nargs="+", choices=OURS, default=list(OURS))
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    queue, is_cpu = announce_device()
    psutil.cpu_times_percent()

    for precision, (m, n) in itertools.product(arguments.precision, arguments.shapes):
        print(f"\nprecision {precision}, {m}x{n}")
        data = np.random.default_rng(0).standard_normal((2, m * n), f"float{precision}")
        for routine in arguments.routines:
            operands, expected, moved = operands_and_result(routine, data, m, n)
            makers = {"ours": ours} | peers(routine, is_cpu)
            contenders = {name: make(queue, routine, operands) for name, make in makers.items()}
            for name, contender in contenders.items():
                contender.call()
                check(name, routine, contender.result(), expected, m, n)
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
