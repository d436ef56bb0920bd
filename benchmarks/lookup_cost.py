"""Measures the cost of `Database().lookup` for an H200. It needs no OpenCL.

It times the import, the first look-up, the look-ups of 1,000 new shapes, and a repeated look-up.
Each round runs in a new process. It also counts the kernels that a layer needs for 1,000 tokens.
"""

import argparse
import itertools
import json
import random
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import replace

from clgemm_tuner import catalog
from clgemm_tuner.model.entry import Entry
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.store.database import DatabaseFolder
from clgemm_tuner.store.lookup import look_up

_DEVICE = "NVIDIA H200"
_ROUND = """
import json, random, sys, time, timeit
began = time.perf_counter()
from clgemm_tuner import Database
imported = time.perf_counter()
database, name, draw = Database(sys.argv[1]), sys.argv[2], random.Random(1)
database.lookup(name, "xgemm", precision=32, m=700, n=300, k=900)
first = time.perf_counter()
for _ in range(1000):
    sizes = {size: round(2 ** draw.uniform(4, 13)) for size in "mnk"}
    database.lookup(name, "xgemm", precision=32, **sizes)
new = (time.perf_counter() - first) / 1000
again = 'database.lookup(name, "xgemm", precision=32, m=700, n=300, k=900)'
repeated = timeit.timeit(again, globals=globals(), number=500_000) / 500_000
print(json.dumps([imported - began, first - imported, new, repeated]))
"""
_FIGURES = (("import", "ms"), ("first", "ms"), ("a new shape", "ms"), ("repeated", "µs"))
_LAYERS = ((4096, 4096), (11008, 4096), (4096, 11008))  # outputs and inputs


def fill(database: DatabaseFolder, count: int) -> None:
    """Store `count` entries, which are the shipped single-precision winners at random sizes."""
    shipped = next(file for file in database.files() if file.device.name == _DEVICE)
    winners = [one for one in shipped.entries if one.problem.options.get("precision") == 32]
    draw = random.Random(0)
    entries: dict[Problem, Entry] = {}
    while len(entries) < count:
        winner = draw.choice(winners)
        sizes = {name: round(2 ** draw.uniform(4, 13)) for name in "mnk"} | {"batch": 1}
        problem = Problem.of("xgemm", sizes, winner.problem.options)
        entries[problem] = replace(winner, problem=problem)
    database.store(shipped.device, *entries.values())


def kernel_count(database: DatabaseFolder, layers: Sequence[tuple[int, int]]) -> int:
    """Return how many kernels `x @ w.T` builds in half, for 1 to 1,000 rows of x."""
    kernels = set()
    for (m, k), n in itertools.product(layers, range(1, 1001)):
        flags = {"m": m, "n": n, "k": k, "precision": 16, "trans_a": "T"}
        answer, routine, problem, device, _ = look_up(database, _DEVICE, "xgemm", flags)
        plan = catalog.shared_plan(device, problem.sizeless, answer.candidate)
        kernels |= {one.kernel for one in plan.launches_for(routine.dense_values(problem))}
    return len(kernels)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entries", type=int, default=0, help="besides the shipped ones")
    parser.add_argument("--rounds", type=int, default=9)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        counts = [kernel_count(DatabaseFolder(folder), x) for x in (_LAYERS[:1], _LAYERS)]
        print("kernels for 1 to 1,000 tokens: {} for one layer, and {} for three".format(*counts))
        fill(DatabaseFolder(folder), arguments.entries)
        command = [sys.executable, "-c", _ROUND, folder, _DEVICE]
        rounds = [json.loads(subprocess.check_output(command)) for _ in range(arguments.rounds)]
    for (title, unit), seconds in zip(_FIGURES, zip(*rounds, strict=True), strict=True):
        median, most = (
            x * (1e3 if unit == "ms" else 1e6) for x in (statistics.median(seconds), max(seconds))
        )
        print(f"{title:16} {median:7.2f} {unit}, at most {most:.2f}")


if __name__ == "__main__":
    main()
