"""Applies `--variant` and `--set`, which pin a search to a variant or to parameter values."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import Routine, Variant
from clgemm_tuner.model.space import Space, as_declared
from clgemm_tuner.model.trial import Config


class Pinned(NamedTuple):
    variant: Variant
    space: Space
    values: Config


class Pins(NamedTuple):
    """The variant and the parameter values as the user typed them, in any letter case."""

    variant: str | None
    settings: Mapping[str, Any]

    def applied(
        self,
        routine: Routine,
        device: Device,
        problem: Problem,
        arguments: Mapping[str, Any],
        only_likely: bool = True,
    ) -> list[Pinned]:
        """Return the variants that can run, and raise UsageError if none can.

        With `only_likely` they are those that suit the device, if any does.
        """
        named = self._named(routine)
        refusals = {one: one.why_unusable(device, problem, arguments) for one in named}
        spaces = {one: routine.space(one, device, problem) for one in named if not refusals[one]}
        if not spaces:
            raise UsageError(f"{refusals[named[0]]}; choose another variant")
        able = [one for one, space in spaces.items() if self._has_parameters_in(space)]
        if not able:
            known = "; ".join(f"{x.name} has {', '.join(y.parameters)}" for x, y in spaces.items())
            raise UsageError(f"{self._why_no_variant(spaces.values())}: {known}")
        found, errors = [], []
        for one in [one for one in able if only_likely and one.suits(device, problem)] or able:
            try:
                values = spaces[one].pinned_values(self.settings, one.name)
                found.append(Pinned(one, spaces[one], values))
            except UsageError as error:  # another variant may have the value
                errors.append(error)
        if not found:
            raise errors[0]
        return found

    def _named(self, routine: Routine) -> list[Variant]:
        if not self.variant:
            return list(routine.variants.values())
        if (name := as_declared(self.variant, routine.variants)) is None:
            known = ", ".join(routine.variants)
            raise UsageError(f"there is no variant {self.variant!r}; the variants are {known}")
        return [routine.variants[name]]

    def _why_no_variant(self, spaces: Iterable[Space]) -> str:
        declared = [name for space in spaces for name in space.parameters]
        if unknown := [name for name in self.settings if not as_declared(name, declared)]:
            return f"there is no parameter {' or '.join(unknown)}"
        return f"no variant has all of {', '.join(self.settings)}"

    def _has_parameters_in(self, space: Space) -> bool:
        return all(as_declared(name, space.parameters) for name in self.settings)
