"""Leaves each shape of a tuned workload out in turn, and sets what it then runs against its own
winner. It also shows how that changes with the neighbour's distance, and under a plainer one."""

import argparse
import functools
import json
import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import pyopencl as cl
from cross_times import CrossTimer
from workload_operands import GEMM, read_problems

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.entry import Entry
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.runtime.devices import choose_device
from clgemm_tuner.runtime.features import probed
from clgemm_tuner.store.database import DatabaseFolder
from clgemm_tuner.store.device_file import DeviceFile
from clgemm_tuner.store.fallback import Question
from clgemm_tuner.store.kinship import Sources

Shares = Mapping[Problem, Mapping[str, float]]  # of the speed of a shape's own winner, by candidate
_WORST = 5


def answer(device: Device, problem: Problem, entries: Sequence[Entry]) -> Candidate:
    others = DeviceFile.of(device, (one for one in entries if one.problem != problem))
    question = Question(GEMM, device, problem, GEMM.dense_values(problem))
    return question.answer(Sources([others])).candidate


def by_doublings(device: Device, problem: Problem, entries: Sequence[Entry]) -> list[Candidate]:
    """The others' winners, the nearest first by the sum of the sizes' doublings, with no bound."""

    def doublings(entry: Entry) -> float:
        other = entry.problem
        apart = sum(abs(math.log2(x / other.sizes[name])) for name, x in problem.size_items)
        return apart + (other.options != problem.options) / 4

    others = sorted((one for one in entries if one.problem != problem), key=doublings)
    values = GEMM.dense_values(problem)
    fits = functools.cache(lambda one: not GEMM.misfit(device, problem, one, values))
    return [one.candidate for one in others if fits(one.candidate)]


def rivals(device: Device, own: Entry, entries: Sequence[Entry], count: int) -> list[Candidate]:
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
    print("\nA neighbour's winner against the default, by distance:")
    for distance, ratios in sorted(gains.items()):
        print(
            f"  up to {distance}: {statistics.geometric_mean(ratios):.3f}, of {len(ratios)} pairs"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--neighbours", type=int, default=12, help="whose winners are timed too")
    parser.add_argument("--json", type=Path, help="write the shares here")
    arguments = parser.parse_args()
    problems, handle = read_problems(arguments.workload), choose_device().handle
    device, queue = probed(handle), cl.CommandQueue(cl.Context([handle]))
    entries = [one for one in DatabaseFolder().own_entries(device) if one.problem in problems]
    print(f"{device.name}: {len(entries)} of the {len(problems)} shapes are tuned")
    timer, shares = CrossTimer(queue, device, problems), {}
    for own in entries:
        field = rivals(device, own, entries, arguments.neighbours)
        seconds = timer.seconds(own.problem, field, arguments.rounds)
        shares[own.problem] = {str(one): seconds[own.candidate] / x for one, x in seconds.items()}
    if arguments.json:
        arguments.json.write_text(json.dumps({GEMM.describe(x): y for x, y in shares.items()}))
    report(device, entries, shares)


if __name__ == "__main__":
    main()
