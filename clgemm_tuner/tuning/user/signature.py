"""Finds the types of a built kernel's arguments."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from clgemm_tuner.interop.kernel_source import without_comments
from clgemm_tuner.model.plan import Kernel
from clgemm_tuner.runtime.programs import build

ARGUMENT_INFO = "-cl-kernel-arg-info"  # the build option without which a driver need not tell
SCALAR_BYTES = {"char": 1, "short": 2, "int": 4, "long": 8, "half": 2, "float": 4, "double": 8}
_WIDTHS = ("", "2", "3", "4", "8", "16")
_BUILT_IN = re.compile(rf"(?:unsigned |signed |u|atomic_u?)?({'|'.join(SCALAR_BYTES)})(\d*)")
_IMAGE_OR_SAMPLER = re.compile(r"\b(image\w+_t|sampler_t)$")
_OPAQUE = re.compile(r"void|(.* )?(image\w+_t|sampler_t)|queue_t")
_ATTRIBUTE = r"__attribute__\s*\(\((?:[^()]|\([^()]*\))*\)\)"
_QUALIFIER = r"\b(?:__)?(?:global|constant|local|private|const|volatile|restrict|\w+_only)(?:__)?\b"
_PROBE = "clgt_describe_types"


class Declared(NamedTuple):
    """One argument of a kernel. The type is what a pointer points to."""

    name: str
    type_name: str
    # "global" for a buffer, "local", "private" for a value, the type of an image or a sampler, or
    # empty if that is not known.
    space: str
    scalar: str = ""  # the type of its components, without a sign; empty for a struct
    size: int = 0  # in bytes; 0 if unknown

    def __str__(self) -> str:
        is_pointer = self.space in ("global", "local")
        text = f"`{self.type_name}{'*' * is_pointer} {self.name}`"
        if _BUILT_IN.fullmatch(self.type_name) or not self.size:
            return text
        return (
            f"{text} ({self.type_name} is {self.size} bytes{self.scalar and ' of '}{self.scalar})"
        )


def declared_arguments(queue: Any, kernel: Kernel, built: Any) -> list[Declared]:
    """Return the arguments of `built`, a `pyopencl.Kernel`, or none if they cannot be found."""
    try:
        arguments = [_from_the_driver(built, index) for index in range(built.num_args)]
    except (cl.Error, AttributeError):  # the second, if PyOpenCL was built for OpenCL 1.1
        arguments = _from_the_text(kernel, built.num_args)
    names = {one.type_name for one in arguments if not _OPAQUE.fullmatch(one.type_name)}
    types = {name: _built_in(name) for name in names if _BUILT_IN.fullmatch(name)}
    if others := sorted(names - types.keys()):
        types |= _from_the_compiler(queue, kernel, others)
    return [Declared(*one[:3], *types.get(one.type_name, ("", 0))) for one in arguments]


def _built_in(name: str) -> tuple[str, int]:
    found = _BUILT_IN.fullmatch(name)
    assert found
    width = int(found[2] or 1)
    return found[1], SCALAR_BYTES[found[1]] * (4 if width == 3 else width)


def _from_the_driver(built: Any, index: int) -> Declared:
    info, spaces = cl.kernel_arg_info, cl.kernel_arg_address_qualifier
    name, type_name = (built.get_arg_info(index, one) for one in (info.NAME, info.TYPE_NAME))
    qualifier = built.get_arg_info(index, info.ADDRESS_QUALIFIER)
    if "*" in type_name:
        space = "local" if qualifier == spaces.LOCAL else "global"
    elif opaque := _IMAGE_OR_SAMPLER.search(type_name):
        space = opaque[0]
    else:
        space = "private" if qualifier == spaces.PRIVATE and type_name != "queue_t" else ""
    return Declared(name, type_name.strip().removesuffix("*").strip(), space)


def _from_the_text(kernel: Kernel, count: int) -> list[Declared]:
    """Read the kernel's heading, unless macros or conditions leave it in doubt."""
    code = re.sub(_ATTRIBUTE, " ", without_comments(kernel.source))
    headings = re.findall(rf"\bvoid\s+{re.escape(kernel.name)}\s*\(([^()#]*)\)\s*\{{", code)
    if len(headings) != 1 or len(parts := headings[0].split(",")) != count:
        return []
    arguments = []
    for part in parts:
        *type_words, name = re.findall(r"\w+", re.sub(rf"{_QUALIFIER}|\[.*\]", " ", part)) or [""]
        space = "private" if _BUILT_IN.fullmatch(" ".join(type_words)) else ""
        if opaque := _IMAGE_OR_SAMPLER.search(" ".join(type_words)):
            space = opaque[0]
        elif re.search(r"\b(__)?local\b", part):
            space = "local"
        elif re.search(r"\b(__)?(global|constant)\b", part):
            space = "global"
        elif "*" in part:  # a macro hides its address space
            space = ""
        arguments.append(Declared(name, " ".join(type_words) or "void", space))
    return arguments


def _from_the_compiler(queue: Any, kernel: Kernel, names: Sequence[str]) -> dict[str, Any]:
    """Resolve typedefs and structs with a small kernel that is appended to the source.

    It needs a builtin that compilers based on Clang have. With another, none is resolved.
    """
    scalars = list(SCALAR_BYTES)

    def choices(name: str, scalar: str) -> str:
        spellings = [scalar] + [f"u{scalar}"] * (scalar not in ("half", "float", "double"))
        return "".join(
            f"__builtin_types_compatible_p({name}, {spelling}{width}) ? {scalars.index(scalar)} : "
            for spelling in spellings
            for width in _WIDTHS[: 1 if scalar == "half" and not has_half else None]
        )

    has_half, has_double = (f"cl_khr_fp{x}" in queue.device.extensions for x in (16, 64))
    known = [scalar for scalar in scalars if scalar != "double" or has_double]
    lines = ["#pragma OPENCL EXTENSION cl_khr_fp16 : enable"] * has_half
    lines += ["#pragma OPENCL EXTENSION cl_khr_fp64 : enable"] * has_double
    lines.append(f"__kernel void {_PROBE}(__global int* clgt_out) {{")
    for name in names:
        lines.append(f"*clgt_out++ = {''.join(choices(name, scalar) for scalar in known)}-1;")
        lines.append(f"*clgt_out++ = sizeof({name});")
    answers = np.zeros((len(names), 2), np.int32)
    try:
        probe = replace(kernel, name=_PROBE, source="\n".join([kernel.source, *lines, "}"]))
        program = build(queue.context, queue.device, probe)
    except cl.Error:
        return {}
    buffer = cl.Buffer(queue.context, cl.mem_flags.WRITE_ONLY, answers.nbytes)
    built = cl.Kernel(program, _PROBE)
    built.set_arg(0, buffer)
    cl.enqueue_nd_range_kernel(queue, built, (1,), (1,))
    cl.enqueue_copy(queue, answers, buffer)
    return {
        name: (scalars[index] if index >= 0 else "", size)
        for name, (index, size) in zip(names, answers.tolist(), strict=True)
    }
