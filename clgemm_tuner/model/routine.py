"""The mathematics of a routine, and the formulations that compute it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import Any

from clgemm_tuner.model.call_terms import CallTerms
from clgemm_tuner.model.case import Case
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import Condition, all_of, evaluate
from clgemm_tuner.model.flag import Flag, read_flags
from clgemm_tuner.model.plan import Kernel, Plan
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.space import Space
from clgemm_tuner.model.trial import Candidate, Config
from clgemm_tuner.model.workload import Shape

FACTORS = ("alpha", "beta")


class Variant(ABC):
    """One formulation: a template, its parameters, and how to launch it."""

    name: str
    needs: str | None = None  # a feature of the device
    uses_tensor_cores = False
    is_foreign = False  # a plugin's, which no test of this package has seen

    def runs_on(self, device: Device) -> bool:
        return self.needs in (None, *device.features)

    def applies(self, device: Device, problem: Problem) -> Condition:
        """Whether it gives the right result for a call, on a device that it runs on."""
        return True

    def refusal(self, device: Device, problem: Problem, values: Mapping[str, Any]) -> str | None:
        """Why no configuration of it can serve a call with these arguments, if none can."""
        if not self.runs_on(device):
            return f"this device or driver lacks the feature {self.needs}"
        if not evaluate(self.applies(device, problem), values):
            return f"{self.name} does not apply to this call"
        return None

    def suits(self, device: Device, problem: Problem) -> bool:
        """Whether it could win here. One that could not is searched only when pinned."""
        return self.runs_on(device)

    @abstractmethod
    def space(self, device: Device, problem: Problem) -> Space:
        """Sizes and transposes must not narrow it, since a winner serves its neighbours too."""

    def starts(self, device: Device, problem: Problem) -> Sequence[Config]:
        """Configurations known to be good. Those outside the space are passed over."""
        return ()

    def is_default(self, device: Device, problem: Problem, start: Config) -> Condition:
        """Whether an untuned call should run this starting configuration."""
        return self.suits(device, problem)

    def defaults(self, device: Device, problem: Problem) -> Iterator[tuple[Condition, Config]]:
        """What an untuned call could run, and when. Like a plan, it reads no size."""
        for start in self.starts(device, problem):
            yield self.is_default(device, problem, start), start

    def rough_cost(self, device: Device, problem: Problem, config: Config) -> float:
        """In a unit that the routine's variants share, or 0 if unknown. It orders the trials."""
        return 1.0

    @abstractmethod
    def plan(self, device: Device, problem: Problem, config: Config) -> Plan:
        """Reads the problem's options only: sizes reach the kernels as arguments."""


class Routine(ABC):
    """What the tuning loop needs to know of a computation."""

    name: str
    variants: Mapping[str, Variant]

    def spot_checks(self, problem: Problem) -> Sequence[Case]:
        """Other calls that a winner will serve, and must pass before it is stored."""
        return ()

    def special_checks(self, problem: Problem) -> Sequence[Case]:
        """More of them, on NaN, infinity and the like, which a young compiler may get wrong."""
        return ()

    def rates(self, problem: Problem, time_ms: float) -> dict[str, float]:
        """The speed of a call as `gflops`, `gbps` or both."""
        return {}

    def misfit(
        self, device: Device, problem: Problem, candidate: Candidate, values: Mapping[str, Any]
    ) -> str | None:
        """Why `candidate` cannot serve a call with these arguments, if it cannot."""
        variant = self.variants.get(candidate.variant)
        if variant is None:
            return f"{self.name} has no variant {candidate.variant!r}"
        if refusal := variant.refusal(device, problem, values):
            return refusal
        return variant.space(device, problem).violation(candidate.parameters)

    def fit(self, device: Device, problem: Problem, candidate: Candidate) -> Condition:
        """The calls for which `misfit` finds nothing."""
        variant = self.variants.get(candidate.variant)
        if variant is None or not variant.runs_on(device):
            return False
        if (applies := variant.applies(device, problem)) is False:
            return False
        return all_of([applies, variant.space(device, problem).condition(candidate.parameters)])

    def plan(self, device: Device, problem: Problem, candidate: Candidate) -> Plan:
        return self.variants[candidate.variant].plan(device, problem, candidate.parameters)


