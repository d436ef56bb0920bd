"""Analyses the journal's trials: how the searches converged, and which parameters mattered."""

import math
import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.trial import Trial, Value

Trials = Mapping[Problem, Sequence[Trial]]
MIN_TRIALS = 12  # of one variant, to estimate which parameters matter
_MIN_SHARE = 0.02


@dataclass(frozen=True)
class Influence:
    """How much one parameter affects the time."""

    parameter: str
    share: float  # of the variance of the logarithm of the time
    best: Value  # the value that is fastest on average


@dataclass(frozen=True)
class Influences:
    """The parameters that affect the time of one variant."""

    routine: str
    variant: str
    trials: int
    parameters: list[Influence]  # the strongest first


def convergence(trials: Trials) -> dict[str, list[list[float]]]:
    """Return a curve for each problem, grouped by routine.

    A curve gives the best speed after each trial, as a fraction of the final best speed.
    """
    curves = defaultdict(list)
    for problem, some in trials.items():
        bests = np.minimum.accumulate([one.time_ms for one in some])
        if len(some) > 1 and 0 < bests[-1] < math.inf:
            curves[problem.routine].append((bests[-1] / bests).tolist())
    return dict(sorted(curves.items(), key=lambda item: -sum(map(len, item[1]))))


def influences(trials: Trials) -> list[Influences]:
    """Return the influential parameters of each variant that has enough trials.

    A variant's trials are pooled over all problems, each relative to its own problem's mean time.
    """
    by_routine_and_variant = defaultdict[tuple[str, str], list[list[Trial]]](list)
    for problem, some in trials.items():
        by_variant = defaultdict(list)
        for trial in {one.candidate: one for one in some}.values():
            if trial.ok and trial.time_ms > 0:
                by_variant[trial.candidate.variant].append(trial)
        for variant, successful in by_variant.items():
            by_routine_and_variant[problem.routine, variant] += (
                [successful] if successful[1:] else []
            )
    found = [
        Influences(*key, count, _strongest(groups))
        for key, groups in by_routine_and_variant.items()
        if (count := sum(map(len, groups))) >= MIN_TRIALS
    ]
    return sorted((one for one in found if one.parameters), key=lambda one: -one.trials)


def _strongest(groups: Sequence[Sequence[Trial]]) -> list[Influence]:
    offsets = defaultdict[str, defaultdict[Value, list[float]]](lambda: defaultdict(list))
    for group in groups:
        mean = statistics.fmean(math.log(one.time_ms) for one in group)
        for trial in group:
            for name, value in trial.candidate.items:
                offsets[name][value].append(math.log(trial.time_ms) - mean)
    found = [
        Influence(name, share, min(by_value, key=lambda x: statistics.fmean(by_value[x])))
        for name, by_value in offsets.items()
        if (share := _explained(list(by_value.values()), len(groups))) >= _MIN_SHARE
    ]
    return sorted(found, key=lambda one: -one.share)


def _explained(samples: Sequence[Sequence[float]], means_taken: int) -> float:
    """Return the share of variance explained, as omega squared.

    Unlike eta squared, it does not favour a parameter for having many values.
    """
    everything = np.concatenate(samples)
    total = float(everything.var() * len(everything))
    within = sum(float(np.var(some)) * len(some) for some in samples)
    freedom = len(everything) - len(samples) - (means_taken - 1)
    if freedom <= 0 or total < 1e-12:
        return 0
    noise = within / freedom
    return (total - within - (len(samples) - 1) * noise) / (total + noise)
