"""Fits the factors of the cost model to a device's measured times.

The logarithm of a term's factor is the sum of three unknowns: one that all variants share, one of
the variant, and one of the kernel. Each is drawn towards 0, the more specific the more strongly. So
a few trials correct the device's general speed, and many also tell its kernels apart.
"""

import datetime
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clgemm_tuner.model.cost import (
    LEAST_FACTOR,
    MOST_FACTOR,
    OVERLAP_LOSS,
    Calibration,
    Factors,
    Floats,
    Resource,
    overlapped,
    scopes_of,
)
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.prediction import cost_model
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import Routine
from clgemm_tuner.model.trial import Candidate, Trial
from clgemm_tuner.store.sources import Sources

Times = Mapping[Problem, Mapping[Candidate, float]]  # in milliseconds
_FEWEST_TRIALS, _MOST_PROBLEMS, _MOST_CANDIDATES = 8, 300, 40
_FEWEST_FOR_A_ROW = 3  # times of one kernel
# The standard deviations of the unknowns and of a measurement, as logarithms.
_GENERAL_SPREAD, _VARIANT_SPREAD, _KERNEL_SPREAD, _NOISE = 1.0, 0.5, 0.2, 0.12
_WITH_A_PRIOR = 0.3  # of the spreads, if another calibration is the starting point
_SAME_FOR_A_PROBLEM = 0.5  # of an error that all its candidates share, which misleads no choice
_WORTH_STORING = 0.01


class _Sample(NamedTuple):
    problem: int
    ns: float
    weight: float


def best_times(trials: Mapping[Problem, Iterable[Trial]]) -> Times:
    """Return the times of each problem's fastest candidates, few enough to fit quickly."""
    times = {}
    for problem, own in list(trials.items())[:_MOST_PROBLEMS]:
        fastest = sorted(own, key=lambda one: one.time_ms)[:_MOST_CANDIDATES]
        times[problem] = {one.candidate: one.time_ms for one in fastest if one.ok}
    return times


def calibrations(
    routine: Routine, device: Device, times: Times, timing: str, prior: Sources
) -> list[Calibration]:
    """Return a calibration for each kind of numbers that has enough times.

    Where the times say little, a factor stays as the calibrations of `prior` have it.
    """
    by_kind = defaultdict[str, dict[Problem, Mapping[Candidate, float]]](dict)
    for problem, own in times.items():
        if problem.routine == routine.name and (kind := routine.cost_kind(problem)):
            by_kind[kind][problem] = own
    found, today = [], datetime.datetime.now(datetime.UTC).date().isoformat()
    for kind, own_times in by_kind.items():
        earlier = prior.calibration(routine.name, kind)
        fit = _Fit(routine, device, own_times, earlier)
        if len(fit.samples) >= _FEWEST_TRIALS:
            count = max(len(fit.samples), earlier.trials if earlier else 0)
            measured = device.driver, today, count, timing
            found.append(Calibration(routine.name, kind, *measured, tuple(fit.rows())))
    return found


