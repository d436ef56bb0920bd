"""A routine says what is computed, and each of its variants is one way to compute it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import Any

from clgemm_tuner.model.call_terms import CallTerms
from clgemm_tuner.model.case import Case
from clgemm_tuner.model.composition import AnyPlan
from clgemm_tuner.model.cost import Cost
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.element import Element
from clgemm_tuner.model.errors import DeviceError, TunerError
from clgemm_tuner.model.expression import Condition, all_of, evaluate
from clgemm_tuner.model.flag import Flag, read_flags
from clgemm_tuner.model.interface import Interface, Size
from clgemm_tuner.model.plan import Plan
from clgemm_tuner.model.problem import Options, Problem
from clgemm_tuner.model.space import Space
from clgemm_tuner.model.trial import Candidate, Config
from clgemm_tuner.model.workload import Shape


class Variant(ABC):
    """One implementation of a routine: a kernel template, its parameters, and how to launch it."""

    name: str
    needs: str | None = None  # the name of a feature without which it cannot run
    optional_features: Sequence[str] = ()  # the others that it looks for in `device.features`
    # The least device of each family for which it has other defaults. An export renders those too.
    family_devices: Sequence[Device] = ()
    uses_tensor_cores = False
    is_plugin = False  # if so, this package's own tests have never run it

    def runs_on(self, device: Device) -> bool:
        return self.needs in (None, *device.features)

    def missing_feature(self, device: Device, problem: Problem) -> str | None:
        """Return what the device lacks for this problem's types, in words, or None."""
        return None if self.runs_on(device) else f"the feature {self.needs}"

    def applies_to(self, device: Device, problem: Problem) -> Condition:
        """Return the condition under which it computes a call correctly, if it runs at all."""
        return True

    def why_unusable(
        self, device: Device, problem: Problem, values: Mapping[str, Any]
    ) -> str | None:
        """Return why no configuration can run a call with these arguments, or None."""
        if missing := self.missing_feature(device, problem):
            return f"this device or driver lacks {missing}"
        if not evaluate(self.applies_to(device, problem), values):
            return f"{self.name} does not apply to this call"
        return None

    def suits(self, device: Device, problem: Problem) -> bool:
        """Return whether it is likely to win here. A search gives any other only a few trials."""
        return self.runs_on(device)

    @abstractmethod
    def space(self, device: Device, problem: Problem) -> Space:
        """Return the valid configurations.

        They must not depend on the sizes or transposes, since a winner also runs nearby problems.
        """

    def starting_configs(self, device: Device, problem: Problem) -> Sequence[Config]:
        """Return configurations that are known to be good. Any outside the space are skipped."""
        return ()

    def is_default(self, device: Device, problem: Problem, start: Config) -> Condition:
        """Return the condition under which an untuned call may run this starting configuration."""
        return self.suits(device, problem)

    def defaults(self, device: Device, problem: Problem) -> Iterator[tuple[Condition, Config]]:
        """Yield each configuration that an untuned call may run, with its condition.

        Like `plan_for`, this must not read the problem's sizes.
        """
        for start in self.starting_configs(device, problem):
            yield self.is_default(device, problem, start), start

    def held_bytes(self, problem: Problem, config: Config) -> int:
        """Return about how many bytes of numbers a work-item holds in registers, or 0 if few.

        On Intel's GPUs, this decides how many registers a starting configuration gets.
        """
        return 0

    def cost(self, device: Device, problem: Problem, config: Config) -> Cost | None:
        """Return the terms from which its time is predicted, or None if it has no cost model.

        Like `plan_for`, this must not read the problem's sizes.
        """
        return None

    @abstractmethod
    def plan_for(self, device: Device, problem: Problem, config: Config) -> AnyPlan:
        """Return the launches of a call, or a `ComposedPlan` if it loops or calls other routines.

        This may read the problem's options but not its sizes, which are kernel arguments.
        """


