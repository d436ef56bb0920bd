"""Turns a T1 file into the arguments of `tune_kernel`, and the flags of its search."""

import functools
import json
import keyword
import math
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyopencl as cl

from clgemm_tuner.interop.files import read_text, warn
from clgemm_tuner.interop.kernel_source import KernelSource
from clgemm_tuner.interop.t1 import arrays
from clgemm_tuner.interop.t1.document import (
    Argument,
    Document,
    Extents,
    KernelSpecification,
    TuningParameter,
    choice,
    read_document,
)
from clgemm_tuner.interop.t1.expressions import Allowance, T1Expression
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.space import Formula, require_listable
from clgemm_tuner.model.trial import Value

_STRATEGIES = {
    **dict.fromkeys(("deterministic", "brute_force", "full"), "full"),
    **dict.fromkeys(("random", "random_sample"), "random"),
    "guided": "guided",
}
_BUDGETS = {
    "TuningDuration": "budget",
    "ConfigurationCount": "trials",
    "ConfigurationFraction": "fraction",
}
_PROBLEM_SIZE = "ProblemSize"


@dataclass(frozen=True)
class ProblemFile:
    keywords: dict[str, Any]  # of `tune_kernel`
    search_flags: dict[str, Any]  # the strategy and its limits
    device_flags: dict[str, Any]
    results_name: str  # of the T4 file to write, without a folder


def read(path: Path) -> ProblemFile:
    """Read a T1 file. Raise UsageError for a mistake in it, or a feature that is not supported."""
    try:
        document = read_document(path)
        kernel = document.kernel_specification
        _refuse_unsupported(kernel)
        choice(document.general.output_format, "OutputFormat", "JSON")
        keywords = _Reader(document, path).keywords()
        search_flags = _search_flags(document, path)
    except ArithmeticError as error:
        raise UsageError(f"{path}: an expression cannot be evaluated ({error}); fix it") from None
    except UsageError as error:
        raise UsageError(str(error) if str(path) in str(error) else f"{path}: {error}") from None
    # A stranger's file must not choose the folder that is written to.
    stem = Path(document.general.output_file.replace("\\", "/")).name.removesuffix(".json")
    results_name = (
        f"{stem}.json"
        if stem.isprintable() and 0 < len(stem.strip(".").encode()) < 200
        else f"{path.stem}_T4.json"
    )
    return ProblemFile(keywords, search_flags, _device_flags(kernel, path), results_name)


def _refuse_unsupported(kernel: KernelSpecification) -> None:
    if kernel.language.strip().casefold() != "opencl":
        raise UsageError(
            f"{kernel.kernel_name} is a {kernel.language} kernel, and only OpenCL can be tuned; "
            "port it, and set Language to OpenCL"
        )
    if kernel.profiling:
        raise UsageError("Profiling with hardware counters is not supported; set it to false")
    if kernel.simulation_input:
        raise UsageError(
            "SimulationInput is not supported; remove it to tune on a device, "
            "or give its T4 file to `replay`"
        )


def _search_flags(document: Document, path: Path) -> dict[str, Any]:
    flags: dict[str, Any] = {}
    for budget in document.budget:
        kind, value = choice(budget.type, "the Type of a Budget", *_BUDGETS), budget.budget_value
        flag = _BUDGETS[kind]
        if not 0 < value <= (1 if flag == "fraction" else 1e15):
            raise UsageError(f"the Budget's {kind} cannot be {value:g}; fix it")
        flags[flag] = {"budget": value, "trials": math.ceil(value), "fraction": 1 / value}[flag]
    if search := document.search:
        if not (strategy := _STRATEGIES.get(search.name.strip().casefold())):
            strategy = "guided" if flags else "full"
            warn(path, f"the search {search.name} is not available; by default, {strategy} is used")
        if search.attributes:
            warn(path, f"the Attributes of the search {search.name} were ignored")
        if not (strategy == "full" and "fraction" in flags):
            flags["strategy"] = strategy
    return flags


