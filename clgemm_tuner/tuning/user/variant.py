"""Wraps a user's kernel as a variant, so that the usual search can tune it."""

import numbers
import re
from collections.abc import Callable, Iterable, Mapping, Sized
from typing import Any

import numpy as np
from mako.exceptions import MakoException
from mako.template import Template

from clgemm_tuner.interop.trials.trial_table import OWN_COLUMNS
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.plan import Buffer, Kernel, Launch, Local, Plan, Scalar
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import Variant
from clgemm_tuner.model.space import Formula, Space, require_listable
from clgemm_tuner.model.trial import CandidateFailure, Config, Status, Value
from clgemm_tuner.tuning.user.arguments import GivenArgument, UserPlan
from clgemm_tuner.tuning.user.case import plan_argument
from clgemm_tuner.tuning.user.signature import ARGUMENT_INFO
from clgemm_tuner.tuning.user.source import Includes

# Plain C is not run through Mako, which would take its `%` and `##` at the start of a line.
_MAKO_SYNTAX = re.compile(r"\$\{|<%|^[ \t]*%[ \t]*end(for|if|while)\b", re.MULTILINE)
_SPACES = {Buffer: "global", Local: "local", Scalar: "private"}
Constraints = Iterable[Callable[..., Any]] | Mapping[str, Callable[..., Any]]


class UserLaunch:
    """Source, geometry and arguments, any of which may depend on the parameters."""

    def __init__(
        self,
        source: str,
        name: str,
        arguments: Mapping[int, Any],  # by their position in the call of `tune_kernel`
        geometry: Mapping[str, Any],
        parameters: Iterable[str],
    ) -> None:
        if not isinstance(source, str):
            raise UsageError(f"the source is a {type(source).__name__}; give the kernel's text")
        self.source, self._name, known = source, name, list(parameters)
        self.includes = Includes()
        try:
            is_mako = _MAKO_SYNTAX.search(source)
            self._template = Template(source, strict_undefined=True) if is_mako else None
        except MakoException as error:
            raise UsageError(f"the template of {name} does not compile: {error}") from error

        def formula(label: str, given: Any) -> Formula:
            return Formula(label, given if callable(given) else lambda: given, known)

        self._geometry = [formula(label, given) for label, given in geometry.items()]
        self._arguments = {x: formula(f"argument {x}", given) for x, given in arguments.items()}
        self._computed = {position for position, given in arguments.items() if callable(given)}
        functions = (*self._geometry, *self._arguments.values())
        self.read_by_functions = {name for function in functions for name in function.names}

    def plan(self, config: Config) -> Plan:
        global_size, local_size = (_extents(one, config) for one in self._geometry)
        if global_size is None or (local_size and len(local_size) != len(global_size)):
            raise UsageError(
                f"global_size is {global_size} and local_size is {local_size}; "
                "give both the same number of dimensions"
            )
        passed = [self._argument(position, config) for position in self._arguments]
        kernel = self.kernel(config, self.body(config))
        launch = Launch(kernel, global_size, local_size, tuple(one for one, _ in passed))
        return UserPlan((launch,), given=tuple(given for _, given in passed))

    def body(self, config: Config) -> str:
        """Return the source, rendered if it is a template."""
        try:
            return str(self._template.render(**config)) if self._template else self.source
        except NameError as error:
            known = ", ".join(config) or "none"
            raise UsageError(f"in the template, {error}; the parameters are {known}") from error
        except Exception as error:
            raise CandidateFailure(Status.BUILD_ERROR, f"the template raised {error!r}") from error

    def template_reads(self, name: str, config: Config, body: str) -> bool:
        """Whether the template needs this parameter to render `body` from the configuration."""
        try:
            return self.body({x: value for x, value in config.items() if x != name}) != body
        except (UsageError, CandidateFailure):
            return True

    def kernel(self, config: Config, body: str) -> Kernel:
        """Return the kernel, with a definition of each parameter before `body`."""
        defines = "".join(
            f"#define {name} {int(value) if isinstance(value, bool) else value}\n"
            for name, value in config.items()
        )
        # The journal and the drivers' caches know a kernel by its text alone.
        if included := self.includes.key(defines + body):
            defines += f"// included files: {included}\n"
        return Kernel(self._name, f"{defines}#line 1\n{body}", (ARGUMENT_INFO,))

    def _argument(
        self, position: int, config: Config
    ) -> tuple[Buffer | Scalar | Local, GivenArgument]:
        value = _evaluate(self._arguments[position], config)
        argument = plan_argument(position, value)
        if isinstance(argument, Buffer) and position in self._computed:
            raise UsageError(
                f"the function for argument {position} returns an array; "
                "only scalars and pyopencl.LocalMemory may depend on the parameters"
            )
        return argument, GivenArgument(
            position, _SPACES[type(argument)], getattr(value, "dtype", None)
        )


