"""Changes a launch so that its kernel reads alpha or beta from the device's memory.

No template knows about this. A parameter that was given a scalar is taken out of the kernel's
signature, and its declaration becomes the first statement, with a value that is loaded from a
buffer. Parameters are found by their position, so this also serves a plugin's kernels, and a
composed plan that passes its alpha as another routine's beta.

BLAS reads no input if alpha is 0, and the host then launches another plan, or none. With alpha on
the device both plans are launched, and the kernels of the wrong one return at once. A
composed plan uses the same test to let one of its kernels decide whether a later call runs.
"""

import functools
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.expression import Expression, Integer
from clgemm_tuner.model.number_type import NUMBER_TYPES, type_name
from clgemm_tuner.model.plan import Argument, Buffer, Kernel, Launch, Scalar

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_NESTED = r"[^()]*"
for _ in range(4):  # parentheses nest this deep in an attribute
    _NESTED = rf"[^()]*(?:\({_NESTED}\)[^()]*)*"
_ATTRIBUTES = rf"(?:\s*__attribute__\s*\({_NESTED}\))*"
_C_NAMES = {"int8": "char", "int32": "int"}


class DeviceScalar(NamedTuple):
    """Alpha, beta or a guard, which lies in the call's buffer of the same name."""

    name: str
    type: str  # a name in NUMBER_TYPES
    offset: Integer  # in bytes
    # The plan runs only if this scalar is zero, or only if it is not. With None it always runs.
    runs_if_zero: bool | None = None


class _Load(NamedTuple):
    """What one scalar changes in a kernel's source."""

    name: str
    type: str
    parameters: tuple[tuple[int, str], ...]  # the position of each that it fills, and its type
    is_guard: bool


def with_device_scalars(launch: Launch, scalars: Sequence[DeviceScalar]) -> Launch:
    """Return the launch with these scalars read from their buffers."""
    loads, added = [], list[Argument]()
    for scalar in scalars:
        parameters = tuple(
            (position, type_name(argument.dtype))
            for position, argument in enumerate(launch.arguments)
            if isinstance(argument, Scalar) and argument.value == Expression(scalar.name)
        )
        if (is_guard := scalar.runs_if_zero is not None) or parameters:
            loads.append(_Load(scalar.name, scalar.type, parameters, is_guard))
            added += [Buffer(scalar.name), Scalar("int64", scalar.offset)]
            added += [Scalar("int32", int(bool(scalar.runs_if_zero)))] * is_guard
    if not loads:
        return launch
    filled = {position for load in loads for position, _ in load.parameters}
    kept = (one for position, one in enumerate(launch.arguments) if position not in filled)
    kernel = _rewritten(launch.kernel, len(launch.arguments), tuple(loads))
    return replace(launch, kernel=kernel, arguments=(*kept, *added))


@functools.lru_cache(maxsize=512)
def _rewritten(kernel: Kernel, count: int, loads: tuple[_Load, ...]) -> Kernel:
    """Return the kernel, which has `count` parameters, with the loads as its first statements."""
    source = kernel.source
    blanked = _COMMENT.sub(lambda comment: " " * len(comment[0]), source)
    head = rf"\bvoid{_ATTRIBUTES}\s+{re.escape(kernel.name)}\s*\(({_NESTED})\){_ATTRIBUTES}\s*\{{"
    definitions = list(re.finditer(head, blanked))
    if not definitions or any(len(_split(x[1])) != count or "#" in x[1] for x in definitions):
        raise UsageError(
            f"the kernel {kernel.name} cannot read {loads[0].name} from the device, since the "
            f"preprocessor writes its signature; give {loads[0].name} as a number"
        )
    for definition in reversed(definitions):
        declared, added, statements = dict(enumerate(_split(definition[1]))), [], []
        for load in loads:
            added += [f"__global const uchar* {load.name}_buffer", f"const long {load.name}_byte"]
            if load.is_guard:
                added.append(f"const int runs_if_{load.name}_is_zero")
                is_zero = " && ".join(f"{part} == 0" for part in _parts(load))
                # All work-items return together, so none is left waiting at a barrier.
                statements.append(f"if (({is_zero}) != runs_if_{load.name}_is_zero) return;")
            statements += [f"{declared.pop(x)} = {_value(load, y)};" for x, y in load.parameters]
        opening = f"{', '.join([*declared.values(), *added])}"
        opening += source[definition.end(1) : definition.end()]
        body = "".join(f"\n  {one}" for one in statements) + source[definition.end() :]
        source = source[: definition.start(1)] + opening + body
    return replace(kernel, source=source)


def _split(parameters: str) -> list[str]:
    """Return the declarations in a list of parameters."""
    return [one.strip() for one in re.findall(rf"(?:[^,()]|\({_NESTED}\))+", parameters)]


def _parts(load: _Load) -> list[str]:
    """Return the code that reads each real number of a scalar. It needs no extension for half."""
    place, stored = f"({load.name}_buffer + {load.name}_byte)", NUMBER_TYPES[load.type]
    if stored.name == "half":
        return [f"vload_half(0, (__global const half*){place})"]
    if stored.name == "bfloat16":
        return [f"as_float((uint)*(__global const ushort*){place} << 16)"]
    real = stored.part or _C_NAMES.get(stored.name, stored.name)
    return [f"((__global const {real}*){place})[{x}]" for x in range(2 if stored.part else 1)]


def _value(load: _Load, wanted: str) -> str:
    """Return the code that reads a scalar as a value of the `wanted` type."""
    real, imaginary, *_ = *_parts(load), "0"
    part = NUMBER_TYPES[wanted].part
    return f"({part}2)({real}, {imaginary})" if part else real
