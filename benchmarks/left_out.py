"""Measures how well a shape runs on the entries of other shapes.

Each shape of a tuned workload is left out of the database in turn. The kernel that it then gets is
compared with its own winner. The report also shows how that depends on the distance to the entry,
and what a simpler measure of distance would choose.
"""

import argparse
import functools
import json
import math
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyopencl as cl
from device_clock import OpenClClock
from workload_operands import GEMM, Operands, read_problems

from clgemm_tuner import catalog
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.entry import Entry
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.runtime.bound_plan import BoundPlan, Signature
from clgemm_tuner.runtime.devices import choose_device, open_queue
from clgemm_tuner.runtime.features import probed
from clgemm_tuner.runtime.timing import interleave
from clgemm_tuner.store.database import DatabaseFolder
from clgemm_tuner.store.device_file import DeviceFile
from clgemm_tuner.store.fallback import EntryLookup
from clgemm_tuner.store.sources import Sources

# Each candidate's speed, relative to the shape's winner.
Shares = Mapping[Problem, Mapping[str, float]]
_WORST = 5
_BURST_SECONDS, _MAX_CALLS = 2e-3, 10


class CandidateTimer:
    """Times candidates on a shape, by the device's clock on a GPU and the host's on a CPU."""

    def __init__(self, queue: Any, device: Device, problems: Sequence[Problem]) -> None:
        self._queue, self._device = queue, device
        self._operands = Operands(queue, device.is_cpu, problems)
        self._clock = None if device.is_cpu else OpenClClock(queue)
        self._scratch: dict[str, Any] = {}

    def seconds(
        self, problem: Problem, candidates: Sequence[Candidate], rounds: int
    ) -> Mapping[Candidate, float]:
        """Return each candidate's median time, after checking its result."""
        check, calls = self._operands.checker(problem), {}
        values = GEMM.dense_values(problem) | {"alpha": 1, "beta": 0}
        sizeless = Problem(GEMM.name, (), problem.option_items)
        for candidate in candidates:
            plan = catalog.shared_plan(self._device, sizeless, candidate).for_call(values)
            calls[candidate] = self._enqueuer(
                BoundPlan(self._queue, plan, values, Signature("abc"))
            )
            check(self._operands.flat[2], calls[candidate])
        count = min(max(int(_BURST_SECONDS / self._time(calls[candidates[0]], 1)), 1), _MAX_CALLS)
        timers = {one: functools.partial(self._time, call, count) for one, call in calls.items()}
        samples = interleave(timers, lambda taken: len(taken[candidates[0]]) >= rounds)
        return {one: statistics.median(seconds) for one, seconds in samples.items()}

    def _enqueuer(self, bound: BoundPlan) -> Callable[[], object]:
        buffers = [one.data for one in self._operands.flat]
        for name, size in bound.scratch_bytes.items():
            if name not in self._scratch or self._scratch[name].size < size:
                self._scratch[name] = cl.Buffer(self._queue.context, cl.mem_flags.READ_WRITE, size)
            buffers.append(self._scratch[name])
        return functools.partial(bound.enqueue, self._queue, buffers)

    def _time(self, enqueue: Callable[[], object], calls: int) -> float:
        if self._clock:
            return self._clock.seconds(enqueue, calls)
        began = time.perf_counter()
        for _ in range(calls):
            enqueue()
            self._queue.finish()
        return (time.perf_counter() - began) / calls


def answer(device: Device, problem: Problem, entries: Sequence[Entry]) -> Candidate:
    """Return the kernel that the problem gets from the entries for other problems."""
    others = DeviceFile.of(device, (one for one in entries if one.problem != problem))
    lookup = EntryLookup(GEMM, device, problem, GEMM.dense_values(problem))
    return lookup.answer(Sources([others])).candidate


def by_doublings(device: Device, problem: Problem, entries: Sequence[Entry]) -> list[Candidate]:
    """Return the other shapes' winners, sorted by the total doublings of their sizes."""

    def doublings(entry: Entry) -> float:
        other = entry.problem
        apart = sum(abs(math.log2(x / other.sizes[name])) for name, x in problem.size_items)
        return apart + (other.options != problem.options) / 4

    others = sorted((one for one in entries if one.problem != problem), key=doublings)
    values = GEMM.dense_values(problem)
    fits = functools.cache(lambda one: not GEMM.why_unusable(device, problem, one, values))
    return [one.candidate for one in others if fits(one.candidate)]


def candidates_to_time(
    device: Device, own: Entry, entries: Sequence[Entry], count: int
) -> list[Candidate]:
    """Return the candidates to time: the shape's winner, and those that it might get instead."""
    chosen = [answer(device, own.problem, some) for some in (entries, ())]
    nearest = by_doublings(device, own.problem, entries)[:count]
    return list(dict.fromkeys([own.candidate, *chosen, *nearest]))


def report(device: Device, entries: Sequence[Entry], shares: Shares) -> None:
    choosers: dict[str, Callable[[Problem], Candidate]] = {
        "the runtime": lambda problem: answer(device, problem, entries),
        "the nearest by doublings": lambda problem: by_doublings(device, problem, entries)[0],
        "the default": lambda problem: answer(device, problem, ()),
    }
    for title, choose in choosers.items():
        got = {problem: own[str(choose(problem))] for problem, own in shares.items()}
        print(f"{statistics.geometric_mean(got.values()):.3f} of their own speed with {title}")
        for problem in sorted(got, key=got.__getitem__)[: _WORST * (title == "the runtime")]:
            print(f"  {got[problem]:.2f}  {GEMM.describe(problem)}")

    gains = defaultdict(list)
    for problem, own in shares.items():
        default = own[str(answer(device, problem, ()))]
        for other in entries:
            distance = GEMM.distance(problem, other.problem)
            if distance and (share := own.get(str(other.candidate))):
                gains[math.ceil(distance)].append(share / default)
    print("\nSpeed of another shape's winner relative to the default, by distance:")
    for distance, ratios in sorted(gains.items()):
        print(
            f"  up to {distance}: {statistics.geometric_mean(ratios):.3f}, of {len(ratios)} pairs"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument(
        "--neighbours", type=int, default=12, help="nearby shapes whose winners are timed"
    )
    parser.add_argument("--json", type=Path, help="write the relative speeds to this file")
    arguments = parser.parse_args()
    problems, handle = read_problems(arguments.workload), choose_device().handle
    device, queue = probed(handle), open_queue(handle)
    entries = [one for one in DatabaseFolder().own_entries(device) if one.problem in problems]
    print(f"{device.name}: {len(entries)} of the {len(problems)} shapes are tuned")
    timer, shares = CandidateTimer(queue, device, problems), {}
    for own in entries:
        candidates = candidates_to_time(device, own, entries, arguments.neighbours)
        seconds = timer.seconds(own.problem, candidates, arguments.rounds)
        shares[own.problem] = {str(one): seconds[own.candidate] / x for one, x in seconds.items()}
    if arguments.json:
        arguments.json.write_text(json.dumps({GEMM.describe(x): y for x, y in shares.items()}))
    report(device, entries, shares)


if __name__ == "__main__":
    main()
