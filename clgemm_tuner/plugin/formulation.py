"""The base class of a plugin's variants, which declare their template and parameters as data."""

import contextlib
import functools
import inspect
import re
import traceback
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.expression import Condition, Expression, Integer, all_of, maximum
from clgemm_tuner.model.flag import Flag, one_of
from clgemm_tuner.model.plan import Buffer, Kernel, Launch, Plan, Scalar, Scratch
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import LibraryRoutine, Variant
from clgemm_tuner.model.space import Space, require_listable
from clgemm_tuner.model.template import render_from
from clgemm_tuner.model.trial import Config
from clgemm_tuner.plugin.call import CallView, DeviceView, ScalarArgument, expression_of

_VALID_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,63}")
# Templates, constraints and tables of trials already use these names.
_RESERVED_PARAMETERS = ("device", "options", "variant", "status", "time_ms", "log")
_DECLARED = ("name", "routine", "template", "parameters", "constraints", "starts", "options")


class TemplateLaunch(Launch):
    """A launch of the template's kernel of this name. It is public as `plugin.Launch`.

    Calls for which `when` is false skip it.
    """

    def __init__(
        self,
        kernel: str,
        *,
        global_size: Sequence[Any],
        local_size: Sequence[int],
        arguments: Sequence[Any],
        build_options: Sequence[str] = (),
        when: Any = True,
    ) -> None:
        whole, group = tuple(map(_size, global_size)), tuple(map(int, local_size))
        if not 1 <= len(whole) == len(group) <= 3:
            raise ValueError("global_size and local_size must both have one, two or three extents")
        if min(group) < 1:
            raise ValueError("each extent of local_size must be at least 1")
        if isinstance(build_options, str):
            raise TypeError("build_options must be a list of options, not a string")
        # The prefix keeps a scratch buffer's name apart from those of the operands.
        arguments = [
            Scratch(f"scratch_{one.name}", _size(one.size)) if isinstance(one, Scratch) else one
            for one in arguments
        ]
        self.group = group
        self.scratch = [one for one in arguments if isinstance(one, Scratch)]
        without_source = Kernel(kernel, "", tuple(build_options))
        converted = tuple(map(_argument, arguments))
        super().__init__(without_source, whole, group, converted, _condition(when))


