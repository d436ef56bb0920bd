"""`blas.gemm` against its peers: whole calls on random normal data, taking turns, results checked.

python benchmarks/gemm_speed.py --precision 32 --sizes 1024 1777 2048
"""

import argparse
import statistics
import time
from collections.abc import Mapping
from typing import Any

import numpy as np
import peers
import psutil
import pyopencl as cl

from clgemm_tuner import Database
from clgemm_tuner.runtime.devices import choose_device

PEERS = {"OpenBLAS": peers.openblas, "cuBLAS": peers.cublas, "CLBlast": peers.clblast}
TURN_SECONDS = 0.15
SETTLE_SECONDS = 0.15  # OpenBLAS's threads spin for a while after a call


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


def median_seconds(
    contenders: Mapping[str, peers.Contender], rounds: int, settle: float
) -> dict[str, float]:
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, contender in contenders.items():
            if sum(samples[name]) > 5 and len(samples[name]) >= 3:
                continue  # a slow peer has been seen enough
            time.sleep(settle)
            if not samples[name] or samples[name][-1] < 1:
                contender.call()  # wakes its threads and clocks
            turn_ends = time.perf_counter() + TURN_SECONDS
            while (started := time.perf_counter()) < turn_ends:
                contender.call()
                samples[name].append(time.perf_counter() - started)
    return {name: statistics.median(seconds) for name, seconds in samples.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--precision", type=int, choices=(32, 64), default=32)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1024, 1777, 2048])
    parser.add_argument("--peers", nargs="+", choices=PEERS, help="default: the device's own")
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    attached = choose_device()
    queue, is_cpu = cl.CommandQueue(cl.Context([attached.handle])), attached.device.is_cpu
    names = arguments.peers or ["OpenBLAS" if is_cpu else "cuBLAS", "CLBlast"]
    print(
        f"{attached.device.name}, driver {attached.device.driver}, precision {arguments.precision}"
    )
    print(peers.openblas_version() if is_cpu else peers.cublas_version())

    for size in arguments.sizes:
        shape, dtype = (2, size, size), np.dtype(f"float{arguments.precision}")
        a, b = np.random.default_rng(0).standard_normal(shape, dtype)
        problem = {"precision": arguments.precision, "m": size, "n": size, "k": size}
        answer = Database().lookup(attached.handle, "xgemm", **problem)
        print(f"\n{size}: {answer.match}, {answer.candidate}")
        psutil.cpu_times_percent()
        ratios: dict[str, list[float]] = {name: [] for name in names}
        for transposes in ("NN", "NT", "TN", "TT"):
            makers = {"ours": peers.ours} | {name: PEERS[name] for name in names}
            contenders = {name: make(queue, a, b, transposes) for name, make in makers.items()}
            seconds = median_seconds(contenders, arguments.rounds, SETTLE_SECONDS * is_cpu)
            for name, contender in contenders.items():
                check(name, contender.result(), a, b, transposes)
            for name in names:
                ratios[name].append(seconds[name] / seconds["ours"])
            rates = ", ".join(f"{name} {2 * size**3 / x / 1e9:,.1f}" for name, x in seconds.items())
            print(f"  {transposes} GFLOPS: {rates}", flush=True)
        print("  worst:", ", ".join(f"{min(x):.2f}x {name}" for name, x in ratios.items()))
        if is_cpu:  # a busy host makes a virtual machine's times meaningless
            print(f"  stolen by the host: {psutil.cpu_times_percent().steal}% of the time")


if __name__ == "__main__":
    main()
