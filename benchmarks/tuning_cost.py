"""The time, the candidates a second and the peak memory of a tuning command, from cold caches.

python benchmarks/tuning_cost.py xgemm --precision 32 --fraction 2048
"""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time

import psutil


def memory_of_family(parent: psutil.Process) -> int:
    """The sum of proportional set sizes, in which a shared library counts once."""
    total = 0
    with contextlib.suppress(psutil.Error):
        for process in [parent, *parent.children(recursive=True)]:
            with contextlib.suppress(psutil.Error):
                total += process.memory_full_info().pss
    return total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("routine", help="its command")
    parser.add_argument("flags", nargs=argparse.REMAINDER, help="of that command")
    given = parser.parse_args()
    command = [sys.executable, "-m", "clgemm_tuner", given.routine, *given.flags]
    command += ["--fresh", "--json"]
    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryFile() as report:
        cold = dict.fromkeys(("POCL_CACHE_DIR", "CUDA_CACHE_PATH", "XDG_CACHE_HOME"), cache)
        started, peak = time.monotonic(), 0
        process = subprocess.Popen(command, stdout=report, env=os.environ | cold)
        while process.returncode is None:
            peak = max(peak, memory_of_family(psutil.Process(process.pid)))
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(1)
        seconds = time.monotonic() - started
        if process.returncode:
            raise SystemExit(process.returncode)
        report.seek(0)
        trials = sum(json.load(report)["trials"].values())
    print(f"{trials} candidates in {seconds:.1f} s: {trials / seconds:.1f} a second", end="")
    print(f"; {peak / 1e9:.2f} GB at the peak")


if __name__ == "__main__":
    main()