def _device_flags(kernel: KernelSpecification, path: Path) -> dict[str, Any]:
    if not (device := kernel.device):
        return {}
    if device.name:
        warn(path, f"the device's Name, {device.name}, was ignored; choose one with --device")
    return {"platform": device.platform_id, "device": device.device_id}


class _Reader:
    def __init__(self, document: Document, path: Path) -> None:
        self._space, self._kernel = document.configuration_space, document.kernel_specification
        self._path, self._allowance = path, Allowance()
        self._parameters: dict[str, list[Value]] = {}
        for one in self._space.tuning_parameters:
            if one.name in self._parameters or keyword.iskeyword(one.name):
                raise UsageError(
                    f"the parameter {one.name} is listed twice, or is a Python keyword"
                )
            self._parameters[one.name] = self._values(one)
        sizes = self._kernel.problem_size
        self._problem_size = [
            int(size) if re.fullmatch("[0-9]{1,18}", str(size)) else size
            for size in (sizes if isinstance(sizes, list) else [sizes])
        ]
        self._constants = {_PROBLEM_SIZE: self._problem_size} if self._problem_size else {}

    def keywords(self) -> dict[str, Any]:
        kernel = self._kernel
        file = self._path.parent / kernel.kernel_file
        if not os.path.isfile(file):
            raise UsageError(f"its KernelFile, {file}, is not a file; put the kernel there")
        constraints = {
            f"the condition {one.expression[:80]!r} (number {number})": self._function(
                one.expression, f"condition {number}", self._allowance
            )
            for number, one in enumerate(self._space.conditions, 1)
        }
        global_size, local_size = self._geometry()
        arguments, expected = self._arguments()
        return {
            "source": KernelSource(read_text(file), (file.resolve().parent,), is_template=False),
            "name": kernel.kernel_name,
            "arguments": arguments,
            "parameters": self._parameters,
            "global_size": global_size,
            "local_size": local_size,
            "constraints": constraints,
            "build_options": kernel.compiler_options,
            "expected": expected,
            "default": self._default(constraints),
        }

    def _values(self, parameter: TuningParameter) -> list[Value]:
        place, values = f"the Values of {parameter.name}", parameter.values
        if isinstance(values, str):
            values = T1Expression(values, place, ()).evaluate({}, self._allowance)
        if not isinstance(values, list | tuple | range):
            raise UsageError(f"{place} are {parameter.values!r}; give a list")
        require_listable([*map(len, self._parameters.values()), len(values)])
        kinds = "int", "uint", "float", "double", "bool", "string"
        kind = parameter.type and choice(parameter.type, f"the Type of {parameter.name}", *kinds)
        return [_typed(value, kind, place) for value in values]

    def _default(self, constraints: Mapping[str, Callable[..., Any]]) -> dict[str, Value]:
        """Return Kernel Tuner's defaults, except any that break the file's own rules."""
        listed = self._space.tuning_parameters
        default = {x.name: y for x in listed for y in self._parameters[x.name] if y == x.default}
        for label, function in constraints.items():
            rule = Formula(label, function, self._parameters)
            if default.keys() >= set(rule.names) and not rule(default):
                default = {x: value for x, value in default.items() if x not in rule.names}
        return default

    def _function(
        self, text: object, place: str, allowance: Allowance | None = None
    ) -> Callable[..., Any]:
        expression = T1Expression(text, place, [*self._parameters, *self._constants])
        return expression.as_function(self._constants, allowance)

    def _geometry(self) -> tuple[Callable[..., Any], Callable[..., Any]]:
        """Return the global and local sizes. Each part is first read alone, to name its faults."""
        kernel = self._kernel
        counts, group = _axes(kernel.global_size), _axes(kernel.local_size)
        divisors = kernel.grid_div_x, kernel.grid_div_y, kernel.grid_div_z
        for place, texts in (
            ("GlobalSize", counts),
            ("LocalSize", group),
            (_PROBLEM_SIZE, self._problem_size),
            ("a GridDiv", [text for some in divisors for text in some or ()]),
        ):
            for text in texts:
                self._function(text, place)
        kind = choice(kernel.global_size_type, "GlobalSizeType", "OpenCL", "CUDA", "Vulkan")
        if self._problem_size and any(divisors):  # then Kernel Tuner ignores the GlobalSize
            kind, sizes = "CUDA", [*self._problem_size, 1, 1]
            counts = [
                f"-(-({size}) // ({' * '.join(f'({one})' for one in some or [extent])}))"
                for size, some, extent in zip(sizes, divisors, group, strict=False)
            ]
        if kind != "OpenCL":  # which counts work-items, while the others count work-groups
            counts = [
                f"({count}) * ({extent})" for count, extent in zip(counts, group, strict=True)
            ]
        return (
            self._function(f"[{', '.join(f'({one})' for one in counts)}]", "GlobalSize"),
            self._function(f"[{', '.join(f'({one})' for one in group)}]", "LocalSize"),
        )

    def _arguments(self) -> tuple[list[Any], dict[int, Any]]:
        kernel = self._kernel
        maker = arrays.ArrayMaker(
            self._path.parent, self._parameters | self._constants, self._allowance
        )
        places = [f"argument {one.name or at}" for at, one in enumerate(kernel.arguments)]
        kinds = [
            choice(one.memory_type, f"the MemoryType of {place}", "Scalar", "Vector", "Local")
            for one, place in zip(kernel.arguments, places, strict=True)
        ]
        listed = list(zip(kernel.arguments, places, kinds, strict=True))
        # All the sizes come first, so that too much is refused before any of it is made.
        lengths = [maker.length(x, place) if kind == "Vector" else 0 for x, place, kind in listed]
        arguments = []
        for (one, place, kind), length in zip(listed, lengths, strict=True):
            if kind == "Vector":
                arguments.append(
                    maker.filled(one, arrays.element_type(one, place)[0], length, place)
                )
            else:
                arguments.append((arrays.scalar if kind == "Scalar" else self._local)(one, place))
        if kernel.shared_memory > 0:  # as in KTT, it is the last argument
            arguments.append(_local_memory(kernel.shared_memory, "SharedMemory"))
        vectors = {one.name: at for at, (one, _, kind) in enumerate(listed) if kind == "Vector"}
        expected = {}
        for reference in kernel.reference_arguments:
            if (at := vectors.get(reference.target_name)) is None:
                raise UsageError(
                    f"the TargetName {reference.target_name!r} names no Vector argument"
                )
            expected[at] = maker.expected(reference, arguments[at])
        return arguments, expected

    def _local(self, argument: Argument, place: str) -> Callable[..., Any]:
        if argument.size is None:
            raise UsageError(f"{place} has no Size; give one")
        dtype, width = arrays.element_type(argument, place)
        size = self._function(argument.size, f"the Size of {place}")

        @functools.wraps(size)
        def local_memory(*values: Any) -> Any:
            return _local_memory(size(*values) * width * dtype.itemsize, place)

        return local_memory


def _local_memory(size: Any, place: str) -> Any:
    if not (isinstance(size, int | float) and 0 < size < 1 << 31):
        raise UsageError(f"the size of {place} is not from 1 byte to 2 GiB; fix it")
    return cl.LocalMemory(int(size))


def _axes(extents: Extents) -> list[Any]:
    return [extents.x, *(1 if one is None else one for one in (extents.y, extents.z))]


def _typed(value: Any, kind: str, place: str) -> Value:
    is_number = isinstance(value, int | float) and abs(value) < 1e300
    if is_number and kind in ("float", "double"):
        return float(value)
    if is_number and kind in ("int", "uint", "bool") and value % 1 == 0:
        return int(value)
    if (is_number or isinstance(value, str)) and kind in ("", "string"):
        return str(value) if kind else value
    raise UsageError(
        f"{place} include {json.dumps(value, default=str)[:80]}, which is no {kind or 'number'}"
    )