class UserVariant(Variant):
    def __init__(self, name: str, space: Space, launch: UserLaunch) -> None:
        self.name, self._space, self._launch = name, space, launch

    def space(self, device: Device, problem: Problem) -> Space:
        return self._space

    def plan_for(self, device: Device, problem: Problem, config: Config) -> Plan:
        return self._launch.plan(config)


def user_space(parameters: Mapping[str, Iterable[Any]], constraints: Constraints) -> Space:
    if callable(constraints):
        constraints = [constraints]
    if not isinstance(constraints, Mapping):
        constraints = {f"constraints[{index}]": rule for index, rule in enumerate(constraints)}
    for label, rule in constraints.items():
        if not callable(rule):
            raise UsageError(f"{label} is {rule!r}; give a function such as lambda A, B: A <= B")
    for name, values in parameters.items():
        if isinstance(values, str) or not isinstance(values, Iterable):
            raise UsageError(f"parameter {name} is {values!r}; give a list of its values")
    # A range of a billion must be refused before it is spelt out.
    lists = {x: v if isinstance(v, Sized) else list(v) for x, v in parameters.items()}
    require_listable([len(values) for values in lists.values()])
    return Space({name: _values(name, values) for name, values in lists.items()}, constraints)


def _values(name: str, given: Iterable[Any]) -> list[Value]:
    if (
        not (isinstance(name, str) and name.isascii() and name.isidentifier())
        or name in OWN_COLUMNS
    ):
        raise UsageError(
            f"{name!r} cannot name a parameter; "
            f"use a C identifier other than {', '.join(OWN_COLUMNS)}"
        )
    values = list(dict.fromkeys(x.item() if isinstance(x, np.generic) else x for x in given))
    if not values:
        raise UsageError(f"parameter {name} has no values; give at least one")
    for value in values:
        one_line = isinstance(value, str) and value.isprintable()
        if not (one_line or isinstance(value, int | float)) or value != value:
            raise UsageError(f"parameter {name} has the value {value!r}; give numbers or words")
    return values


def _evaluate(formula: Formula, config: Config) -> Any:
    try:
        return formula(config)
    except Exception as error:
        raise CandidateFailure(Status.REJECTED, f"{formula.label} raised {error!r}") from error


def _extents(formula: Formula, config: Config) -> tuple[int, ...] | None:
    given = _evaluate(formula, config)
    if given is None:
        return None
    extents = tuple(given) if isinstance(given, Iterable) else (given,)
    if not 1 <= len(extents) <= 3 or not all(isinstance(x, numbers.Real) for x in extents):
        raise UsageError(f"{formula.label} is {given!r}; give one to three whole numbers")
    if not all(extent >= 1 and extent == int(extent) for extent in extents):
        raise CandidateFailure(
            Status.REJECTED, f"{formula.label} is {given}, not whole and above 0"
        )
    return tuple(map(int, extents))