class LibraryRoutine(Routine):
    """A routine with a command of its own, whose winners the database keeps."""

    summary: str
    problem_flags: Sequence[Flag]
    scalar_flags: Sequence[Flag] = ()  # part of the timed call, but not of the problem
    default_fraction: float = 1
    probed_with: str | None = None  # the extension without which no probe is built
    furthest_neighbour: float = 6  # doublings of the sizes, added up
    tunes_at_first_call = False  # unless the environment says otherwise
    # Of a problem that lacks them. Calls that borrow its winner, as scal does, give others.
    implied_options: Mapping[str, int | str] = MappingProxyType({})
    key_only_sizes: Sequence[str] = ()  # that a launch is not given, since others stand for them

    @abstractmethod
    def problem(self, **flags: Any) -> Problem:
        """The problem that the values of all `problem_flags` describe."""

    def read_problem(self, given: Mapping[str, Any]) -> Problem:
        """From what a user gave of those flags. Raises UsageError for a wrong value."""
        return self.problem(**read_flags(self.problem_flags, given))

    @abstractmethod
    def cases(self, problem: Problem, **scalars: Any) -> Sequence[Case]:
        """The calls on which every candidate is checked. The first is also timed."""

    @abstractmethod
    def cases_of(self, shape: Shape) -> Sequence[Case]:
        """Like `cases`, with a workload's factors and strides, even factors that hide faults."""

    def repeating_case(self, shape: Shape, exact: bool, reference: Plan | None) -> Case | None:
        """The call as a `RepeatingCase`, if the routine has one. `exact` data round no sum."""
        return None

    @abstractmethod
    def dense_values(self, problem: Problem) -> dict[str, int]:
        """The sizes, strides and offsets of a call on whole, tightly packed operands."""

    @abstractmethod
    def call_terms(self, problem: Problem) -> CallTerms:
        """The same for any call: in terms of its sizes, and of what its caller may give."""

    @abstractmethod
    def usual_problems(self) -> list[Problem]:
        """One in each type that a host library may ask for, tuned or not."""

    def key_problems(self, device: Device, precision: int) -> list[dict[str, Any]]:
        """The flags of those that a bring-up tunes, the one that matters most first."""
        return [{}]

    @abstractmethod
    def spellings(self, problem: Problem) -> Iterator[dict[str, int | str]]:
        """The options of the calls that a host library which makes this one would make too."""

    def planned_as(self, problem: Problem) -> Problem:
        """The first of the problems that have the same plans."""
        return problem

    @abstractmethod
    def extension(self, problem: Problem) -> str | None:
        """What a device must list to run it."""

    @abstractmethod
    def require(self, device: Device, problem: Problem) -> None:
        """Raises UsageError if the device lacks a feature that the problem needs."""

    def probes(self) -> Mapping[str, Kernel]:
        """The features that its variants could use. A device has those whose kernel builds."""
        return {}

    def defaults(self, device: Device, problem: Problem) -> Iterator[tuple[Condition, Candidate]]:
        """What an untuned call runs: the first whose condition holds and that fits the device."""
        for name, variant in self.variants.items():
            for condition, start in variant.defaults(device, problem):
                if condition is not False:
                    yield condition, Candidate.of(name, start)

    @abstractmethod
    def unlikeness(self, problem: Problem, other: Problem) -> float | None:
        """Of their options, in doublings of a size. None if `other`'s winner must not serve."""

    def distance(self, problem: Problem, other: Problem) -> float | None:
        """In doublings. None if a winner of one must not serve the other."""
        doublings = sum(abs(math.log2(size / other.sizes[x])) for x, size in problem.size_items)
        unlikeness = self.unlikeness(problem, other)
        if unlikeness is None or doublings >= self.furthest_neighbour:
            return None
        return doublings + unlikeness

    @abstractmethod
    def describe(self, problem: Problem) -> str:
        """The problem in a few words."""
