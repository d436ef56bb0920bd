"""Compares the kernel that a shape gets untuned with the winner of tuning it.

Tune the workload into a database of its own first. Each winner is then timed side by side with the
answer of the shipped database alone.
"""

import argparse
import statistics
from pathlib import Path

from candidate_timer import CandidateTimer, bind
from workload_operands import GEMM, Operands, by_type, read_problems

from clgemm_tuner.runtime.devices import choose_device, open_queue
from clgemm_tuner.runtime.features import probed
from clgemm_tuner.runtime.pocl_threads import pin_threads
from clgemm_tuner.store.database import DatabaseFolder, shipped_sources
from clgemm_tuner.store.fallback import EntryLookup

_WORST = 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", type=Path)
    parser.add_argument("--rounds", type=int, default=15)
    arguments = parser.parse_args()
    problems, handle = read_problems(arguments.workload), choose_device().handle
    device, queue, database = probed(handle), open_queue(handle), DatabaseFolder()
    pin_threads(handle)
    winners = {one.problem: one.candidate for one in database.own_entries(device)}
    shipped, shares = shipped_sources(device), {}
    for alike in by_type([one for one in problems if one in winners]):
        timer = CandidateTimer(device, Operands(queue, alike))
        for problem in alike:
            answer = EntryLookup(GEMM, device, problem, GEMM.dense_values(problem)).answer(shipped)
            pair = winners[problem], answer.candidate
            plans = {one: bind(queue, device, problem, one) for one in pair}
            seconds = timer.seconds(problem, plans, arguments.rounds)
            shares[problem] = seconds[pair[0]] / seconds[pair[1]]
    mean = statistics.geometric_mean(shares.values())
    print(f"{device.name}: {len(shares)} of the {len(problems)} shapes are tuned")
    print(f"Untuned, they run at {mean:.3f} of their winners' speed, as a geometric mean")
    for problem in sorted(shares, key=shares.__getitem__)[:_WORST]:
        print(f"  {shares[problem]:.2f}  {GEMM.describe(problem)}")


if __name__ == "__main__":
    main()
