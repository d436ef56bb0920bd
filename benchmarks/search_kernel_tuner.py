"""The share of the optimum that Kernel Tuner's strategies reach on fully measured spaces.

    pip install kernel_tuner
    python benchmarks/search_kernel_tuner.py SPACE.csv.gz...

Each space is a table with a column for each parameter and the column time_ms. Kernel Tuner runs in
its simulation mode, with each strategy's default settings. As in search_quality.py, a trial is a
distinct valid configuration, whether it works or fails. A strategy that stops early is started
again with another seed, until it has used its trials. This script does not import clgemm_tuner.
"""

import argparse
import contextlib
import io
import json
import math
import random
import statistics
import tempfile
import warnings
from pathlib import Path

import kernel_tuner
import numpy as np
import pandas as pd

STRATEGIES = (
    "random_sample",
    "bayes_opt",
    "hybrid_vndx",
    "adaptive_tabu_greywolf",
    "genetic_algorithm",
    "diff_evo",
    "dual_annealing",
    "simulated_annealing",
    "pso",
    "greedy_ils",
)
_MOST_STARTS = 20


class SimulatedSpace:
    """A table of times, written as the cache file that the simulation mode reads."""

    def __init__(self, path: Path, cache: Path) -> None:
        table, self._cache = pd.read_csv(path), cache
        times = table.pop("time_ms").fillna(math.inf).tolist()
        self._times = dict(zip(table.itertuples(index=False, name=None), times, strict=True))
        self._parameters = {name: sorted(set(table[name].tolist())) for name in table}
        records = {}
        for config, time_ms in self._times.items():
            failure = {"time": "RuntimeFailedConfig", "__error__": "RuntimeFailedConfig"}
            outcome = {"time": time_ms} if time_ms < math.inf else failure
            records[",".join(map(str, config))] = dict(zip(table, config, strict=True)) | outcome
        header = {
            "device_name": "recorded",
            "kernel_name": "recorded",
            "problem_size": 1,
            "tune_params_keys": list(self._parameters),
            "tune_params": self._parameters,
            "objective": "time",
        }
        cache.write_text(json.dumps(header | {"cache": records}))

    def search(self, strategy: str, trials: int, seed: int) -> tuple[float, int]:
        """Return the share of the optimum, and the number of trials that the strategy used."""
        tried: dict[tuple[object, ...], float] = {}
        for attempt in range(_MOST_STARTS):
            tried |= self._run(strategy, trials, seed * _MOST_STARTS + attempt)
            if len(tried) >= trials:
                break
        times = list(tried.values())[:trials]
        return min(self._times.values()) / min(times), len(times)

    def _run(self, strategy: str, trials: int, seed: int) -> dict[tuple[object, ...], float]:
        """Return the time of each configuration that the strategy tries, in order."""
        names, times = list(self._parameters), self._times

        def is_valid(*given: object) -> bool:
            # Kernel Tuner passes the values in some places, and a dictionary in others.
            first = given[0]
            return (tuple(first[x] for x in names) if isinstance(first, dict) else given) in times

        random.seed(seed)
        np.random.seed(seed)
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
            results, _ = kernel_tuner.tune_kernel(
                "recorded",
                "__kernel void recorded() {}",
                1,
                [],
                self._parameters,
                restrictions=is_valid,
                lang="OpenCL",
                strategy=strategy,
                strategy_options={"max_fevals": trials},
                cache=str(self._cache),
                simulation_mode=True,
                quiet=True,
                seed=seed,
            )
        configs = (tuple(one[name] for name in names) for one in results if one)
        return {config: times[config] for config in configs if config in times}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("spaces", type=Path, nargs="+")
    parser.add_argument("--strategies", nargs="+", default=STRATEGIES)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--seeds", type=int, default=20)
    arguments = parser.parse_args()

    titles = [path.name.split(".")[0] for path in arguments.spaces]
    print(f"Kernel Tuner {kernel_tuner.__version__}\n")
    print(f"| strategy | {' | '.join(titles)} | mean | trials used |")
    print("|---" * (len(titles) + 3) + "|")
    with tempfile.TemporaryDirectory() as folder:
        spaces = [
            SimulatedSpace(path, Path(folder, f"{number}.json"))
            for number, path in enumerate(arguments.spaces)
        ]
        for strategy in arguments.strategies:
            runs = [
                [space.search(strategy, arguments.trials, seed) for seed in range(arguments.seeds)]
                for space in spaces
            ]
            shares = [statistics.mean(share for share, _ in row) for row in runs]
            cells = " | ".join(f"{share:.3f}" for share in [*shares, statistics.mean(shares)])
            used = statistics.mean(count for row in runs for _, count in row)
            print(f"| {strategy} | {cells} | {used:.1f} |", flush=True)


if __name__ == "__main__":
    main()
