"""All that the database and the journal know of one device under one driver."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from clgemm_tuner import catalog
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.element import ELEMENTS, GEMM_ELEMENTS, Element, element_from
from clgemm_tuner.model.entry import Entry
from clgemm_tuner.model.errors import DeviceError
from clgemm_tuner.model.fault import Fault, faults_among
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.roofline import Demand, Roofline, demand_of
from clgemm_tuner.model.trial import Candidate, Trial
from clgemm_tuner.store.fallback import Question
from clgemm_tuner.store.history import History
from clgemm_tuner.store.vetting import described, is_known

_TYPE_NAMES = {32: "single", 64: "double", 16: "half", 3232: "complex", 6464: "double complex"}
_TYPES_IN_ORDER = [*(ELEMENTS[one] for one in _TYPE_NAMES), *GEMM_ELEMENTS]


@dataclass(frozen=True)
class Standing:
    """Of one problem."""

    problem: Problem
    candidate: Candidate
    time_ms: float
    default_ms: float | None  # none unless the journal has a time for it
    default_failed: bool
    is_stored: bool  # else another driver's entry has taken its place, and it is the journal's best
    demand: Demand
    least_ms: float
    bound_by: str

    @property
    def share(self) -> float:
        """Of the roofline."""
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
class Dossier:
    device: Device
    history: History
    roofline: Roofline
    standings: list[Standing]
    lacking: list[Problem]  # with trials, and no entry
    faults: list[Fault]
    origin: str = ""  # its database, where that tells two sides apart

    @property
    def driver(self) -> str:
        return self.history.driver

    @property
    def title(self) -> str:
        return f"{self.device.name}, driver {self.driver}" + f", in {self.origin}" * bool(
            self.origin
        )

    @property
    def by_type(self) -> dict[str, list[Standing]]:
        groups: dict[str, list[Standing]] = {}
        for one in self.standings:
            groups.setdefault(type_name(one.demand.element), []).append(one)
        return groups

    @property
    def trial_count(self) -> int:
        return sum(map(len, self.history.trials.values()))


def type_name(element: Element) -> str:
    return _TYPE_NAMES.get(element.precision or 0, str(element))


def label_of(problem: Problem) -> str:
    """Where its type is said elsewhere."""
    return described(problem).replace(f", {element_from(problem.options)}", "")


def in_reading_order(problem: Problem) -> tuple[object, ...]:
    """By type, and then those with the most sizes first: GEMM."""
    place = _TYPES_IN_ORDER.index(element_from(problem.options))
    return place, -len(problem.size_items), *problem.order()


def dossier_of(device: Device, entries: Sequence[Entry], history: History) -> Dossier:
    """`entries` are the device's, of any driver. Of two for one problem, the first counts."""
    stored = {one.problem: one for one in reversed(entries) if is_known(one.problem)}
    latest = {x: {one.candidate: one for one in some} for x, some in history.trials.items()}
    bests: dict[Problem, tuple[Candidate, float]] = {}
    for problem, entry in stored.items():
        if entry.driver == history.driver and entry.time_ms > 0:
            bests[problem] = entry.candidate, entry.time_ms
        elif sound := [one for one in latest.get(problem, {}).values() if one.ok]:
            best = min(sound, key=lambda one: one.time_ms)
            bests[problem] = best.candidate, best.time_ms
    demands = {problem: demand_of(catalog.routine(problem.routine), problem) for problem in bests}
    roofline = Roofline(history.survey, ((demands[x], ms) for x, (_, ms) in bests.items()))
    standings = []
    for problem in sorted(bests, key=in_reading_order):
        (candidate, time_ms), demand = bests[problem], demands[problem]
        default = _default_trial(device, problem, latest.get(problem, {}))
        default_ms = default.time_ms if default and default.ok else None
        standings.append(
            Standing(
                problem,
                candidate,
                time_ms,
                time_ms if default and default.candidate == candidate else default_ms,
                bool(default and not default.ok),
                stored[problem].driver == history.driver,
                demand,
                roofline.least_ms(demand),
                roofline.bound_by(demand),
            )
        )
    lacking = sorted(history.trials.keys() - bests.keys(), key=in_reading_order)
    return Dossier(device, history, roofline, standings, lacking, faults_among(history.failures))


def _default_trial(
    device: Device, problem: Problem, trials: Mapping[Candidate, Trial]
) -> Trial | None:
    routine = catalog.routine(problem.routine)
    with contextlib.suppress(DeviceError):
        if trials:
            return trials.get(
                Question(routine, device, problem, routine.dense_values(problem)).default()
            )
    return None
