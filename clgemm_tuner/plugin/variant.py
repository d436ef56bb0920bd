"""A vendor's formulation as a variant like any other."""

import functools
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from clgemm_tuner.model import plan as plans
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import Condition, Expression, Integer, maximum
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import LibraryRoutine, Variant
from clgemm_tuner.model.space import Space
from clgemm_tuner.model.template import render_from
from clgemm_tuner.model.trial import Config
from clgemm_tuner.plugin.blame import blaming
from clgemm_tuner.plugin.call import Call, DeviceView, Factor
from clgemm_tuner.plugin.declarations import require_sound_space, taken_options
from clgemm_tuner.plugin.formulation import Formulation, Launch, Scratch
from clgemm_tuner.plugin.number import term_of


class PluginVariant(Variant):
    """Making one raises UsageError if the formulation's declarations are unsound."""

    is_foreign = True

    def __init__(self, formulation: Formulation, routine: LibraryRoutine) -> None:
        self.name, self._formulation, self._routine = formulation.name, formulation, routine
        self._folder = Path(inspect.getfile(type(formulation))).parent
        self._call = functools.cache(self._new_call)
        self._space = functools.cache(self._new_space)
        with self._blamed():
            self._taken = taken_options(formulation, routine)
            require_sound_space(formulation, routine)
            self._template = (self._folder / formulation.template).resolve(strict=True)

    def applies(self, device: Device, problem: Problem) -> Condition:
        if (call := self._call(device, problem.sizeless)) is None:
            return False
        with self._blamed():
            return _condition(self._formulation.applies(DeviceView.of(device), call))

    def space(self, device: Device, problem: Problem) -> Space:
        return self._space(device, problem.sizeless)

    def starts(self, device: Device, problem: Problem) -> Sequence[Config]:
        """A pool is all that a short run tries, so one stands in if none of them fits."""
        if self.applies(device, problem) is False:
            return ()
        space = self.space(device, problem)
        if fitting := [one for one in self._formulation.starts if not space.violation(one)]:
            return fitting
        return [listing.config(len(listing) // 2)] if len(listing := space.listing()) else []

    def defaults(self, device: Device, problem: Problem) -> Iterator[tuple[Condition, Config]]:
        """None, since a default runs unchecked."""
        return iter(())

    def rough_cost(self, device: Device, problem: Problem, config: Config) -> float:
        return 0

    def plan(self, device: Device, problem: Problem, config: Config) -> plans.Plan:
        call, view = self._call(device, problem.sizeless), DeviceView.of(device)
        assert call is not None
        with blaming(f"the template {self._template}"):
            source = render_from(self._template, device=view, **call.options, **config)
        with self._blamed():
            launches = self._formulation.plan(view, call, config)
            if not launches:
                raise ValueError("its plan has no launch")
            return plans.Plan(tuple(_launch(x, source) for x in launches), _scratch(launches))

    def _new_call(self, device: Device, sizeless: Problem) -> Call | None:
        """None for options that the formulation does not take, even those of a later release."""
        options = {**self._routine.implied_options, **self._routine.planned_as(sizeless).options}
        if any(value not in self._taken.get(name, ()) for name, value in options.items()):
            return None
        return Call(self._routine, device, sizeless, options)

    def _new_space(self, device: Device, sizeless: Problem) -> Space:
        formulation, call = self._formulation, self._call(device, sizeless)
        if call is None:
            return Space(formulation.parameters, {"it takes these options": lambda: False})
        view = DeviceView.of(device)

        def groups_fit(**config: Any) -> bool:
            launches = formulation.plan(view, call, config)
            return all(device.holds_group(*map(int, one.local_size)) for one in launches)

        rules = {**formulation.constraints, "its groups fit the device": groups_fit}
        given = {"device": view, "options": call.options}
        with self._blamed():
            bound = {name: self._with(rule, given) for name, rule in rules.items()}
            return Space(formulation.parameters, bound)

    def _with(self, rule: Callable[..., Any], given: Mapping[str, Any]) -> Any:
        wanted = given.keys() & inspect.signature(rule).parameters.keys()
        return self._blamed()(functools.partial(rule, **{name: given[name] for name in wanted}))

    def _blamed(self) -> Any:
        return blaming(f"the formulation {self.name}", self._folder)


def _condition(value: Any) -> Condition:
    term = term_of(value)
    return term if isinstance(term, Expression) else bool(term)


def _size(value: Any) -> Integer:
    """Never negative, which a `size_t` would take for a huge one."""
    return maximum(term_of(value), 0)


def _scratch(launches: Sequence[Launch]) -> tuple[plans.Scratch, ...]:
    """Each is as large as any launch asks."""
    sizes: dict[str, Integer] = {}
    for one in (x for launch in launches for x in launch.arguments if isinstance(x, Scratch)):
        name, size = _scratch_name(one), _size(one.size)
        sizes[name] = size if sizes.get(name, size) == size else maximum(sizes[name], size)
    return tuple(plans.Scratch(name, size) for name, size in sizes.items())


def _scratch_name(scratch: Scratch) -> str:
    """Apart from the operands' names."""
    return f"scratch_{scratch.name}"


def _launch(launch: Launch, source: str) -> plans.Launch:
    whole, group = tuple(map(_size, launch.global_size)), tuple(map(int, launch.local_size))
    if not 1 <= len(whole) == len(group) <= 3:
        raise ValueError("global_size and local_size must both have one, two or three extents")
    if min(group) < 1:
        raise ValueError("each extent of local_size must be at least 1")
    if isinstance(launch.build_options, str):
        raise TypeError("build_options is a list of options")
    kernel = plans.Kernel(launch.kernel, source, tuple(launch.build_options))
    arguments = tuple(map(_argument, launch.arguments))
    return plans.Launch(kernel, whole, group, arguments, _condition(launch.when))


def _argument(given: Any) -> plans.Buffer | plans.Scalar:
    if isinstance(given, Scratch):
        return plans.Buffer(_scratch_name(given))
    if isinstance(given, Factor):
        return given.argument
    if isinstance(given, plans.Buffer):
        return given
    if isinstance(given, np.generic):
        raise TypeError(f"{given!r} would be passed as a long; give a Python integer")
    term: Integer = term_of(given)
    return plans.Scalar("int64", term)
