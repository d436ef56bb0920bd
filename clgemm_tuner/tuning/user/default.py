"""Finds the default configuration, whose results stand in for a reference that was not given."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from clgemm_tuner.model.errors import UsageError, warn_caller
from clgemm_tuner.model.space import Space, as_declared
from clgemm_tuner.model.trial import Candidate, CandidateFailure, Status, Trial
from clgemm_tuner.tuning.evaluator import Evaluator
from clgemm_tuner.tuning.executor import Executor
from clgemm_tuner.tuning.request import Request
from clgemm_tuner.tuning.result import nothing_worked
from clgemm_tuner.tuning.target import Target

_TRIED_OF_EACH = 8


def possible_defaults(name: str, space: Space, given: Mapping[str, Any] | None) -> list[Candidate]:
    """Return the first valid configuration that has the given values, and then a few others.

    The first values are usually the simplest. But they may all fail, so some are drawn at random.
    """
    if not isinstance(given, Mapping | None):
        raise UsageError("default must map parameters to their values, as in {'A': 1}")
    if unknown := [x for x in given or () if not as_declared(str(x), space.parameters)]:
        raise UsageError(f"the default has {unknown[0]!r}, which is not a parameter; leave it out")
    listing = space.listing(space.pinned_values(given or {}, name))
    if not len(listing):
        kind = "with the default's values " * bool(given)
        raise UsageError(f"no configuration {kind}meets all the constraints; loosen them")
    count = min(len(listing), _TRIED_OF_EACH)
    indices = [*range(count), *np.random.default_rng(0).choice(len(listing), count, replace=False)]
    return [Candidate.of(name, listing.config(index)) for index in dict.fromkeys(indices)]


def first_that_works(
    candidates: Sequence[Candidate], target: Target, executor: Executor
) -> Request:
    """Return the request of the first candidate that runs without a fault, and computes something.

    If none changes an array to anything but NaN, return the first that runs.
    """
    failures, idle = list[Trial](), None
    for candidate in candidates:
        try:
            request = target.request(candidate)
            if executor.run(_has_results, request):
                return request
            idle = idle or request
        except CandidateFailure as failure:
            failures.append(failure.trial(candidate))
            if failure.status is Status.TIMEOUT:  # the others might each take as long
                break
    if not idle:
        raise nothing_worked(failures)
    warn_caller(
        "the kernel changes no array, or gives only NaN, so comparing its results shows little"
    )
    return idle


def _has_results(evaluator: Evaluator, request: Request) -> bool:
    with evaluator.built(request) as plan:
        return bool(plan.call("has_results"))


def warn_of_no_reference(default: Candidate, trials: Sequence[Trial]) -> None:
    """Say what the candidates were compared with, and how many of them contradict it."""
    message = (
        f"no reference was given, so the candidates were compared with the default, {default}. "
        "A mistake that it shares with them was not detected"
    )
    if wrong := sum(trial.status is Status.WRONG for trial in trials):
        message += (
            f". {wrong:,} of {len(trials):,} differ from it: they or the default may be wrong, the "
            "tolerances too tight, or the parameters may change what is read or written"
        )
    warn_caller(message)
