"""Compares `blas.gemm` with other libraries.

Whole calls on the same random normal, row-major operands are timed side by side, and their results
are checked.

python benchmarks/gemm_speed.py --precision 32 --sizes 1024 1777 2048
"""

import argparse
from typing import Any

import c_libraries
import numpy as np
import psutil
from pyopencl.array import Array, to_device
from side_by_side import Contender, announce_device, median_seconds

from clgemm_tuner import Database, blas
from clgemm_tuner.model.element import ELEMENTS


def _op(matrix: Any, letter: str) -> Any:
    return matrix.T if letter == "T" else matrix


def ours(queue: Any, a: Any, b: Any, transposes: str) -> Contender:
    left, right, c = to_device(queue, a), to_device(queue, b), Array(queue, a.shape, a.dtype)
    trans_a, trans_b = transposes

    def call() -> None:
        blas.gemm(left, right, c, trans_a=trans_a, trans_b=trans_b)
        queue.finish()

    return Contender(call, c.get)


def openblas(queue: Any, a: Any, b: Any, transposes: str) -> Contender:
    left, right, c = _op(a, transposes[0]), _op(b, transposes[1]), np.empty_like(a)
    return Contender(lambda: np.matmul(left, right, out=c), lambda: c)


def cublas(queue: Any, a: Any, b: Any, transposes: str) -> Contender:
    import torch

    left, right = (
        _op(torch.from_numpy(matrix).cuda(), letter)
        for matrix, letter in zip((a, b), transposes, strict=True)
    )
    c = torch.empty(a.shape, dtype=left.dtype, device="cuda")

    def call() -> None:
        torch.mm(left, right, out=c)
        torch.cuda.synchronize()

    return Contender(call, lambda: c.cpu().numpy())


def clblast(queue: Any, a: Any, b: Any, transposes: str) -> Contender:
    (left, right, c), n = (to_device(queue, x) for x in (a, b, np.zeros_like(a))), len(a)
    layout = (c_libraries.ROW_MAJOR, *(c_libraries.TRANSPOSE[letter] for letter in transposes))
    arguments = (*layout, n, n, n, 1.0, left, n, right, n, 0.0, c, n)
    return Contender(c_libraries.clblast(queue, "gemm", a.dtype, *arguments), c.get)


PEERS = {"OpenBLAS": openblas, "cuBLAS": cublas, "CLBlast": clblast}


def check(name: str, result: Any, a: Any, b: Any, transposes: str) -> None:
    """Check a result by multiplying both sides by random vectors, so that every element counts."""
    left, right = (
        x.T if letter == "T" else x for x, letter in zip((a, b), transposes, strict=True)
    )
    probes = np.random.default_rng(1).standard_normal((len(a), 4))
    wanted = left @ (right @ probes)
    error = np.abs(result @ probes - wanted).max() / np.abs(wanted).max()
    if not error < 4 * np.sqrt(len(a)) * np.finfo(a.dtype).eps:
        raise SystemExit(f"{name} is wrong at {len(a)} {transposes}: relative error {error:.2g}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--precision", type=int, choices=(32, 64, 3232, 6464), default=32)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1024, 1777, 2048])
    parser.add_argument(
        "--peers", nargs="+", choices=PEERS, help="default: the native BLAS and CLBlast"
    )
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    queue, is_cpu = announce_device()
    names = arguments.peers or ["OpenBLAS" if is_cpu else "cuBLAS", "CLBlast"]
    element = ELEMENTS[arguments.precision]

    for size in arguments.sizes:
        shape, flops = (2, size, size * element.parts), 2 * size**3 * element.parts**2
        a, b = (
            np.random.default_rng(0).standard_normal(shape, element.part_dtype).view(element.dtype)
        )
        problem = {"precision": arguments.precision, "m": size, "n": size, "k": size}
        answer = Database().lookup(queue.device, "xgemm", **problem)
        print(f"\nprecision {arguments.precision}, size {size}: {answer.match}, {answer.candidate}")
        psutil.cpu_times_percent()
        ratios: dict[str, list[float]] = {name: [] for name in names}
        for transposes in ("NN", "NT", "TN", "TT"):
            makers = {"ours": ours} | {name: PEERS[name] for name in names}
            contenders = {name: make(queue, a, b, transposes) for name, make in makers.items()}
            seconds = median_seconds(contenders, arguments.rounds, is_cpu)
            for name, contender in contenders.items():
                check(name, contender.result(), a, b, transposes)
            for name in names:
                ratios[name].append(seconds[name] / seconds["ours"])
            rates = ", ".join(f"{name} {flops / x / 1e9:,.1f}" for name, x in seconds.items())
            print(f"  {transposes} GFLOPS: {rates}", flush=True)
        print("  worst:", ", ".join(f"{min(x):.2f}x {name}" for name, x in ratios.items()))
        if is_cpu:  # a busy host makes a virtual machine's times meaningless
            print(f"  CPU time stolen by the hypervisor: {psutil.cpu_times_percent().steal}%")


if __name__ == "__main__":
    main()
