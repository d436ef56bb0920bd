"""Compares the stock CLBlast with the overrides that a guided and a random search find.

    python benchmarks/clblast_tuning.py --size 1024 --trials 100 --seeds 3

Each set of overrides is timed in its own process, because an override cannot be undone. The process
applies the overrides that the tuning command prints, and nothing else.
"""

import argparse
import os
import statistics
import tempfile
import time

import numpy as np
import pyopencl as cl
import pyopencl.array
from c_libraries import COLUMN_MAJOR, TRANSPOSE, clblast
from own_process import in_own_process
from side_by_side import Contender, median_seconds

from clgemm_tuner import TunerError, catalog, tune
from clgemm_tuner.model.element import ELEMENTS
from clgemm_tuner.runtime.devices import choose_device
from clgemm_tuner.tuning.clblast.binding import override

STRATEGIES = ("random", "guided")
ROUNDS, TURN_SECONDS = 9, 0.1
ALPHA = BETA = 2.0  # as in the search


def operands(size, precision):
    """Return A, B and C. They are column-major, so NumPy sees their transposes."""
    element, random = ELEMENTS[precision], np.random.default_rng(0)
    parts = random.uniform(-1, 1, (3, size, size * element.parts)).astype(element.part_dtype)
    return parts.view(element.dtype)


def overridden(queue, size, precision, overrides):
    for kernel, parameters in overrides.items():
        override(queue.device, kernel, precision, parameters)
    host = operands(size, precision)
    a, b, c, first_c = (cl.array.to_device(queue, host[index]) for index in (0, 1, 2, 2))
    shape = (COLUMN_MAJOR, TRANSPOSE["N"], TRANSPOSE["N"], size, size, size)
    call = clblast(queue, "gemm", host.dtype, *shape, ALPHA, a, size, b, size, BETA, c, size)
    return Contender(call, c.get, lambda: cl.enqueue_copy(queue, c.data, first_c.data).wait())


def time_side_by_side(overrides, size, precision):
    """Return the GFLOPS of each set of overrides. Equal sets are timed once, so that they tie."""
    distinct = {repr(one): one for one in overrides.values()}
    contenders = {x: in_own_process(overridden, size, precision, distinct[x]) for x in distinct}
    seconds = median_seconds(contenders, ROUNDS, is_cpu=False, turn=TURN_SECONDS)
    a, b, c = operands(size, precision)
    expected = ALPHA * (b @ a) + BETA * c
    for key, contender in contenders.items():
        error = np.abs(contender.result() - expected).max() / np.abs(expected).max()
        if not error < 8 * np.sqrt(size) * np.finfo(a.dtype).eps:
            raise SystemExit(f"CLBlast is wrong by {error:.1e} with the overrides {key}")
    gigaflop = 2 * size**3 * ELEMENTS[precision].parts ** 2 / 1e9
    return {name: gigaflop / seconds[repr(one)] for name, one in overrides.items()}


def search(given, strategy, seed):
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        result = tune(
            "xgemm",
            library="clblast",
            **dict.fromkeys("mnk", given.size),
            **{name: vars(given)[name] for name in ("precision", "trials", "jobs", "timeout")},
            strategy=strategy,
            seed=seed,
            database=folder,
            output=folder,
        )
    counts = ", ".join(f"{n} {x}" for x, n in result.trials["status"].value_counts().items())
    winner = " ".join(f"{name}={value}" for name, value in result.best.parameters.items())
    print(f"seed {seed}, {strategy}: {counts} in {time.monotonic() - began:.0f} s")
    print(f"  {result.best.gflops:,.1f} GFLOPS, {result.best.origin}: {winner}", flush=True)
    return result.overrides


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--size", type=int, default=1024, help="m, n and k")
    parser.add_argument("--precision", type=int, default=32, choices=(32, 64, 3232, 6464))
    parser.add_argument("--trials", type=int, default=100, help="trials in each search")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--jobs", type=int, default=max(2, len(os.sched_getaffinity(0)) - 1))
    parser.add_argument("--timeout", type=float, default=60, help="seconds allowed for a candidate")
    parser.add_argument(
        "--seconds", type=float, default=np.inf, help="do not start a seed that would end later"
    )
    parser.add_argument(
        "--no-starts", action="store_true", help="give neither search the starting configurations"
    )
    given, began = parser.parse_args(), time.monotonic()
    if given.no_starts:
        for family in catalog.in_libraries("xgemm")["clblast"].variants.values():
            family.starting_configs = lambda *_: ()
    attached = choose_device()
    print(f"{attached.device.name}, driver {attached.device.driver}")
    print(f"{given.size}^3, precision {given.precision}, {given.trials} trials, {given.jobs} jobs")

    contenders, seeds = {"stock": {}}, []
    for seed in range(given.seeds):
        if seed and (time.monotonic() - began) / seed * (seed + 1) > given.seconds:
            break
        contenders |= {(x, seed): search(given, x, seed) for x in STRATEGIES}
        seeds.append(seed)
    gflops = time_side_by_side(contenders, given.size, given.precision)

    rows = {str(seed): [gflops[strategy, seed] for strategy in STRATEGIES] for seed in seeds}
    rows["mean"] = [statistics.geometric_mean(one) for one in zip(*rows.values(), strict=True)]
    print("\nGFLOPS of whole calls, side by side; the mean is geometric")
    print("seed      stock     random     guided  guided/stock  guided/random")
    for label, (random, guided) in rows.items():
        speeds = "".join(f"{one:11,.1f}" for one in (gflops["stock"], random, guided))
        print(f"{label:4}{speeds}{guided / gflops['stock']:14.2f}{guided / random:15.2f}")


if __name__ == "__main__":
    try:
        main()
    except TunerError as error:
        raise SystemExit(f"error: {error}") from None
