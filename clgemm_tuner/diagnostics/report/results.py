"""Collects what the database and the journal have for one device under one driver."""

import contextlib
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from clgemm_tuner import catalog
from clgemm_tuner.diagnostics.report.own_kernels import KernelRun, kernel_runs
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.element import ELEMENTS, GEMM_ELEMENTS, Element, element_from
from clgemm_tuner.model.entry import Entry
from clgemm_tuner.model.errors import DeviceError
from clgemm_tuner.model.fault import Fault, faults_among
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.roofline import Roofline, Work, work_of
from clgemm_tuner.model.trial import Candidate, Trial
from clgemm_tuner.store.database import shipped_sources
from clgemm_tuner.store.fallback import EntryLookup
from clgemm_tuner.store.history import History
from clgemm_tuner.store.validation import described, is_known

_TYPE_NAMES = {32: "single", 64: "double", 16: "half", 3232: "complex", 6464: "double complex"}
_TYPES_IN_ORDER = [*(ELEMENTS[one] for one in _TYPE_NAMES), *GEMM_ELEMENTS]


@dataclass(frozen=True)
class ProblemResult:
    """The best kernel for one problem, compared with the default and with the roofline."""

    problem: Problem
    candidate: Candidate
    time_ms: float
    default_ms: float | None  # None if the journal has no time for the default
    default_failed: bool
    is_stored: bool  # False if the entry is another driver's, so this is the journal's best
    work: Work
    least_ms: float  # the time that the roofline allows
    bound_by: str

    @property
    def share(self) -> float:
        """Return the speed as a fraction of the roofline."""
        return self.least_ms / self.time_ms

    @property
    def default_share(self) -> float | None:
        return self.default_ms and self.least_ms / self.default_ms

    @property
    def speed_up(self) -> float | None:
        return self.default_ms and self.default_ms / self.time_ms

    @property
    def rates(self) -> dict[str, float]:
        return catalog.routine(self.problem.routine).rates(self.problem, self.time_ms)


@dataclass(frozen=True)
class DeviceResults:
    """Everything that the report shows about one device under one driver."""

    device: Device
    history: History
    roofline: Roofline
    problems: list[ProblemResult]
    without_entry: list[Problem]  # problems that have trials but no entry
    faults: list[Fault]
    kernels: Sequence[KernelRun] = ()  # the user's own
    origin: str = ""  # the database's folder, if two databases are compared

    @property
    def driver(self) -> str:
        return self.history.driver

    @property
    def title(self) -> str:
        origin = f", in {self.origin}" if self.origin else ""
        return f"{self.device.name}, driver {self.driver}{origin}"

    @property
    def by_type(self) -> dict[str, list[ProblemResult]]:
        groups: dict[str, list[ProblemResult]] = {}
        for one in self.problems:
            groups.setdefault(type_name(one.work.element), []).append(one)
        return groups

    @property
    def trial_count(self) -> int:
        return sum(map(len, self.searches.values()))

    @property
    def searches(self) -> dict[Problem, list[Trial]]:
        return self.history.trials | self.history.kernel_trials


def type_name(element: Element) -> str:
    return _TYPE_NAMES.get(element.precision or 0, str(element))


def label_of(problem: Problem) -> str:
    """Return the problem's description without its type, which the page shows separately."""
    return described(problem).replace(f", {element_from(problem.options)}", "")


def in_reading_order(problem: Problem) -> tuple[object, ...]:
    """Return a sort key: by type, and then by the number of sizes, so that GEMM comes first."""
    position = _TYPES_IN_ORDER.index(element_from(problem.options))
    return position, -len(problem.size_items), *problem.order()


def collect_results(device: Device, entries: Sequence[Entry], history: History) -> DeviceResults:
    """Combine a device's entries, from any driver, with its history under one driver.

    If two entries are for the same problem, the first is used.
    """
    stored = {one.problem: one for one in reversed(entries) if is_known(one.problem)}
    latest = {x: {one.candidate: one for one in some} for x, some in history.trials.items()}
    bests: dict[Problem, tuple[Candidate, float]] = {}
    for problem, entry in stored.items():
        if entry.driver == history.driver and entry.time_ms > 0:
            bests[problem] = entry.candidate, entry.time_ms
        elif successful := [one for one in latest.get(problem, {}).values() if one.ok]:
            best = min(successful, key=lambda one: one.time_ms)
            bests[problem] = best.candidate, best.time_ms
    works = {problem: work_of(catalog.routine(problem.routine), problem) for problem in bests}
    roofline = Roofline(history.survey, ((works[x], ms) for x, (_, ms) in bests.items()))
    problems = []
    for problem in sorted(bests, key=in_reading_order):
        (candidate, time_ms), work = bests[problem], works[problem]
        default = _default_trial(device, problem, latest.get(problem, {}))
        default_ms = default.time_ms if default and default.ok else None
        problems.append(
            ProblemResult(
                problem,
                candidate,
                time_ms,
                time_ms if default and default.candidate == candidate else default_ms,
                bool(default and not default.ok),
                stored[problem].driver == history.driver,
                work,
                roofline.least_ms(work),
                roofline.bound_by(work),
            )
        )
    without_entry = sorted(history.trials.keys() - bests.keys(), key=in_reading_order)
    faults, kernels = faults_among(history.failures), kernel_runs(entries, history)
    return DeviceResults(device, history, roofline, problems, without_entry, faults, kernels)


def _default_trial(
    device: Device, problem: Problem, trials: Mapping[Candidate, Trial]
) -> Trial | None:
    routine = catalog.routine(problem.routine)
    with contextlib.suppress(DeviceError):
        if trials:
            lookup = EntryLookup(routine, device, problem, routine.dense_values(problem))
            return trials.get(lookup.default(shipped_sources(device)))
    return None


@dataclass(frozen=True)
class ProblemPair:
    """The results for one problem on both sides of a comparison."""

    a: ProblemResult
    b: ProblemResult

    @property
    def speed_up(self) -> float:
        """Return the speed of B relative to A."""
        return self.a.time_ms / self.b.time_ms


class DriverComparison:
    """The problems, faults and shares of the roofline of two sides, A and B."""

    def __init__(self, a: DeviceResults, b: DeviceResults) -> None:
        theirs = {one.problem: one for one in b.problems}
        self.pairs = [
            ProblemPair(one, theirs[one.problem]) for one in a.problems if one.problem in theirs
        ]
        self.speed_up = statistics.geometric_mean([one.speed_up for one in self.pairs] or [1])
        counts = [{one.name: len(one.failures) for one in side.faults} for side in (a, b)]
        kinds = {one.name: one for one in (*a.faults, *b.faults)}
        self.faults: list[tuple[Fault, list[int]]] = [
            (fault, [side.get(name, 0) for side in counts]) for name, fault in kinds.items()
        ]
        # Devices of different capacity are tuned on different problem sizes, but their shares of
        # the roofline can still be compared.
        shares = [_shares(side) for side in (a, b)]
        self.shares = {x: [side.get(x) for side in shares] for x in shares[0] | shares[1]}


def _shares(results: DeviceResults) -> dict[str, float]:
    """Return each routine's best share of the roofline, in the first type that it has."""
    bests: dict[str, ProblemResult] = {}
    for one in results.problems:
        best = bests.setdefault(one.problem.routine, one)
        if one.work.element == best.work.element and one.share > best.share:
            bests[one.problem.routine] = one
    return {routine: one.share for routine, one in bests.items()}
