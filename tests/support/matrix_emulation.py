"""Replaces the vendors' matrix instructions with plain OpenCL, so that PoCL can run them.

It knows nothing of the package's table. For each builtin it has the vendor's own description, which
goes the other way: from an element of a matrix to the lane, and the place in that lane's registers.
They are those of the specification of cl_intel_subgroup_matrix_multiply_accumulate, of AMD's Matrix
Instruction Calculator, and of NVIDIA's PTX manual.
"""

import re
from typing import NamedTuple


class Description(NamedTuple):
    """Each of A[i][k], B[k][j] and D[i][j] has C expressions for its lane and its element there."""

    lanes: int
    shape: tuple[int, int, int]
    a: tuple[str, str]
    b: tuple[str, str]
    d: tuple[str, str]


def intel(lanes, k):
    """Each component of `a` is a row, of which the work-items hold equal parts in order."""
    part = k // lanes
    a = f"k / {part}", f"i * {part} + k % {part}"
    return Description(lanes, (8, lanes, k), a, ("j", "k"), ("j", "i"))


def amd(lanes, k, lane_of_k, element_of_k, d):
    a, b = ((f"{lane_of_k} + {line}", element_of_k) for line in "ij")
    return Description(lanes, (16, 16, k), a, b, d)


def nvidia(k):
    """A register has n elements. Those of A go down the rows first, and then along k."""
    n = k // 8
    a = f"i % 8 * 4 + k / {n} % 4", f"(k / {4 * n} * 2 + i / 8) * {n} + k % {n}"
    b = f"j * 4 + k / {n} % 4", f"k / {4 * n} * {n} + k % {n}"
    return Description(32, (16, 8, k), a, b, ("i % 8 * 4 + j / 2", "i / 8 * 2 + j % 2"))


_RDNA4_D, _CDNA_D = ("16 * (i / 8) + j", "i % 8"), ("16 * (i / 4) + j", "i % 4")
# RDNA3 wants a copy of the operands in lanes 16 to 31. Here each half of the lanes reads its own.
_BUILTINS = {
    r"wmma_\w+_16x16x16_\w+_w32\(": amd(
        32, 16, "lane / 16 * 16", "k", ("16 * i % 32 + j", "i / 2")
    ),
    r"wmma_f32_16x16x16_b?f16_w32_gfx12\(": amd(
        32, 16, "16 * (k / 4 % 2)", "(2 * (k / 8) + k / 2 % 2) * 2 + k % 2", _RDNA4_D
    ),
    r"wmma_i32_16x16x16_iu8_w32_gfx12\(": amd(32, 16, "16 * (k / 8)", "k % 8", _RDNA4_D),
    r"mfma_\w32_16x16x16(f16|bf16_1k|i8)\(": amd(64, 16, "16 * (k / 4)", "k % 4", _CDNA_D),
    r"mfma_i32_16x16x32_i8\(": amd(64, 32, "16 * (k / 8)", "k % 8", _CDNA_D),
    r"mfma_f64_16x16x4f64\(": amd(64, 4, "16 * k", "0", ("16 * (i % 4) + j", "i / 4")),
    r"m16n8k16\.row\.col": nvidia(16),
    r"m16n8k32\.row\.col": nvidia(32),
}
# By the part of the instruction's name that says it: the type of a sum, and how to read element e.
_TYPES = {
    "bf16": ("float", "as_float((uint)((__local ushort*)p)[e] << 16)"),
    "f16": ("float", "vload_half(e, (__local half*)p)"),
    "f64": ("double", "((__local double*)p)[e]"),
    r"i8|s8|\(1, left, 1, right, sums, 0\)": ("int", "((__local char*)p)[e]"),
}
_MULTIPLY = re.compile(
    r"static inline (\w+) multiply\(const (\w+) left, const (\w+) right.*?{(.*?)\n}", re.S
)
_MOST_ITEMS = 256
_EMULATED = """
{sum} element_of(__local uint8* p, const int e) {{ return {read}; }}
void accumulate(__local uint8* a, __local uint8* b, const int lane, {sum}* d) {{
  #pragma nounroll
  for (int n = 0; n < {m} * {n}; n++) {{
    const int i = n / {n}, j = n % {n};
    #pragma nounroll
    for (int k = 0; k < {k} && {d[0]} == lane; k++)
      d[{d[1]}] += element_of(a + {a[0]}, {a[1]}) * element_of(b + {b[0]}, {b[1]});
  }}
}}
{sums} multiply(__local uint8* registers, const {left} left, const {right} right, {sums} sums) {{
  const int item = get_local_id(0), lane = item % {lanes};
  *(__local {left}*)(registers + item) = left;
  *(__local {right}*)(registers + {items} + item) = right;
  barrier(CLK_LOCAL_MEM_FENCE);
  accumulate(registers + item - lane, registers + {items} + item - lane, lane, ({sum}*)&sums);
  barrier(CLK_LOCAL_MEM_FENCE);
  return sums;
}}
"""


def _description_of(source, left_type, body):
    if found := re.search(r"intel_sub_group_\w+_matrix_mad_k(\d+)\(left, right, sums\)", body):
        lanes = {"int8": 8, "short8": 16}[left_type]
        assert f"intel_reqd_sub_group_size({lanes})" in source
        return intel(lanes, int(found[1]))
    (found,) = (one for pattern, one in _BUILTINS.items() if re.search(pattern, body))
    return found


def emulated(source):
    """Return a kernel's source with its matrix instruction emulated, if it has one."""
    source = re.sub(r"half(4|8|16)\b", r"ushort\1", source)
    if not (found := _MULTIPLY.search(source)):
        return source
    sums, left, right, body = found.groups()
    description = _description_of(source, left, body)
    sum_type, read = next(one for pattern, one in _TYPES.items() if re.search(pattern, body))
    names = {"sum": sum_type, "read": read, "sums": sums, "left": left, "right": right}
    names |= description._asdict() | dict(zip("mnk", description.shape, strict=True))
    head, kernel = source[: found.start()], source[found.end() :]
    head = re.sub(r"#error .*|#pragma OPENCL EXTENSION cl_khr_fp16.*", "", head)
    kernel = re.sub(r"__attribute__\(\(intel_reqd_sub_group_size\(\d+\)\)\)", "", kernel)
    room = f"  __local uint8 registers[{2 * _MOST_ITEMS}];\n  __local uint4 room"
    kernel = kernel.replace("  __local uint4 room", room).replace(
        "multiply(", "multiply(registers, "
    )
    return head + _EMULATED.format(items=_MOST_ITEMS, **names) + kernel
