"""Measures the cost of `Database().lookup` for a device with many entries. It needs no OpenCL.

It times the import, the first look-up, a look-up of another problem, and a repeated look-up. Each
round runs in a new process.
"""

import argparse
import json
import random
import statistics
import subprocess
import sys
import tempfile
from dataclasses import replace

from clgemm_tuner.model.entry import Entry
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.store.database import DatabaseFolder

_DEVICE = "NVIDIA H200"
_ROUND = """
import json, sys, time, timeit
began = time.perf_counter()
from clgemm_tuner import Database
imported = time.perf_counter()
database = Database(sys.argv[1])
answer = database.lookup(sys.argv[2], "xgemm", precision=32, m=700, n=300, k=900)
first = time.perf_counter()
database.lookup(sys.argv[2], "xgemm", precision=32, m=300, n=700, k=900)
second = time.perf_counter()
assert answer.match == "nearest" and not answer.entry.shipped
name = sys.argv[2]
again = 'database.lookup(name, "xgemm", precision=32, m=700, n=300, k=900)'
repeated = timeit.timeit(again, globals=globals(), number=500_000) / 500_000
print(json.dumps([imported - began, first - imported, second - first, repeated]))
"""
_FIGURES = (("import", "ms"), ("first", "ms"), ("another problem", "ms"), ("repeated", "µs"))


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entries", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=9)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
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
