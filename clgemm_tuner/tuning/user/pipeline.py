"""Makes the plan of a user's launches for each configuration."""

import numbers
import uuid
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl
from mako.exceptions import MakoException
from mako.template import Template

from clgemm_tuner.interop.kernel_source import (
    Included,
    KernelSource,
    included_files,
)
from clgemm_tuner.model.digest import digest
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.plan import (
    Argument,
    Buffer,
    Kernel,
    Launch,
    Local,
    Sampler,
    Scalar,
    Scratch,
)
from clgemm_tuner.model.space import Formula
from clgemm_tuner.model.trial import CandidateFailure, Config, Status
from clgemm_tuner.runtime.programs import environment_options
from clgemm_tuner.tuning.user.arguments import GivenArgument, UserPlan
from clgemm_tuner.tuning.user.arrays import Arrays, NamedArray
from clgemm_tuner.tuning.user.launches import KernelLaunch, ScratchArray
from clgemm_tuner.tuning.user.signature import ARGUMENT_INFO

_PYOPENCL_INCLUDES = f'-I "{Path(cl.__file__).parent / "cl"}"'  # it adds this to each build


class Pipeline:
    """A source with its build options and launches, any of which may depend on the parameters."""

    def __init__(
        self,
        source: KernelSource,
        launches: Sequence[KernelLaunch],
        arrays: Arrays,
        parameters: Iterable[str] = (),
        build_options: Any = None,
    ) -> None:
        self.source, self._arrays, self._parameters = source, arrays, list(parameters)
        self._unique_key = uuid.uuid4().hex
        self.read_by_functions: set[str] = set()
        self.array_names: set[str] = set()  # of those that some launch is given
        try:
            is_mako = source.is_template
            self._template = Template(source.text, strict_undefined=True) if is_mako else None
        except MakoException as error:
            name = launches[0].name
            raise UsageError(f"the template of {name} does not compile: {error}") from error
        self._options = self._formula("build_options", build_options)
        self._scratch: dict[str, tuple[Formula, int]] = {}  # its length, and its element's bytes
        self._stages = [self._stage(one, is_named=len(launches) > 1) for one in launches]

    def plan(self, config: Config) -> UserPlan:
        body, launches, given = self.body(config), [], []
        for name, when, geometry, arguments in self._stages:
            if not _evaluate(when, config):
                continue
            global_size, local_size = (_extents(one, config) for one in geometry)
            if global_size is None or (local_size and len(local_size) != len(global_size)):
                raise UsageError(
                    f"{geometry[0].label} is {global_size} and local_size is {local_size}; "
                    "give both the same number of dimensions"
                )
            passed = [self._argument(at, one, config) for at, one in enumerate(arguments)]
            kernel = self.kernel(config, body, name)
            launches.append(Launch(kernel, global_size, local_size, tuple(x for x, _ in passed)))
            given.append(tuple(x for _, x in passed))
        if not launches:
            raise CandidateFailure(Status.REJECTED, "`when` leaves out every launch")
        scratch = tuple(
            Scratch(name, _length(length, config) * element_bytes)
            for name, (length, element_bytes) in self._scratch.items()
            if any(Buffer(name) in launch.arguments for launch in launches)
        )
        return UserPlan(tuple(launches), scratch, given=tuple(given))

    def body(self, config: Config) -> str:
        """Return the source, rendered if it is a template."""
        try:
            return str(self._template.render(**config)) if self._template else self.source.text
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

    def options(self, config: Config) -> tuple[str, ...]:
        return self.source.options(_evaluate(self._options, config))

    def kernel(
        self, config: Config, body: str, name: str = "", overrides: Config | None = None
    ) -> Kernel:
        """Return the kernel, with a definition of each parameter before `body`.

        `overrides` replaces some of those definitions, but does not affect the build options.
        """
        defines = "".join(
            f"#define {parameter} {int(value) if isinstance(value, bool) else value}\n"
            for parameter, value in {**config, **(overrides or {})}.items()
        )
        body = self.source.with_full_paths(body)
        # The journal and the drivers' caches know a kernel by its text alone. If its included
        # files cannot all be found, it gets another text in every tuning.
        texts, is_complete = self.included(config, defines + body)
        if texts or not is_complete:
            defines += f"// included files: {digest(texts) if is_complete else self._unique_key}\n"
        return Kernel(name, f"{defines}#line 1\n{body}", (ARGUMENT_INFO, *self.options(config)))

    def included(self, config: Config, text: str) -> Included:
        options = [*self.options(config), _PYOPENCL_INCLUDES, *environment_options()]
        return included_files(self.source.with_full_paths(text), options)

    def _formula(self, label: str, given: Any) -> Formula:
        formula = Formula(label, given if callable(given) else lambda: given, self._parameters)
        self.read_by_functions.update(formula.names)
        return formula

    def _stage(
        self, launch: KernelLaunch, is_named: bool
    ) -> tuple[str, Formula, list[Formula], list[Any]]:
        """Return a launch's name, condition, sizes and arguments, with each function wrapped."""
        of = f" of {launch.name}" * is_named
        if not isinstance(launch.arguments, list | tuple):
            raise UsageError(f"the arguments{of} must be a list, in the kernel's order")
        geometry = [
            self._formula(x + of, getattr(launch, x)) for x in ("global_size", "local_size")
        ]
        arguments = []
        for position, given in enumerate(launch.arguments):
            label = f"argument {position}{of}"
            value = self._arrays.resolve(given, f"argument {position} of {launch.name}")
            if isinstance(value, NamedArray):
                self.array_names.add(value.name)
            elif isinstance(value, ScratchArray):
                length = self._formula(f"the size of {label}", value.size)
                self._scratch[self._arrays.scratch_name(value)] = length, _dtype(value).itemsize
            else:
                value = self._formula(label, value)
                if not callable(given):
                    _by_value(position, value, {})  # to report a mistake before any device starts
            arguments.append(value)
        when = self._formula(f"when{of}", True if launch.when is None else launch.when)
        return launch.name, when, geometry, arguments

    def _argument(
        self, position: int, given: Any, config: Config
    ) -> tuple[Argument, GivenArgument]:
        if isinstance(given, NamedArray):
            space = given.image.type_name if given.image else "global"
            return Buffer(given.name), GivenArgument(position, space, given.contents.dtype)
        if isinstance(given, ScratchArray):
            name = self._arrays.scratch_name(given)
            return Buffer(name), GivenArgument(position, "global", _dtype(given))
        return _by_value(position, given, config)


