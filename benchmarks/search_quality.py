"""The share of the optimum that each search reaches on fully measured spaces.

    python benchmarks/search_quality.py SPACE.csv.gz...
    python benchmarks/search_quality.py SPACE.csv.gz... --trials 30 --searches others in-order

Spaces with the same parameters count as the same kernel on other devices. The searches are:

    random, guided  the strategies, with no prior
    batches         guided, choosing eight candidates before it learns their times
    others          guided, with the kernel's other devices as the prior
    in-order        no search: the best configurations of the other devices, taken in turn
    inverted        guided, with a prior of the space itself in which the slowest is the fastest
    shuffled        guided, with a prior of the space's own times in a random order
"""

import argparse
import itertools
import math
import statistics
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from clgemm_tuner.interop.trials import recording
from clgemm_tuner.interop.trials.recording import Recording
from clgemm_tuner.model.trial import Candidate, Status
from clgemm_tuner.tuning.options import Options
from clgemm_tuner.tuning.replay import replay
from clgemm_tuner.tuning.searches import make_search
from clgemm_tuner.tuning.searches.search import locate

SEARCHES = ("random", "guided", "batches", "others", "in-order", "inverted", "shuffled")


def misleading(recorded: Recording, name: str, seed: int) -> Recording:
    """Return the recording of a single variant with its times inverted or shuffled."""
    ((variant, listing),) = recorded.listings.items()
    times = recorded.times_ms[variant]
    times = 1 / times if name == "inverted" else np.random.default_rng(seed).permutation(times)
    ranks = listing.ranks(np.arange(len(listing))).T
    columns = {
        parameter: [values[rank] for rank in column]
        for (parameter, values), column in zip(listing.parameters.items(), ranks, strict=True)
    }
    outcomes = [time if 0 < time < math.inf else Status.LAUNCH_ERROR for time in times.tolist()]
    return Recording([variant] * len(listing), columns, outcomes)


def best_in_order(recorded: Recording, others: Sequence[Recording], trials: int) -> float:
    """Return the best time among the other devices' best configurations."""
    orders = [
        [
            Candidate.of(variant, listing.config(index))
            for index in np.argsort(other.times_ms[variant])[:trials]
        ]
        for other in others
        for variant, listing in other.listings.items()
    ]
    in_turn = dict.fromkeys(itertools.chain.from_iterable(zip(*orders, strict=False)))
    valid = [one for one in in_turn if locate(recorded.listings, one) is not None]
    return min(recorded.trial(one).time_ms for one in valid[:trials])


def share_of_optimum(
    recorded: Recording, others: Sequence[Recording], name: str, trials: int, seed: int
) -> float:
    """Return NaN if the search needs other devices, and there are none."""
    if name in ("others", "in-order") and not others:
        return math.nan
    if name == "in-order":
        return recorded.optimum_ms / best_in_order(recorded, others, trials)
    priors = others if name == "others" else []
    if name in ("inverted", "shuffled"):
        priors = [misleading(recorded, name, seed)]
    strategy = "random" if name == "random" else "guided"
    options = Options.read({"strategy": strategy, "trials": trials, "seed": seed})
    search = make_search(options, recorded.listings, (), priors)
    done = replay(search, recorded.trial, batch=8 if name == "batches" else 1)
    return recorded.optimum_ms / min(trial.time_ms for trial in done)


def parameter_names(recorded: Recording) -> set[str]:
    return {name for listing in recorded.listings.values() for name in listing.parameters}


def mean_of_known(shares: Sequence[float]) -> float:
    return statistics.mean([share for share in shares if not math.isnan(share)] or [math.nan])


def print_row(title: str, shares: list[float]) -> None:
    cells = ("" if math.isnan(share) else f"{share:.3f}" for share in shares)
    print(f"| {title} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("spaces", type=Path, nargs="+")
    parser.add_argument("--searches", nargs="+", choices=SEARCHES, default=SEARCHES[:3])
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    spaces = {path: recording.read(path) for path in arguments.spaces}

    print(f"| space | {' | '.join(arguments.searches)} |")
    print("|---" * (len(arguments.searches) + 1) + "|")
    rows = []
    for path, recorded in spaces.items():
        others = [
            other
            for other in spaces.values()
            if other is not recorded and parameter_names(other) == parameter_names(recorded)
        ]
        row = [
            statistics.mean(
                share_of_optimum(recorded, others, name, arguments.trials, seed) for seed in seeds
            )
            for name in arguments.searches
        ]
        print_row(path.name.split(".")[0], row)
        rows.append(row)
    print_row("mean", [mean_of_known(column) for column in zip(*rows, strict=True)])


if __name__ == "__main__":
    main()
