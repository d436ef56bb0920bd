"""Compares `blas.gemm` with other libraries on each shape of a workload that has been tuned."""

import argparse
import functools
import json
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import c_libraries
import numpy as np
import pyopencl as cl
from device_clock import CudaClock, DeviceClock, OpenClClock
from side_by_side import Contender, announce_device, median_seconds
from workload_operands import GEMM, Operands, read_problems, sizes_of, transposes_of

from clgemm_tuner import blas
from clgemm_tuner.model.problem import Problem

_BURST_SECONDS, _MAX_CALLS = 2e-3, 10
_TEMPORARY_BYTES = 6 << 30  # for CLBlast's temporary copies
_WORST = 5
Times = dict[str, dict[str, float]]  # seconds, by clock and library


@dataclass(frozen=True)
class Library:
    """One library's GEMM for one shape, with its flat output `c`."""

    enqueue: Callable[[], object]
    wait: Callable[[], object]
    c: Any
    clock: DeviceClock | None = None

    def call(self) -> None:
        self.enqueue()
        self.wait()


class Libraries:
    """Sets up each library's GEMM on the shared operands."""

    def __init__(self, operands: Operands, is_cpu: bool) -> None:
        self._operands, self._is_cpu, queue = operands, is_cpu, operands.queue
        self._clocks = (None, None) if is_cpu else (OpenClClock(queue), CudaClock())
        if not is_cpu:
            self._temporary = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, _TEMPORARY_BYTES)

    def of(self, problem: Problem) -> dict[str, Library]:
        operands, queue = self._operands, self._operands.queue
        own_clock, cuda_clock = self._clocks
        a, b, c = operands.arrays(problem)
        letters, sizes = transposes_of(problem), sizes_of(problem)
        keywords = {"trans_a": letters[0], "trans_b": letters[1]}
        if (match := blas.explain("gemm", a, b, c, **keywords).match) != "exact":
            print(f"{GEMM.describe(problem)} has no exact entry; its match is {match}")
        ours = functools.partial(blas.gemm, a, b, c, **keywords)
        found = {"ours": Library(ours, queue.finish, operands.flat[2], own_clock)}
        if self._is_cpu:
            left, right, result = (one[0] for one in operands.native_matrices(problem))
            matmul = functools.partial(np.matmul, right.T, left.T, out=result.T)
            return found | {"OpenBLAS": Library(matmul, lambda: None, operands.native[2])}

        import cublas_gemm

        cublas = cublas_gemm.cublas_enqueue(operands.element, *operands.native, letters, sizes)
        found["cuBLAS"] = Library(cublas, cublas_gemm.wait, operands.native[2], cuda_clock)
        if operands.element.precision == 32 and sizes[3] == 1:
            layout = (c_libraries.COLUMN_MAJOR, *(c_libraries.TRANSPOSE[x] for x in letters))
            given = (*layout, *sizes[:3], 1.0, a, len(a), b, len(b), 0.0, c, len(c))
            clblast = c_libraries.clblast(queue, "gemm", a.dtype, *given, temporary=self._temporary)
            found["CLBlast"] = Library(clblast, queue.finish, operands.flat[2], own_clock)
        return found


def on_a_gpu(libraries: dict[str, Library], rounds: int) -> Times:
    samples: dict[str, dict[str, list[float]]] = {"device": {}, "host": {}}
    for _ in range(rounds):
        for name, library in libraries.items():
            assert library.clock
            host = samples["host"].setdefault(name, [])
            turn_ends = time.perf_counter() + _BURST_SECONDS
            while (started := time.perf_counter()) < turn_ends:
                library.call()
                host.append(time.perf_counter() - started)
            calls = min(max(int(_BURST_SECONDS / min(host)), 1), _MAX_CALLS)
            seconds = library.clock.seconds(library.enqueue, calls)
            samples["device"].setdefault(name, []).append(seconds)
    return {
        clock: {name: statistics.median(seconds) for name, seconds in by_name.items()}
        for clock, by_name in samples.items()
    }


def on_a_cpu(libraries: dict[str, Library], rounds: int) -> Times:
    contenders = {name: Contender(one.call, lambda: None) for name, one in libraries.items()}
    return {"host": median_seconds(contenders, rounds, is_cpu=True)}


def summarise(times: dict[str, Times]) -> None:
    clocks = next(iter(times.values()))
    for clock, by_name in clocks.items():
        for peer in list(by_name)[1:]:
            pairs = {
                shape: (x[clock]["ours"], x[clock][peer])
                for shape, x in times.items()
                if peer in x[clock]
            }
            ratios = {shape: theirs / ours for shape, (ours, theirs) in pairs.items()}
            ours, theirs = (sum(column) for column in zip(*pairs.values(), strict=True))
            mean = statistics.geometric_mean(ratios.values())
            print(f"\nAgainst {peer} by the {clock}'s clock, over {len(pairs)} shapes:")
            print(f"{mean:.3f} as a geometric mean, and {theirs / ours:.3f} by the summed times")
            for shape in sorted(ratios, key=ratios.__getitem__)[:_WORST]:
                ours, theirs = (seconds * 1e6 for seconds in pairs[shape])
                print(f"  {ratios[shape]:.2f}  {shape}: {ours:,.1f} against {theirs:,.1f} µs")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--json", type=Path, help="write every shape's seconds here")
    arguments = parser.parse_args()
    problems, (queue, is_cpu) = read_problems(arguments.workload), announce_device()
    operands, times = Operands(queue, is_cpu, problems), {}
    all_libraries = Libraries(operands, is_cpu)
    for problem in problems:
        libraries, check = all_libraries.of(problem), operands.checker(problem)
        for library in libraries.values():
            check(library.c, library.call)
        times[GEMM.describe(problem)] = (on_a_cpu if is_cpu else on_a_gpu)(
            libraries, arguments.rounds
        )
    if arguments.json:
        arguments.json.write_text(json.dumps(times, indent=1))
    summarise(times)


if __name__ == "__main__":
    main()
