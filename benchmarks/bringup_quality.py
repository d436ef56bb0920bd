"""A bring-up from cold caches with the shipped entries hidden, and then its winners beside them.

python benchmarks/bringup_quality.py --budget 480
"""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from clgemm_tuner.model.entry import Entry
from clgemm_tuner.model.workload import Shape
from clgemm_tuner.runtime.devices import Attached, choose_device
from clgemm_tuner.store.database import DatabaseFolder
from clgemm_tuner.store.vetting import described
from clgemm_tuner.tuning.device_choice import with_features
from clgemm_tuner.tuning.runners.site import Needs
from clgemm_tuner.tuning.runners.workshop import Workshop
from clgemm_tuner.tuning.workload.shape_judge import ShapeJudge, SpotChecks
from clgemm_tuner.tuning.workload.shape_subject import ShapeSubject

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


def speed_against(attached: Attached, workshop: Workshop, own: Entry, shipped: Entry) -> float:
    """Both are checked, and take turns on the same operands."""
    subject = ShapeSubject.for_tuning(attached, Shape(own.problem))
    judge = ShapeJudge(subject, workshop, SpotChecks(workshop, TIMEOUT_S), {})
    field = list(dict.fromkeys([own.candidate, shipped.candidate]))
    raced = judge.race(field, lambda samples: min(map(len, samples.values())) >= ROUNDS)
    times = {one.candidate: one.time_ms for one in raced}
    return times[shipped.candidate] / times[own.candidate]


def compare(output: Path) -> None:
    """For each problem, with the shipped entry that would answer for it."""
    attached = with_features(choose_device())
    with tempfile.TemporaryDirectory() as empty:
        shipped = DatabaseFolder(empty).sources(attached.device)
    ratios = []
    with contextlib.closing(Workshop(attached, Needs(1, TIMEOUT_S))) as workshop:
        for own in DatabaseFolder(output).own_entries(attached.device):
            answer = ShapeSubject.for_tuning(attached, Shape(own.problem)).question.answer(shipped)
            if answer.entry and answer.match in ("exact", "nearest"):
                ratios.append(speed_against(attached, workshop, own, answer.entry))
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