class _Fit:
    def __init__(
        self, routine: Routine, device: Device, times: Times, prior: Calibration | None
    ) -> None:
        self._prior, self.samples = prior, list[_Sample]()
        self._timed = Counter[Candidate]()
        self._unknowns: dict[tuple[Candidate, str], int] = {}
        # For each term of each sample: its time, its place in `overlapped`'s rows, its unknowns.
        term_ns, slots, unknowns = [], [], []
        for number, (problem, own) in enumerate(times.items()):
            model = cost_model(routine, device, problem.sizeless)
            values = routine.dense_values(problem)
            best_ms = min(own.values(), default=0)
            for candidate, time_ms in own.items():
                is_valid = time_ms > 0 and not routine.why_unusable(
                    device, problem, candidate, values
                )
                if not (table := is_valid and model.table_of(candidate)):
                    continue
                (cost,) = table.costs
                self._timed[cost.kernel] += 1
                each_ns = table.amounts(values)[1] * table.rates(prior)
                for term, ns in zip(cost.terms, each_ns.tolist(), strict=True):
                    if ns > 0:
                        term_ns.append(ns)
                        slots.append(len(self.samples) * len(Resource) + term.resource)
                        unknowns.append(
                            [self._unknown(x, term.name) for x in scopes_of(cost.kernel)]
                        )
                # The choice is between the fastest, so those matter most.
                self.samples.append(_Sample(number, time_ms * 1e6, max(best_ms / time_ms, 0.25)))
        self._term_ns, self._slots, self._places = map(np.array, (term_ns, slots, unknowns))

    def rows(self) -> Iterator[Factors]:
        """Yield the factors, without those that a more general row already gives."""
        logarithms = dict(zip(self._unknowns, self._solve().tolist(), strict=True))
        prior = self._prior.by_scope if self._prior else {}
        names = defaultdict[Candidate, set[str]](set)
        for kernel, name in (*logarithms, *((x, name) for x in prior for name in prior[x])):
            names[kernel].add(name)

        def factor(scopes: Sequence[Candidate], name: str) -> float:
            earlier = [prior[x][name] for x in scopes if name in prior.get(x, {})]
            value = [1, *earlier][-1] * np.exp(sum(logarithms.get((x, name), 0) for x in scopes))
            return float(f"{np.clip(value, LEAST_FACTOR, MOST_FACTOR):.3g}")

        for kernel in sorted(names, key=str):
            scopes = scopes_of(kernel)
            pairs = {x: (factor(scopes, x), factor(scopes[:-1], x)) for x in sorted(names[kernel])}
            own = {x: new for x, (new, old) in pairs.items() if abs(new / old - 1) > _WORTH_STORING}
            is_rare = (
                kernel.items and kernel not in prior and self._timed[kernel] < _FEWEST_FOR_A_ROW
            )
            if own and not is_rare:
                yield Factors(own, kernel.variant, kernel.parameters)

    def _unknown(self, kernel: Candidate, name: str) -> int:
        return self._unknowns.setdefault((kernel, name), len(self._unknowns))

    def _solve(self) -> Floats:
        from scipy.optimize import minimize  # SciPy is slow to import

        problems, measured, weights = map(np.array, zip(*self.samples, strict=True))
        by_depth = (_GENERAL_SPREAD, _VARIANT_SPREAD, _KERNEL_SPREAD)
        spreads = np.array([by_depth[len(scopes_of(kernel)) - 1] for kernel, _ in self._unknowns])
        spreads *= _WITH_A_PRIOR if self._prior else 1
        totals = np.maximum(np.bincount(problems, weights), 1e-9)

        def without_shared(errors: Floats) -> Floats:
            shared = np.bincount(problems, weights * errors) / totals
            return np.asarray(errors - _SAME_FOR_A_PROBLEM * shared[problems])

        def loss(scaled: Floats) -> tuple[float, Floats]:
            term_ns = self._term_ns * np.exp((scaled * spreads)[self._places].sum(axis=1))
            busy = np.bincount(self._slots, term_ns, len(measured) * len(Resource))
            busy = busy.reshape(-1, len(Resource))
            predicted = overlapped(busy)
            errors = without_shared(np.log(predicted / measured)) / _NOISE
            softened = np.sqrt(1 + errors * errors)  # an outlier counts linearly
            pull = weights * without_shared(errors / softened) / _NOISE / predicted
            by_term = (_slopes(busy) * pull[:, None]).ravel()[self._slots] * term_ns
            gradient = np.bincount(self._places.ravel(), np.repeat(by_term, 3), len(spreads))
            return weights @ softened + scaled @ scaled / 2, gradient * spreads + scaled

        found = minimize(
            loss, np.zeros(len(spreads)), jac=True, method="L-BFGS-B", options={"maxiter": 600}
        )
        return np.asarray(found.x * spreads)


def _slopes(busy_ns: NDArray[Any]) -> Floats:
    """Return the derivatives of `overlapped` by the time of each resource."""
    others = busy_ns[:, 1:]
    shares = others / others.max(axis=1, initial=1)[:, None]
    slopes = 2 * OVERLAP_LOSS * shares
    of_the_busiest = 1 - OVERLAP_LOSS - OVERLAP_LOSS * (shares * shares).sum(axis=1)
    slopes[np.arange(len(others)), others.argmax(axis=1)] += of_the_busiest
    return np.column_stack([np.ones(len(others)), slopes])
