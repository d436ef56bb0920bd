"""A bring-up from cold caches with the shipped entries hidden, and then its winners beside them.

python benchmarks/bringup_quality.py --budget 480
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from clgemm_tuner.model.entry import Entry
from clgemm_tuner.model.winner import Comparison
from clgemm_tuner.model.workload import Shape
from clgemm_tuner.runtime.devices import AttachedDevice, choose_device
from clgemm_tuner.store.database import DatabaseFolder
from clgemm_tuner.store.validation import described
from clgemm_tuner.tuning.device_groups import with_features
from clgemm_tuner.tuning.evaluator import Evaluator, Resources
from clgemm_tuner.tuning.executor import Executor, LocalExecutor
from clgemm_tuner.tuning.shape_target import ShapeTarget

ROUNDS, TIMEOUT_S = 25, 60


def bring_up(output: Path, flags: list[str]) -> None:
    command = [sys.executable, "-m", "clgemm_tuner", "bringup", "--json", *flags]
    with tempfile.TemporaryDirectory() as cache:
        cold = dict.fromkeys(("POCL_CACHE_DIR", "CUDA_CACHE_PATH", "XDG_CACHE_HOME"), cache)
        began = time.monotonic()
        finished = subprocess.run(
            [*command, "--database", output, "--output", output],
            stdout=subprocess.PIPE,
            env=os.environ | cold | {"CLGEMM_TUNER_SHIPPED": "0"},
        )
    seconds, said = time.monotonic() - began, json.loads(finished.stdout)
    entries, lacking = said["entries"], len(said["failed"]) + len(said["untuned"])
    print(f"{said['device']}: {seconds:.0f} s, exit status {finished.returncode}")
    print(f"{len(entries)} entries, {sum(one['checked'] for one in entries)} checked again")
    print(f"{lacking} problems with none; {len(said['faults'])} faults")


def speed_against(
    attached: AttachedDevice, executor: Executor, own: Entry, shipped: Entry
) -> float:
    """Return the ratio of their speeds. Both are checked, and timed side by side."""
    target = ShapeTarget.for_tuning(attached, Shape(own.problem))
    requests = list(map(target.request, dict.fromkeys([own.candidate, shipped.candidate])))
    rules = Comparison(most_rounds=ROUNDS)
    trials = executor.run(Evaluator.compare, requests, rules, own.time_ms, 0, TIMEOUT_S)
    times = {one.candidate: one.time_ms for one in trials}
    return times[shipped.candidate] / times[own.candidate]


def compare(output: Path) -> None:
    """Compare each problem's winner with the shipped entry that would answer for it."""
    attached = with_features(choose_device())
    with tempfile.TemporaryDirectory() as empty:
        shipped = DatabaseFolder(empty).sources(attached.device)
    ratios = []
    with LocalExecutor(attached, Resources(1, TIMEOUT_S)) as executor:
        for own in DatabaseFolder(output).own_entries(attached.device):
            answer = ShapeTarget.for_tuning(attached, Shape(own.problem)).lookup.answer(shipped)
            if answer.entry and answer.match in ("exact", "nearest"):
                ratios.append(speed_against(attached, executor, own, answer.entry))
                print(
                    f"{ratios[-1]:5.2f}x the {answer.match} shipped one: {described(own.problem)}"
                )
    if ratios:
        print(f"{sum(x >= 1 / 1.1 for x in ratios)} of {len(ratios)} are within 10%")
    else:
        print("Nothing is shipped for this device.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to bringup.")
    parser.add_argument("--output", type=Path, help="an empty folder, to keep the results")
    parser.add_argument("--only", choices=("bringup", "compare"), help="one of the two steps")
    parsed, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        output = parsed.output or Path(scratch)
        if parsed.only != "compare":
            bring_up(output, flags)
        if parsed.only != "bringup":
            compare(output)


if __name__ == "__main__":
    main()
