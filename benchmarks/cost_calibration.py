"""Calibrates the cost model from the times of every likely default on a draw of shapes.

This is how the shipped calibrations are made. It has many more times than a bring-up can take.
"""

import argparse
import json
import multiprocessing
import os
import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from candidate_timer import CandidateTimer, bind
from drawn_shapes import add_draw_flags, drawn_by_kind
from workload_operands import GEMM, Operands, by_type

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.runtime.devices import choose_device, open_queue
from clgemm_tuner.runtime.features import probed
from clgemm_tuner.runtime.pocl_threads import pin_threads
from clgemm_tuner.store.database import DatabaseFolder
from clgemm_tuner.store.fallback import EntryLookup
from clgemm_tuner.store.sources import Sources
from clgemm_tuner.tuning.calibration import calibrations

_TIMING = "whole calls on random data"
Times = dict[Problem, dict[Candidate, float]]  # in milliseconds
Work = Mapping[Problem, Sequence[Candidate]]


def lookup_for(device: Device, problem: Problem) -> EntryLookup:
    return EntryLookup(GEMM, device, problem, GEMM.dense_values(problem))


def measure(
    device: Device, work: Work, rotated: Sequence[Problem], rounds: int, jobs: int
) -> Times:
    """Return the times. Each process builds a share of the kernels, and they time one at a time."""
    candidates = list(dict.fromkeys(one for own in work.values() for one in own))
    shares = [set(candidates[index::jobs]) for index in range(jobs)]
    times, context = (
        defaultdict[Problem, dict[Candidate, float]](dict),
        multiprocessing.get_context("spawn"),
    )
    with context.Manager() as manager, ProcessPoolExecutor(jobs, context) as pool:
        common = device, rotated, rounds, manager.Barrier(jobs), manager.Lock()
        own_work = (
            {x: [y for y in own if y in share] for x, own in work.items()} for share in shares
        )
        for future in [pool.submit(_measure_share, one, *common) for one in own_work]:
            for problem, own in future.result().items():
                times[problem] |= own
    return times


def _measure_share(
    work: Work, device: Device, rotated: Sequence[Problem], rounds: int, built: Any, lock: Any
) -> Times:
    queue, times = open_queue(choose_device().handle), {}
    pin_threads(queue.device)
    try:
        plans = {x: {y: bind(queue, device, x, y) for y in own} for x, own in work.items() if own}
    finally:
        built.wait()
    with lock:
        for problems in by_type(list(plans)):
            timer = CandidateTimer(device, Operands(queue, problems, rotated))
            for problem in problems:
                seconds = timer.seconds(problem, plans[problem], rounds)
                times[problem] = {one: 1e3 * x for one, x in seconds.items()}
    return times


def report(
    device: Device, kinds: Mapping[str, Sequence[Problem]], times: Times, sources: Sources
) -> None:
    """Print the speed of the model's choice, as a share of that of the fastest default."""
    for kind, problems in kinds.items():
        shares = []
        for problem in problems:
            ranked = (one.candidate for one in lookup_for(device, problem).predictions(sources))
            own = times[problem]
            shares.append(min(own.values()) / own[next(filter(own.__contains__, ranked))])
        print(f"  {kind}: {statistics.geometric_mean(shares):.3f}, at worst {min(shares):.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_draw_flags(parser, seed=1, count=100)
    parser.add_argument("--within", type=float, default=2, help="times the best prediction")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--json", type=Path, help="write every time to this file")
    arguments, database = parser.parse_args(), DatabaseFolder()
    device = probed(choose_device().handle)
    kinds, sources, work = drawn_by_kind(arguments, device.is_cpu), database.sources(device), {}
    for problem in (one for own in kinds.values() for one in own):
        ranked = lookup_for(device, problem).predictions(sources)
        work[problem] = [x for x, ms in ranked if ms <= ranked[0].time_ms * arguments.within]
    jobs = 1 if device.is_cpu else os.cpu_count() or 1
    times = measure(device, work, kinds.get("layers", ()), arguments.rounds, jobs)
    if arguments.json:
        rows = [
            (x.to_json(), y.variant, y.parameters, times[x][y]) for x in times for y in times[x]
        ]
        arguments.json.write_text(json.dumps(rows))
    print(f"{device.name}: {sum(map(len, times.values())):,} times. The choice before the fit:")
    report(device, kinds, times, sources)
    database.store_calibrations(device, calibrations(GEMM, device, times, _TIMING, Sources()))
    print(f"Stored in {database.path(device)}. The choice now, on the same shapes:")
    report(device, kinds, times, database.sources(device))


if __name__ == "__main__":
    main()
