"""What a search itself costs: listing a large space, and choosing each guided trial."""

import math
import resource
import time

import numpy as np

from clgemm_tuner.interop.trials import recording
from clgemm_tuner.model.trial import Candidate, Status, Trial
from clgemm_tuner.tuning.options import Options
from clgemm_tuner.tuning.replay import replay
from clgemm_tuner.tuning.searches import make_search
from clgemm_tuner.tuning.user.variant import user_space

CONSTRAINTS = {
    "a few parameters each": [
        lambda a, b: a * b <= 64,
        lambda c, d, e: c % d == 0 or e > 4,
        lambda a, f, g: (a + f) * g <= 120,
    ],
    "arithmetic on all seven": [lambda a, b, c, d, e, f, g: a * b + c * d + e * f * g <= 400],
    "`or` and min() on all seven": [lambda a, b, c, d, e, f, g: min(a, b) * c <= d * e or f > g],
    "a `math` call on all seven": [lambda a, b, c, d, e, f, g: math.gcd(a * b * c, d * e * f) < g],
}


def time_listing(label: str) -> None:
    started = time.perf_counter()
    listing = user_space(dict.fromkeys("abcdefg", range(1, 11)), CONSTRAINTS[label]).listing()
    make_search(Options.read({"fraction": 2048}), {"kernel": listing}, ()).ask(1)
    seconds = time.perf_counter() - started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(
        f"10,000,000 combinations, {label}: {len(listing):,} valid, {seconds:.2f} s, {peak:.2f} GB"
    )


def time_guided(trials: int, priors: int, prior_trials: int) -> None:
    """Print the CPU time of choosing a trial, with priors that are random samples of the space."""
    counts = (5, 5, 5, 5, 5, 5, 4, 2, 2)
    space = user_space({f"p{x}": [2**y for y in range(n)] for x, n in enumerate(counts)}, ())
    listings = {"kernel": space.listing()}
    couplings = np.random.default_rng(0).normal(size=(len(counts), len(counts)))

    def made_up(candidate: Candidate) -> Trial:
        point = np.log2(list(candidate.parameters.values()))
        if point[:3].sum() > 9:
            return Trial(candidate, Status.BUILD_ERROR)
        return Trial(candidate, Status.OK, (math.exp(np.sin(couplings @ point / 4).mean()),))

    def sample(seed: int) -> recording.Recording:
        options = Options.read({"strategy": "random", "trials": prior_trials, "seed": seed})
        return recording.from_trials(replay(make_search(options, listings, ()), made_up))

    samples, options = [sample(seed) for seed in range(priors)], Options.read({"trials": trials})
    make_search(options, listings, ())  # imports SciPy
    started = time.process_time()
    search = make_search(options, listings, (), samples)
    done = len(replay(search, made_up))
    each = (time.process_time() - started) / done * 1e3
    print(f"guided, {done} trials of {search.space_size:,}, {priors} priors: {each:.1f} ms a trial")


def main() -> None:
    for kind in CONSTRAINTS:
        time_listing(kind)
    for length, prior_count in ((100, 0), (1000, 0), (100, 4), (1000, 4), (100, 20)):
        time_guided(length, prior_count, prior_trials=2000)


if __name__ == "__main__":
    main()
