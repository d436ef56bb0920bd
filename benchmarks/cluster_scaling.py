"""A simulation of a cluster: real Dask workers, whose trials are replayed after a wait.

python benchmarks/cluster_scaling.py SPACE.csv.gz
"""

import argparse
import functools
import logging
import time
from pathlib import Path

from distributed import LocalCluster, get_worker

from clgemm_tuner.interop.trials import recording
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.steps import Clock, Wait
from clgemm_tuner.model.trial import Trial
from clgemm_tuner.runtime.devices import AttachedDevice
from clgemm_tuner.tuning.cluster.connection import Connection
from clgemm_tuner.tuning.cluster.executor import groups_of
from clgemm_tuner.tuning.cluster.members import Members
from clgemm_tuner.tuning.evaluator import Evaluator, Resources
from clgemm_tuner.tuning.options import Options
from clgemm_tuner.tuning.searches import make_search

BUILD_S = 1.0


def simulated_trial(_: Evaluator, recorded: Trial) -> Trial:
    time.sleep(BUILD_S)
    return recorded


def simulated_device() -> AttachedDevice:
    return AttachedDevice(
        0, 0, Device("simulated"), None, "", (), f"simulated-{get_worker().name}", False
    )


def seconds_of_a_search(recorded: recording.Recording, workers: int, trials: int) -> float:
    """From connecting to a cluster that is up, to leaving it."""
    import cluster_scaling as by_name  # the workers cannot unpickle what is in __main__

    search = make_search(
        Options.read({"strategy": "random", "trials": trials}), recorded.listings, ()
    )
    start = functools.partial(LocalCluster, host="127.0.0.1", dashboard_address=None)
    with start(n_workers=workers, threads_per_worker=1, silence_logs=logging.ERROR) as cluster:
        began = time.monotonic()
        with Connection.to(cluster.scheduler_address) as connection:
            (group,) = groups_of(Members(connection, by_name.simulated_device))
            with group.executor(Resources(trials, timeout_s=60, jobs=1)) as executor:
                jobs = []
                while True:  # as a task does, keep every slot busy
                    for candidate in search.ask(executor.free_slots):
                        jobs.append(
                            executor.submit(by_name.simulated_trial, recorded.trial(candidate))
                        )
                    if running := [job for job in jobs if not job.done()]:
                        Clock().wait(Wait(running))
                    elif len(jobs) == trials:
                        break
        done = [job.result() for job in jobs]
        seconds = time.monotonic() - began
    assert group.count == workers and len({one.candidate for one in done}) == trials
    assert all(one == recorded.trial(one.candidate) for one in done)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("space", type=Path)
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--workers", type=int, default=8)
    arguments = parser.parse_args()
    recorded = recording.read(arguments.space)
    many, one = (seconds_of_a_search(recorded, x, arguments.trials) for x in (arguments.workers, 1))
    print(f"{arguments.trials} random trials of {BUILD_S:g} s each, simulated")
    print(f"1 worker: {one:.1f} s; {arguments.workers} workers: {many:.1f} s; {one / many:.2f}x")


if __name__ == "__main__":
    main()
