"""A simulation of a rack: real Dask workers, whose trials are replayed after a wait.

python benchmarks/cluster_scaling.py SPACE.csv.gz
"""

import argparse
import contextlib
import functools
import logging
import time
from pathlib import Path

from distributed import LocalCluster, get_worker

from clgemm_tuner.formats import recording
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.trial import Trial
from clgemm_tuner.runtime.devices import Attached
from clgemm_tuner.tuning.cluster.fleets import fleets_of
from clgemm_tuner.tuning.cluster.link import Link
from clgemm_tuner.tuning.cluster.roster import Roster
from clgemm_tuner.tuning.loop import explore
from clgemm_tuner.tuning.options import Options
from clgemm_tuner.tuning.runners.replay import Replay
from clgemm_tuner.tuning.runners.site import Needs
from clgemm_tuner.tuning.searches.choice import make_search

BUILD_S = 1.0


class SlowReplay(Replay):
    def __init__(self, recorded, _workshop) -> None:
        super().__init__(recorded)

    def collect(self, deadline: float, slow_ms: float) -> Trial:
        time.sleep(BUILD_S)
        return super().collect(deadline, slow_ms)


def simulated_device() -> Attached:
    return Attached(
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
        with Link.to(cluster.scheduler_address) as link:
            (fleet,) = fleets_of(Roster(link, by_name.simulated_device))
            with contextlib.closing(fleet.open(Needs(trials, timeout_s=60, jobs=1))) as rack:
                done = list(explore(search, rack.runner(recorded.trial, by_name.SlowReplay)))
        seconds = time.monotonic() - began
    assert fleet.count == workers and len({one.candidate for one in done}) == trials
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