class Routine(ABC):
    """A computation that can be tuned: a library routine, or a user's own kernel."""

    name: str
    variants: Mapping[str, Variant]
    max_distance: float = 6  # an entry this many doublings of the sizes away is not used
    tunes_at_first_call = False  # unless the environment says otherwise

    def spot_checks(self, problem: Problem) -> Sequence[Case]:
        """Return other calls that a winner would also run. It must pass them to be stored."""
        return ()

    def special_checks(self, problem: Problem) -> Sequence[Case]:
        """Return checks with NaN, infinity and extreme values, which compilers may get wrong."""
        return ()

    def rates(self, problem: Problem, time_ms: float) -> dict[str, float]:
        """Return the speed of a call as `gflops`, `gbps` or both."""
        return {}

    def space(self, variant: Variant, device: Device, problem: Problem) -> Space:
        """Return the variant's space, with any parameters that the routine adds to it."""
        return variant.space(device, problem)

    def completed(
        self, variant: Variant, device: Device, problem: Problem, start: Config
    ) -> Config:
        """Return a starting configuration, with values for the parameters that `space` adds."""
        return start

    def starting_configs(self, variant: Variant, device: Device, problem: Problem) -> list[Config]:
        """Return the variant's starting configurations, each of them `completed`."""
        starts = variant.starting_configs(device, problem)
        return [self.completed(variant, device, problem, start) for start in starts]

    def why_unusable(
        self, device: Device, problem: Problem, candidate: Candidate, values: Mapping[str, Any]
    ) -> str | None:
        """Return why the candidate cannot run a call with these arguments, or None if it can."""
        variant = self.variants.get(candidate.variant)
        if variant is None:
            return f"{self.name} has no variant {candidate.variant!r}"
        if reason := variant.why_unusable(device, problem, values):
            return reason
        return self.space(variant, device, problem).violation(candidate.parameters)

    def usable_when(self, device: Device, problem: Problem, candidate: Candidate) -> Condition:
        """Return the condition under which `why_unusable` finds nothing."""
        variant = self.variants.get(candidate.variant)
        if variant is None or variant.missing_feature(device, problem):
            return False
        if (applies := variant.applies_to(device, problem)) is False:
            return False
        return all_of(
            [applies, self.space(variant, device, problem).condition(candidate.parameters)]
        )

    def plan(self, device: Device, problem: Problem, candidate: Candidate) -> AnyPlan:
        return self.variants[candidate.variant].plan_for(device, problem, candidate.parameters)

    def cost(self, device: Device, problem: Problem, candidate: Candidate) -> Cost | None:
        return self.variants[candidate.variant].cost(device, problem, candidate.parameters)

    def cost_kind(self, problem: Problem) -> str | None:
        """Return the name of the problems that share a calibration, or None with no cost model."""
        return None

    def dense_values(self, problem: Problem) -> dict[str, int]:
        """Return the sizes, strides and offsets of a call on densely packed operands."""
        return problem.sizes

    @property
    def feature_names(self) -> set[str]:
        """The features that its variants need or can use."""
        named = ((one.needs, *one.optional_features) for one in self.variants.values())
        return {name for names in named for name in names if name}

    @property
    def family_devices(self) -> list[Device]:
        """The least device of each family for which some variant has other defaults."""
        return [device for one in self.variants.values() for device in one.family_devices]

    def defaults(self, device: Device, problem: Problem) -> Iterator[tuple[Condition, Candidate]]:
        """Yield the candidates for an untuned call, each with its condition.

        Of those whose condition holds and that fit the device, a call runs the one with the
        shortest predicted time, or without a cost model the first.
        """
        for name, variant in self.variants.items():
            for condition, start in variant.defaults(device, problem):
                if condition is not False:
                    yield (
                        condition,
                        Candidate.of(name, self.completed(variant, device, problem, start)),
                    )

    def no_kernel_error(self, device: Device, problem: Problem) -> TunerError:
        """Return the error for a look-up that neither an entry nor a default answers."""
        return DeviceError(
            f"no {self.name} kernel fits the limits of {device.name}; use another device"
        )

    def options_distance(self, problem: Problem, other: Problem) -> float | None:
        """Return the part of `distance` that is due to the options, or None as that does."""
        return 0 if problem.option_items == other.option_items else None

    def distance(self, problem: Problem, other: Problem) -> float | None:
        """Return how far apart two problems are, counted in doublings of a size.

        Return None if the winner of one must not be used for the other.
        """
        doublings = sum(abs(math.log2(size / other.sizes[x])) for x, size in problem.size_items)
        of_options = self.options_distance(problem, other)
        if of_options is None or doublings >= self.max_distance:
            return None
        return doublings + of_options

    def describe(self, problem: Problem) -> str:
        """Return the problem in a few words, such as `xgemm 64x64x64 NN, precision 32`."""
        return str(problem)


