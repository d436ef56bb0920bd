"""Finds the default configuration, whose results stand in for a reference that was not given."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.space import Space, as_declared
from clgemm_tuner.model.trial import Candidate, CandidateFailure, Status, Trial
from clgemm_tuner.tuning.evaluator import Evaluator
from clgemm_tuner.tuning.executor import Executor
from clgemm_tuner.tuning.request import Request
from clgemm_tuner.tuning.result import nothing_worked
from clgemm_tuner.tuning.target import Target

_TRIED_OF_EACH = 8


class UncheckedWarning(UserWarning):
    """Candidates were compared with one of their own number, and not with a known result."""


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


def first_that_runs(candidates: Sequence[Candidate], target: Target, executor: Executor) -> Request:
    """Return the request of the first candidate that builds, and runs without a fault."""
    failures = []
    for candidate in candidates:
        try:
            request = target.request(candidate)
            if not (failure := executor.run(Evaluator.check, request)):
                return request
        except CandidateFailure as error:
            failure = error.trial(candidate)
        failures.append(failure)
        if failure.status is Status.TIMEOUT:  # the others might each take as long
            break
    raise nothing_worked(failures)


def warn_of_no_reference(default: Candidate, trials: Sequence[Trial]) -> None:
    """Say what the candidates were compared with, and whether that looks like the wrong one."""
    message = (
        f"no reference was given, so the candidates were compared with the default, {default}. "
        "A mistake that it shares with them was not detected"
    )
    wrong = sum(trial.status is Status.WRONG for trial in trials)
    if wrong > sum(trial.ok for trial in trials):
        message += (
            f". Most of them ({wrong:,}) differ from it: the default may be wrong, the "
            "tolerances too tight, or the parameters may change what is read or written"
        )
    warnings.warn(message, UncheckedWarning, stacklevel=2)