class Formulation(Variant):
    """A variant that a plugin adds. `docs/bring-up.md` lists what `device` and `call` hold.

    The attributes below, `applies` and `plan` are public and must never change. The other methods
    implement `Variant` in terms of them.
    """

    name: str
    routine: str
    template: str  # a Mako file, relative to the module that defines the class
    parameters: Mapping[str, Sequence[int | float | str]]
    # Each constraint takes parameters by name, and may also take `device` and `options`.
    constraints: Mapping[str, Callable[..., Any]] = MappingProxyType({})
    starts: Sequence[Mapping[str, int | float | str]] = ()
    # The supported values of each option. An option that is left out must have its default.
    options: Mapping[str, Sequence[int | str]] = MappingProxyType({})

    is_plugin = True

    def applies(self, device: Any, call: Any) -> Any:
        """Return whether the kernel is correct for the call. If not, another variant runs it."""
        return True

    @abstractmethod
    def plan(self, device: Any, call: Any, config: Mapping[str, Any]) -> Sequence[TemplateLaunch]:
        """Return the launches of one call, in order."""

    _attachment: "_Attachment | None" = None  # set by `attach`

    def applies_to(self, device: Device, problem: Problem) -> Condition:
        if (call := self._call_view(device, problem.sizeless)) is None:
            return False
        with self._reporting_errors():
            declared = _condition(self.applies(DeviceView.of(device), call))
        # No check can afford a sum that is long enough to show a loss of accuracy.
        return all_of([declared, self._attached.routine.has_short_sums(problem)])

    def space(self, device: Device, problem: Problem) -> Space:
        return self._sizeless_space(device, problem.sizeless)

    def starting_configs(self, device: Device, problem: Problem) -> Sequence[Config]:
        """Return the `starts` that fit, or else one from the middle of the space.

        A short run tries only starting configurations, so there should always be one.
        """
        if self.applies_to(device, problem) is False:
            return ()
        space = self.space(device, problem)
        if fitting := [one for one in self.starts if not space.violation(one)]:
            return fitting
        return [listing.config(len(listing) // 2)] if len(listing := space.listing()) else []

    def defaults(self, device: Device, problem: Problem) -> Iterator[tuple[Condition, Config]]:
        """Yield nothing: a default runs unchecked, so a plugin's kernel is never one."""
        return iter(())

    def plan_for(self, device: Device, problem: Problem, config: Config) -> Plan:
        call, view = self._call_view(device, problem.sizeless), DeviceView.of(device)
        assert call is not None
        template = self._attached.template
        with reporting_errors(f"the template {template}"):
            source = render_from(template, device=view, **call.options, **config)
        with self._reporting_errors():
            if not (launches := self.plan(view, call, config)):
                raise ValueError("its plan has no launch")
            return Plan(tuple(_with_source(x, source) for x in launches), _scratch_of(launches))

    @functools.cache  # noqa: B019 (a variant lives as long as the process)
    def _call_view(self, device: Device, sizeless: Problem) -> CallView | None:
        """Return None for options that it does not support, even those of a later release."""
        routine, supported = self._attached.routine, self._attached.supported_options
        options = {**routine.implied_options, **routine.planned_as(sizeless).options}
        if any(value not in supported.get(name, ()) for name, value in options.items()):
            return None
        return CallView(routine, device, sizeless, options)

    @functools.cache  # noqa: B019
    def _sizeless_space(self, device: Device, sizeless: Problem) -> Space:
        if (call := self._call_view(device, sizeless)) is None:
            return Space(self.parameters, {"it supports these options": lambda: False})
        view = DeviceView.of(device)
        extras = {"device": view, "options": call.options}

        def groups_fit(**config: Any) -> bool:
            return all(
                device.allows_work_group(*one.group) for one in self.plan(view, call, config)
            )

        def with_extras(rule: Callable[..., Any]) -> Any:
            wanted = extras.keys() & inspect.signature(rule).parameters.keys()
            bound = functools.partial(rule, **{name: extras[name] for name in wanted})
            return self._reporting_errors()(bound)

        rules = {**self.constraints, "its work-groups fit the device": groups_fit}
        with self._reporting_errors():
            return Space(self.parameters, {name: with_extras(x) for name, x in rules.items()})

    def _reporting_errors(self) -> Any:
        return reporting_errors(f"the variant {self.name}", self._attached.folder)

    @property
    def _attached(self) -> "_Attachment":
        assert self._attachment is not None, "the catalog attaches every plugin's variant"
        return self._attachment


class _Attachment(NamedTuple):
    routine: LibraryRoutine
    supported_options: Mapping[str, Collection[object]]
    folder: Path  # of the plugin's module
    template: Path


class _PublicMembersOnly(Formulation):
    """Wraps a plugin's variant whose own members would hide some that the tuner uses.

    Only the public names are reserved, so a plugin may have a helper called `space`. It may also be
    a dataclass, which cannot be hashed by its identity.
    """

    def __init__(self, original: Formulation) -> None:
        vars(self).update({name: getattr(original, name) for name in _DECLARED})
        self._original = original

    def applies(self, device: Any, call: Any) -> Any:
        return self._original.applies(device, call)

    def plan(self, device: Any, call: Any, config: Mapping[str, Any]) -> Sequence[TemplateLaunch]:
        return self._original.plan(device, call, config)


def attach(formulation: Formulation, routine: LibraryRoutine) -> Variant:
    """Return the plugin's variant, ready for the routine. Raise UsageError if it is invalid."""
    folder = Path(inspect.getfile(type(formulation))).parent
    with reporting_errors(f"the variant {formulation.name}", folder):
        options = _supported_options(formulation, routine)
        _check_parameters(formulation, routine)
        template = (folder / formulation.template).resolve(strict=True)
    if _hides_members(formulation):
        formulation = _PublicMembersOnly(formulation)
    # This also works if the class forbids assignments.
    vars(formulation)["_attachment"] = _Attachment(routine, options, folder, template)
    return formulation


@contextlib.contextmanager
def reporting_errors(origin: str, folder: Path | None = None) -> Iterator[None]:
    """Turn any exception from a plugin's code into a UsageError of one line.

    The message names the last line of code that ran within `folder`.
    """
    try:
        yield
    except UsageError:
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [one for one in frames if folder and Path(one.filename).is_relative_to(folder)]
        place = f" in {own[-1].filename}, line {own[-1].lineno}" if own else ""
        raise UsageError(
            f"{origin} failed{place}: {type(error).__name__}: {error}; fix it"
        ) from error


def _condition(value: Any) -> Condition:
    term = expression_of(value)
    return term if isinstance(term, Expression) else bool(term)


def _size(value: Any) -> Integer:
    """Return the value, or 0 if it is negative, which a `size_t` would read as huge."""
    return maximum(expression_of(value), 0)


def _argument(given: Any) -> Buffer | Scalar:
    if isinstance(given, Buffer | Scratch):
        return Buffer(given.name)
    if isinstance(given, ScalarArgument):
        return given.argument
    if isinstance(given, np.generic):
        raise TypeError(f"{given!r} would be passed as a long; give a Python integer")
    return Scalar("int64", expression_of(given))


def _with_source(launch: Launch, source: str) -> Launch:
    kernel = replace(launch.kernel, source=source)
    return Launch(kernel, launch.global_size, launch.local_size, launch.arguments, launch.when)


def _scratch_of(launches: Sequence[TemplateLaunch]) -> tuple[Scratch, ...]:
    """Return each scratch buffer once, with the largest size that any launch asks for."""
    sizes: dict[str, Integer] = {}
    for one in (one for launch in launches for one in launch.scratch):
        so_far = sizes.get(one.name, one.size)
        sizes[one.name] = one.size if so_far == one.size else maximum(so_far, one.size)
    return tuple(Scratch(name, size) for name, size in sizes.items())


def _hides_members(formulation: Formulation) -> bool:
    inherited = {name for name in dir(Formulation) if not name.startswith(("__", "_abc"))}
    return any(
        inspect.getattr_static(formulation, name) is not inspect.getattr_static(Formulation, name)
        for name in (inherited | {"__eq__", "__hash__"}) - {*_DECLARED, "applies", "plan"}
    )


def _supported_options(
    formulation: Formulation, routine: LibraryRoutine
) -> dict[str, Collection[object]]:
    """Return the supported values of each option that a problem may have."""
    usual = routine.read_problem({})
    supported: dict[str, Collection[object]] = {
        name: [value] for name, value in (usual.options | dict(routine.implied_options)).items()
    }
    flags = {
        one.name: one for one in routine.problem_flags if not one.most and one.name != "layout"
    }
    for name in routine.implied_options:
        checked = (case.problem.options.get(name) for case in routine.spot_checks(usual))
        flags[name] = Flag(name, None, one_of(*dict.fromkeys(filter(None, checked))), "")
    for name, values in formulation.options.items():
        if name not in {*supported, *flags}:
            known = ", ".join(dict.fromkeys([*supported, *flags]))
            raise _invalid(formulation, f"has the option {name!r}", f"{routine.name} has {known}")
        if not isinstance(values, list | tuple | set | range):
            raise _invalid(formulation, f"has {values!r} for {name}", "give a list of values")
        supported[name] = [flags[name].read(one) if name in flags else one for one in values]
    return supported


def _check_parameters(formulation: Formulation, routine: LibraryRoutine) -> None:
    for name in (formulation.name, *formulation.parameters):
        if not _VALID_NAME.fullmatch(name):
            raise _invalid(formulation, f"has the name {name!r}", "use letters, digits and _")
    flags = (flag.name for flag in routine.problem_flags)
    reserved = {*_RESERVED_PARAMETERS, *routine.implied_options, *flags}
    require_listable([len(values) for values in formulation.parameters.values()])
    for name, values in formulation.parameters.items():
        if name in reserved:
            raise _invalid(formulation, f"has a parameter called {name}", "that name is reserved")
        is_plain = not isinstance(values, str) and {*map(type, values)} <= {int, float, str}
        if not is_plain or not 0 < len(values) == len(set(values)):
            advice = "give a list of distinct ints, floats or strings"
            raise _invalid(formulation, f"has invalid values for {name}", advice)
    for start in formulation.starts:
        if undeclared := Space(formulation.parameters, {}).undeclared(start):
            raise _invalid(formulation, "has an invalid starting configuration", undeclared)


def _invalid(formulation: Formulation, mistake: str, advice: str) -> UsageError:
    return UsageError(f"the variant {formulation.name} {mistake}; {advice}")
