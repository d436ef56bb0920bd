"""`blas.gemm` against its peers: whole calls on random normal data, taking turns, results checked.

python benchmarks/gemm_speed.py --precision 32 --sizes 1024 1777 2048
"""

import argparse
from typing import Any

import gemm_peers as peers
import numpy as np
import psutil
from race import announce_device, median_seconds

from clgemm_tuner import Database
from clgemm_tuner.model.element import ELEMENTS

PEERS = {"OpenBLAS": peers.openblas, "cuBLAS": peers.cublas, "CLBlast": peers.clblast}


def check(name: str, result: Any, a: Any, b: Any, transposes: str) -> None:
    """Multiplies both sides by random vectors, so every element counts."""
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
    parser.add_argument("--peers", nargs="+", choices=PEERS, help="default: the device's own")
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
            makers = {"ours": peers.ours} | {name: PEERS[name] for name in names}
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
            print(f"  stolen by the host: {psutil.cpu_times_percent().steal}% of the time")


if __name__ == "__main__":
    main()
