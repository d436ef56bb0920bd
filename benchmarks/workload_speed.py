"""Compares `blas.gemm` with other libraries on each shape of a workload."""

import argparse
import functools
import itertools
import json
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import c_libraries
import numpy as np
import pyopencl as cl
from device_clock import CudaClock, DeviceClock, OpenClClock
from side_by_side import Contender, announce_device, median_seconds
from workload_operands import GEMM, Operands, by_type, read_problems, sizes_of, transposes_of

from clgemm_tuner import blas
from clgemm_tuner.model.problem import Problem

_BURST_SECONDS, _MAX_CALLS = 2e-3, 10
_TEMPORARY_BYTES = 6 << 30  # for CLBlast's temporary copies
_WORST = 5
Times = dict[str, dict[str, float]]  # seconds, by clock and library


class Library:
    """One library's GEMM for one shape, with its flat output `c`. It makes its `calls` in turn."""

    def __init__(
        self,
        calls: Sequence[Callable[[], object]],
        wait: Callable[[], object],
        c: Any,
        clock: DeviceClock | None = None,
    ) -> None:
        self._turns, self._wait, self.c, self.clock = itertools.cycle(calls), wait, c, clock
        self.count = len(calls)

    def enqueue(self) -> None:
        next(self._turns)()

    def call(self) -> None:
        self.enqueue()
        self._wait()


class Libraries:
    """Sets up each library's GEMM on the shared operands."""

    def __init__(self, operands: Operands, with_clblast: bool) -> None:
        self._operands, queue = operands, operands.queue
        self.is_cpu, self._temporary = bool(queue.device.type & cl.device_type.CPU), None
        self._clocks = (None, None) if self.is_cpu else (OpenClClock(queue), CudaClock())
        if with_clblast and not self.is_cpu and operands.element.precision == 32:
            self._temporary = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, _TEMPORARY_BYTES)

    def of(self, problem: Problem) -> dict[str, Library]:
        operands, queue = self._operands, self._operands.queue
        (own_clock, cuda_clock), starts = self._clocks, operands.starts_of_a(problem)
        letters, sizes = transposes_of(problem), sizes_of(problem)
        gemm = functools.partial(blas.gemm, trans_a=letters[0], trans_b=letters[1])
        arrays = [operands.arrays(problem, start) for start in starts]
        a, b, c = arrays[0]
        ours = [functools.partial(gemm, one[0], b, c) for one in arrays]
        found = {"ours": Library(ours, queue.finish, operands.buffers[2], own_clock)}
        native_a, native_b, native_c = operands.native
        if self.is_cpu:
            matmuls = [_matmul(*operands.native_matrices(problem, start)) for start in starts]
            return found | {"OpenBLAS": Library(matmuls, lambda: None, native_c)}

        from cublas_gemm import cublas_enqueue, wait

        others = native_b, native_c, letters, sizes
        cublas = [cublas_enqueue(operands.element, native_a[x:], *others) for x in starts]
        found["cuBLAS"] = Library(cublas, wait, native_c, cuda_clock)
        if self._temporary and sizes[3] == 1:
            layout = (c_libraries.COLUMN_MAJOR, *(c_libraries.TRANSPOSE[x] for x in letters))
            given = (*layout, *sizes[:3], 1.0, a, len(a), b, len(b), 0.0, c, len(c))
            clblast = c_libraries.clblast(queue, "gemm", a.dtype, *given, temporary=self._temporary)
            found["CLBlast"] = Library([clblast], queue.finish, operands.buffers[2], own_clock)
        return found


def _matmul(a: Any, b: Any, c: Any) -> Callable[[], object]:
    """Return NumPy's product, with the C-ordered result for which it calls OpenBLAS."""
    left, right, result = (one.swapaxes(1, 2) for one in (b, a, c))
    return functools.partial(np.matmul, left, right, out=result)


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


def measure(
    queue: Any,
    problems: Sequence[Problem],
    rounds: int,
    rotated: Sequence[Problem] = (),
    with_clblast: bool = False,
) -> dict[str, Times]:
    """Return the times of each shape, by its description."""
    times = {}
    for alike in by_type(problems):
        operands = Operands(queue, alike, rotated)
        all_libraries = Libraries(operands, with_clblast)
        for problem in alike:
            libraries, check = all_libraries.of(problem), operands.checker(problem)
            for library in libraries.values():
                check(library.c, library.call)
                for _ in range(library.count):
                    library.call()
            timed = on_a_cpu if all_libraries.is_cpu else on_a_gpu
            times[GEMM.describe(problem)] = timed(libraries, rounds)
    return times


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
    problems, (queue, _) = read_problems(arguments.workload), announce_device()
    times = measure(queue, problems, arguments.rounds, with_clblast=True)
    if arguments.json:
        arguments.json.write_text(json.dumps(times, indent=1))
    summarise(times)


if __name__ == "__main__":
    main()
