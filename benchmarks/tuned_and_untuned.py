"""Compares `blas.gemm` and CLBlast, each tuned and untuned, with the device's native BLAS.

    python benchmarks/tuned_and_untuned.py --size 4096 --trials 100

"Tuned" means the database's entries for `blas`, and the winner of a guided search for CLBlast.
"Untuned" means no entry and no calibration for `blas`, and the stock library for CLBlast.
"""

import argparse
import os
import tempfile
from typing import Any

import numpy as np
from gemm_speed import PEERS, check, clblast, ours
from own_process import in_own_process
from side_by_side import Contender, announce_device, median_seconds

from clgemm_tuner import Database, tune
from clgemm_tuner.model.element import ELEMENTS
from clgemm_tuner.tuning.clblast.binding import override

Overrides = dict[str, dict[str, int]]


def ours_untuned(queue: Any, a: Any, b: Any, empty_folder: str) -> Contender:
    os.environ.update(CLGEMM_TUNER_SHIPPED="0", CLGEMM_TUNER_DATABASE=empty_folder)
    assert match_of(queue, a) == "default"
    return ours(queue, a, b, "NN")


def clblast_tuned(queue: Any, a: Any, b: Any, overrides: Overrides) -> Contender:
    for kernel, parameters in overrides.items():
        override(queue.device, kernel, 8 * a.itemsize, parameters)
    return clblast(queue, a, b, "NN")


def match_of(queue: Any, a: Any) -> str:
    sizes = dict.fromkeys("mnk", len(a))
    return Database().lookup(queue.device, "xgemm", precision=8 * a.itemsize, **sizes).match


def search_clblast(given: argparse.Namespace, precision: int) -> Overrides:
    flags = {name: vars(given)[name] for name in ("trials", "timeout", "jobs")}
    flags |= dict.fromkeys("mnk", given.size) | {"precision": precision}
    with tempfile.TemporaryDirectory() as folder:
        return tune("xgemm", library="clblast", database=folder, output=folder, **flags).overrides


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=4096, help="m, n and k")
    parser.add_argument("--precisions", type=int, nargs="+", choices=(32, 64), default=[32, 64])
    parser.add_argument("--trials", type=int, default=100, help="trials in CLBlast's search")
    parser.add_argument("--timeout", type=float, default=20, help="seconds allowed for a candidate")
    parser.add_argument("--jobs", type=int, default=max(2, len(os.sched_getaffinity(0)) - 1))
    parser.add_argument("--rounds", type=int, default=7)
    given = parser.parse_args()
    queue, is_cpu = announce_device()
    native = "OpenBLAS" if is_cpu else "cuBLAS"

    for precision in given.precisions:
        shape = (2, given.size, given.size)
        a, b = np.random.default_rng(0).standard_normal(shape, ELEMENTS[precision].dtype)
        overrides = search_clblast(given, precision)
        print(f"\nprecision {precision}, size {given.size}; our match is {match_of(queue, a)}")
        print(f"CLBlast's override: {overrides}")
        with tempfile.TemporaryDirectory() as empty_folder:
            contenders = {
                native: in_own_process(PEERS[native], a, b, "NN"),
                "ours, tuned": in_own_process(ours, a, b, "NN"),
                "ours, untuned": in_own_process(ours_untuned, a, b, empty_folder),
                "CLBlast, tuned": in_own_process(clblast_tuned, a, b, overrides),
                "CLBlast, untuned": in_own_process(clblast, a, b, "NN"),
            }
            seconds = median_seconds(contenders, given.rounds, is_cpu)
        for name, contender in contenders.items():
            check(name, contender.result(), a, b, "NN")
            gflops, ratio = 2 * given.size**3 / seconds[name] / 1e9, seconds[native] / seconds[name]
            print(f"  {name:17}{gflops:10,.1f} GFLOPS  {ratio:.2f}x {native}", flush=True)


if __name__ == "__main__":
    main()
