"""The share of the optimum that each strategy reaches on fully measured spaces.

python benchmarks/search_quality.py SPACE.csv.gz...
"""

import argparse
import statistics
from pathlib import Path

from clgemm_tuner.interop.trials import recording
from clgemm_tuner.tuning.options import Options
from clgemm_tuner.tuning.replay import replay
from clgemm_tuner.tuning.searches import make_search

SEARCHES = {"random": ("random", 1), "guided": ("guided", 1), "in batches of 8": ("guided", 8)}


def share_of_optimum(recorded: recording.Recording, name: str, trials: int, seed: int) -> float:
    strategy, batch = SEARCHES[name]
    options = Options.read({"strategy": strategy, "trials": trials, "seed": seed})
    search = make_search(options, recorded.listings, initial=())
    return recorded.optimum_ms / min(t.time_ms for t in replay(search, recorded.trial, batch))


def print_row(title: str, shares: list[float]) -> None:
    print(f"| {title} | {' | '.join(f'{share:.3f}' for share in shares)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("spaces", type=Path, nargs="+")
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)

    print(f"| space | {' | '.join(SEARCHES)} |\n|---|---|---|---|")
    rows = []
    for path in arguments.spaces:
        recorded = recording.read(path)
        rows.append(
            [
                statistics.mean(
                    share_of_optimum(recorded, name, arguments.trials, s) for s in seeds
                )
                for name in SEARCHES
            ]
        )
        print_row(path.name.split(".")[0], rows[-1])
    print_row("mean", [statistics.mean(column) for column in zip(*rows, strict=True)])


if __name__ == "__main__":
    main()