def _by_value(position: int, formula: Formula, config: Config) -> tuple[Argument, GivenArgument]:
    value = _evaluate(formula, config)
    if isinstance(value, cl.LocalMemory):
        return Local(int(value.size)), GivenArgument(position, "local")
    if isinstance(value, cl.Sampler):
        modes = bool(value.normalized_coords), int(value.addressing_mode), int(value.filter_mode)
        return Sampler(*modes), GivenArgument(position, "sampler_t")
    if isinstance(value, np.generic) or (isinstance(value, np.ndarray) and value.ndim == 0):
        scalar = Scalar(value.dtype.name, value.tobytes())
        return scalar, GivenArgument(position, "private", value.dtype)
    if hasattr(value, "shape") or isinstance(value, ScratchArray):
        raise UsageError(
            f"the function for {formula.label} returns an array; only scalars, samplers, "
            "pyopencl.LocalMemory and the size of a ScratchArray may depend on the parameters"
        )
    raise UsageError(
        f"{formula.label} is a {type(value).__name__}; give an array, a scalar of a stated size "
        "such as np.int32(n), or a pyopencl.LocalMemory, Image or Sampler"
    )


def _dtype(scratch: ScratchArray) -> np.dtype[Any]:
    try:
        return np.dtype(scratch.dtype)
    except TypeError:
        raise UsageError(
            f"{scratch.dtype!r} is not a type; write ScratchArray(np.float32, size)"
        ) from None


def _evaluate(formula: Formula, config: Config) -> Any:
    try:
        return formula(config)
    except UsageError:
        raise
    except Exception as error:
        raise CandidateFailure(Status.REJECTED, f"{formula.label} raised {error!r}") from error


def _length(formula: Formula, config: Config) -> int:
    given = _evaluate(formula, config)
    if not isinstance(given, numbers.Real):
        raise UsageError(f"{formula.label} is {given!r}; give its number of elements")
    if given < 0 or given % 1:
        raise CandidateFailure(Status.REJECTED, f"{formula.label} is {given}, which is not a count")
    return int(float(given))


def _extents(formula: Formula, config: Config) -> tuple[int, ...] | None:
    given = _evaluate(formula, config)
    if given is None:
        return None
    extents = tuple(given) if isinstance(given, Iterable) else (given,)
    if not 1 <= len(extents) <= 3 or not all(isinstance(x, numbers.Real) for x in extents):
        raise UsageError(f"{formula.label} is {given!r}; give one to three whole numbers")
    if not all(1 <= extent < 1 << 63 and extent == int(extent) for extent in extents):
        raise CandidateFailure(
            Status.REJECTED, f"{formula.label} is {given}, not whole and above 0"
        )
    return tuple(map(int, extents))
