"""The share of the optimum that each strategy reaches on fully measured spaces.

python benchmarks/search_quality.py SPACE.csv.gz...
"""

import argparse
import statistics
from pathlib import Path

from clgemm_tuner.formats import recording
from clgemm_tuner.tuning.loop import explore
from clgemm_tuner.tuning.options import Options
from clgemm_tuner.tuning.runners.replay import Replay
from clgemm_tuner.tuning.searches.choice import make_search

STRATEGIES = ("random", "guided")


def share_of_optimum(recorded: recording.Recording, strategy: str, trials: int, seed: int) -> float:
    options = Options.read({"strategy": strategy, "trials": trials, "seed": seed})
    search = make_search(options, recorded.listings, opening=())
    return recorded.optimum_ms / min(t.time_ms for t in explore(search, Replay(recorded.trial)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("spaces", type=Path, nargs="+")
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)

    print(f"| space | {' | '.join(STRATEGIES)} |\n|---|---|---|")
    rows = []
    for path in arguments.spaces:
        recorded = recording.read(path)
        rows.append(
            [
                statistics.mean(
                    share_of_optimum(recorded, name, arguments.trials, s) for s in seeds
                )
                for name in STRATEGIES
            ]
        )
        print(f"| {path.name.split('.')[0]} | {rows[-1][0]:.3f} | {rows[-1][1]:.3f} |", flush=True)
    means = [statistics.mean(column) for column in zip(*rows, strict=True)]
    print(f"| mean | {means[0]:.3f} | {means[1]:.3f} |")


if __name__ == "__main__":
    main()
