"""The table of matrix instructions, with which a sub-group computes `sums += left * right`.

Each work-item, or lane, holds a *fragment* of each of the three small matrices. A layout says which
element of the matrix is element `e` of a lane's fragment. Every row of the table is a feature.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass

from clgemm_tuner.model.feature import Feature
from clgemm_tuner.model.number_type import NUMBER_TYPES
from clgemm_tuner.model.plan import Kernel
from clgemm_tuner.model.template import render

from .fragments import Fragments, Layout
from .ptx import PTX_COMPILER

_PROBED_SUB_GROUPS = 2  # the second shows that sub-groups consist of consecutive work-items


@dataclass(frozen=True)
class Family:
    """GPUs that have the same instructions."""

    name: str
    lanes: int  # the size of a sub-group
    extension: str  # a device without it is not probed
    condition: str = "1"  # for the preprocessor, where a compiler would accept or crash on others
    attribute: str = ""  # of a kernel


@dataclass(frozen=True)
class MatrixInstruction:
    family: Family
    type: str  # of the elements of `left` and `right`
    body: str  # returns the new sums, from the fragments `left`, `right` and `sums`
    fragment_types: tuple[str, str, str]  # of those three, in OpenCL C
    left: Layout  # gives the row and the index along k
    right: Layout  # gives the column and the index along k
    sums: Layout  # gives the row and the column

    @property
    def name(self) -> str:
        return f"{self.family.name}_{self.type}"

    @functools.cached_property
    def fragments(self) -> Fragments:
        layouts = self.left, self.right, self.sums
        size = NUMBER_TYPES[self.type].size
        return Fragments(self.family.lanes, size, self.fragment_types, layouts)


# Intel's XMX. The extension defines each form only for devices whose smallest sub-group has that
# size, but Arc A compiles both. Only it has the extension's split forms.
_XMX, _HAS_SPLIT_FORMS = (
    "cl_intel_subgroup_matrix_multiply_accumulate",
    "defined(cl_intel_subgroup_split_matrix_multiply_accumulate)",
)
ARC_A = Family("arc_a", 8, _XMX, attribute="intel_reqd_sub_group_size(8)")
ARC_B = Family("arc_b", 16, _XMX, f"!{_HAS_SPLIT_FORMS}", "intel_reqd_sub_group_size(16)")


def _xmx(family: Family, type: str, builtin: str, k: int) -> MatrixInstruction:
    """A lane holds a column of `right` and of `sums`, and a piece of each row of `left`."""
    piece = k // family.lanes
    return MatrixInstruction(
        family,
        type,
        f"return intel_sub_group_{builtin}_matrix_mad_k{k}(left, right, sums);",
        ("int8" if family.lanes == 8 else "short8", "int8", "int8" if type == "int8" else "float8"),
        lambda lane, e: (e // piece, lane * piece + e % piece),
        lambda lane, e: (lane, e),
        lambda lane, e: (e, lane),
    )


def _amd_family(name: str, lanes: int, chips: str) -> Family:
    """The chips are listed, since the compiler crashes on some builtins of their relatives."""
    condition = " || ".join(f"defined(__gfx{chip}__)" for chip in chips.split())
    return Family(name, lanes, "cl_amd_device_attribute_query", condition)


# AMD's WMMA and MFMA. A row for CDNA is named after the first generation that has it.
RDNA3 = _amd_family("rdna3", 32, "1100 1101 1102 1103 1150 1151 1152 1153")
RDNA4 = _amd_family("rdna4", 32, "1200 1201")
CDNA = _amd_family("cdna", 64, "908 90a 942 950")
CDNA_UNTIL_2 = _amd_family("cdna", 64, "908 90a")
CDNA2 = _amd_family("cdna2", 64, "90a 942 950")
CDNA3 = _amd_family("cdna3", 64, "942 950")


def _amd(
    family: Family,
    type: str,
    builtin: str,
    types: tuple[str, str],
    k_of: Callable[[int, int], int],
    row_of: Callable[[int, int], int],
) -> MatrixInstruction:
    """Each 16 lanes cover all 16 lines. The two functions take the number of such a set, and e."""
    if builtin.startswith("mfma"):
        arguments = "left, right, sums, 0, 0, 0"  # no lanes are broadcast
    else:  # integers are signed, and their sums wrap
        arguments = "1, left, 1, right, sums, 0" if type == "int8" else "left, right, sums"

    def operand(lane: int, e: int) -> tuple[int, int]:
        return lane % 16, k_of(lane // 16, e)

    return MatrixInstruction(
        family,
        type,
        f"return __builtin_amdgcn_{builtin}({arguments});",
        (types[0], *types),
        operand,
        operand,
        lambda lane, e: (row_of(lane // 16, e), lane % 16),
    )


def _in_runs_of(length: int, sets: int) -> Callable[[int, int], int]:
    """Return the index for when so many sets of lanes take `length` consecutive indices in turn."""
    return lambda which, e: (e // length * sets + which % sets) * length + e % length


# The two halves of RDNA3's sub-group hold the same operands.
_RDNA3_LAYOUT = _in_runs_of(16, 1), _in_runs_of(1, 2)
_FOURS, _EIGHTS, _ONES = _in_runs_of(4, 4), _in_runs_of(8, 4), _in_runs_of(1, 4)
_HALF_FOURS, _HALF_EIGHTS = _in_runs_of(4, 2), _in_runs_of(8, 2)

AMPERE = Family("ampere", 32, PTX_COMPILER)  # and NVIDIA's later GPUs


def _mma_sync(type: str, types: str, k: int) -> MatrixInstruction:
    """Four lanes share a line. Each register holds consecutive elements along k."""
    sum_type, kind, run = ("int", "r", 4) if type == "int8" else ("float", "f", 2)
    sums = ", ".join(f'"+{kind}"({x})' for x in "xyzw")
    operands = ", ".join(
        f'"r"({x})' for x in (*(f"left.{x}" for x in "xyzw"), "right.x", "right.y")
    )
    body = (
        f"{sum_type} x = sums.x, y = sums.y, z = sums.z, w = sums.w;\n"
        f'  __asm__ volatile("mma.sync.aligned.m16n8k{k}.row.col.{types} {{%0, %1, %2, %3}}, '
        f'{{%4, %5, %6, %7}}, {{%8, %9}}, {{%0, %1, %2, %3}};" : {sums} : {operands});\n'
        f"  return ({sum_type}4)(x, y, z, w);"
    )
    return MatrixInstruction(
        AMPERE,
        type,
        body,
        ("uint4", "uint2", f"{sum_type}4"),
        lambda lane, e: (
            lane // 4 + e // run % 2 * 8,
            (e // (2 * run) * 4 + lane % 4) * run + e % run,
        ),
        lambda lane, e: (lane // 4, (e // run * 4 + lane % 4) * run + e % run),
        lambda lane, e: (lane // 4 + e // 2 * 8, lane % 4 * 2 + e % 2),
    )


# fmt: off
_ROWS = (
    _xmx(ARC_A, "half", "f16_f16", 16),
    _xmx(ARC_A, "bfloat16", "bf16_bf16", 16),
    _xmx(ARC_A, "int8", "i8_i8", 32),
    _xmx(ARC_B, "half", "f16_f16", 16),
    _xmx(ARC_B, "bfloat16", "bf16_bf16", 16),
    _xmx(ARC_B, "int8", "i8_i8", 32),
    _amd(RDNA3, "half", "wmma_f32_16x16x16_f16_w32", ("half16", "float8"), *_RDNA3_LAYOUT),
    _amd(RDNA3, "bfloat16", "wmma_f32_16x16x16_bf16_w32", ("short16", "float8"), *_RDNA3_LAYOUT),
    _amd(RDNA3, "int8", "wmma_i32_16x16x16_iu8_w32", ("int4", "int8"), *_RDNA3_LAYOUT),
    _amd(RDNA4, "half", "wmma_f32_16x16x16_f16_w32_gfx12", ("half8", "float8"),
         _HALF_FOURS, _HALF_EIGHTS),
    _amd(RDNA4, "bfloat16", "wmma_f32_16x16x16_bf16_w32_gfx12", ("short8", "float8"),
         _HALF_FOURS, _HALF_EIGHTS),
    _amd(RDNA4, "int8", "wmma_i32_16x16x16_iu8_w32_gfx12", ("int2", "int8"),
         _HALF_EIGHTS, _HALF_EIGHTS),
    _amd(CDNA, "half", "mfma_f32_16x16x16f16", ("half4", "float4"), _FOURS, _FOURS),
    _amd(CDNA2, "bfloat16", "mfma_f32_16x16x16bf16_1k", ("short4", "float4"), _FOURS, _FOURS),
    _amd(CDNA_UNTIL_2, "int8", "mfma_i32_16x16x16i8", ("int", "int4"), _FOURS, _FOURS),
    _amd(CDNA3, "int8", "mfma_i32_16x16x32_i8", ("long", "int4"), _EIGHTS, _FOURS),
    _amd(CDNA2, "double", "mfma_f64_16x16x4f64", ("double", "double4"), _ONES, _ONES),
    _mma_sync("half", "f32.f16.f16.f32", 16),
    _mma_sync("bfloat16", "f32.bf16.bf16.f32", 16),
    _mma_sync("int8", "s32.s8.s8.s32", 32),
)
# fmt: on
INSTRUCTIONS = {row.name: row for row in _ROWS}


def _probe(row: MatrixInstruction) -> Kernel:
    names = {"instruction": row, "sub_groups": _PROBED_SUB_GROUPS}
    return Kernel("probe", render("common/matrix_instruction_probe.mako", **names))


def _feature(row: MatrixInstruction) -> Feature:
    """Return a feature whose probe counts the work-items that got the right sums."""
    items, probe = _PROBED_SUB_GROUPS * row.family.lanes, functools.partial(_probe, row)
    return Feature(row.name, probe, (3, 0), (3, items), "int32", items, row.family.extension)


FEATURES = tuple(map(_feature, _ROWS))