class LibraryRoutine(Routine):
    """A routine of this package, which has its own command.

    `tuners/common/routine.py` implements most of this from a routine's `Interface`.
    """

    summary: str
    sizes: Sequence[Size]
    types: Sequence[str]  # the names of the number types that --precision accepts
    problem_flags: Sequence[Flag]
    scalar_flags: Sequence[Flag]  # these affect the timed call, but are not part of the problem
    default_fraction: float = 1
    # Options that no stored problem has, with their defaults. Calls that share a winner differ in
    # them, as scal does from axpy.
    implied_options: Options = MappingProxyType({})
    # The BLAS routines that share its entries, as values of the implied option `operation`.
    operations: Sequence[str] = ()
    key_only_sizes: Sequence[str] = ()  # sizes of the problem that the kernels do not get

    def stored_and_implied(self, problem: Problem) -> tuple[Problem, dict[str, int | str]]:
        """Return the problem whose entries serve this one, and the options that it lacks."""
        options = problem.options
        implied = {name: options.pop(name) for name in self.implied_options if name in options}
        return Problem.of(self.name, problem.sizes, options), implied

    @abstractmethod
    def interface(self, options: Options) -> Interface:
        """Return the operands and scalars of a call. A missing option has its default value."""

    @abstractmethod
    def make_problem(self, sizes: Mapping[str, int], element: Element, options: Options) -> Problem:
        """Return the column-major problem, or raise UsageError if the routine does not support it.

        `options` are those other than the types. A transpose that is left out is N.
        """

    @abstractmethod
    def problem(self, **flags: Any) -> Problem:
        """Return the problem that the parsed values of all `problem_flags` describe."""

    def read_problem(self, given: Mapping[str, Any]) -> Problem:
        """Return the problem for the flags that a user gave, or raise UsageError."""
        return self.problem(**read_flags(self.problem_flags, given))

    @abstractmethod
    def cases(self, problem: Problem, **scalars: Any) -> Sequence[Case]:
        """Return the calls on which every candidate is checked. The first is also timed."""

    @abstractmethod
    def cases_of(self, shape: Shape) -> Sequence[Case]:
        """Return `cases` with a workload's scalars and strides, even scalars that hide errors."""

    def repeating_case(self, shape: Shape, exact: bool, reference: Plan | None) -> Case | None:
        """Return the call as a `RepeatingCase`, or None if the routine has none.

        With `exact`, the data are small integers, so that no sum is rounded.
        """
        return None

    @abstractmethod
    def call_terms(self, problem: Problem) -> CallTerms:
        """Return `dense_values` for any call, in terms of what a caller in C gives."""

    @abstractmethod
    def usual_problems(self) -> list[Problem]:
        """Return the default problem in each precision that the routine supports."""

    def bringup_problems(self, device: Device, precision: int) -> list[dict[str, Any]]:
        """Return the flags of the problems that a bring-up tunes, the most important first."""
        return [{}]

    @abstractmethod
    def option_combinations(self, problem: Problem) -> Iterator[dict[str, int | str]]:
        """Yield the problem's options with every combination of transposes, for C."""

    def called_forms(self, problem: Problem) -> Sequence[Problem]:
        """Return the problem with each set of options that only other routines' plans give it."""
        return ()

    def planned_as(self, problem: Problem) -> Problem:
        """Return the problem that stands for all those with the same plans as this one."""
        return problem

    def has_short_sums(self, problem: Problem) -> Condition:
        """Return the condition under which one accumulator for each result is accurate."""
        return True

    @abstractmethod
    def extension(self, problem: Problem) -> str | None:
        """Return the OpenCL extension that the problem needs, if any."""

    @abstractmethod
    def require(self, device: Device, problem: Problem) -> None:
        """Raise a TunerError if the device does not support the problem's types."""
