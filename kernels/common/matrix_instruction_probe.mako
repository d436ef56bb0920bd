## The probe for a matrix `instruction`. Each of the `sub_groups` multiplies its own small integers,
## which depend on x[0]. A work-item whose sums equal those of a plain loop adds 1 to x[1].
<%namespace name="matrix" file="/common/matrix_instruction.mako"/>\
<%
  fragments, lanes = instruction.fragments, instruction.family.lanes
  left, right, pitch = fragments.left, fragments.right, fragments.step_bytes
  lines = left.lines + right.lines
  size, store = {
      "half": (2, "vstore_half((float)value, i, (__local half*)own)"),
      "bfloat16": (2, "((__local ushort*)own)[i] = as_uint((float)value) >> 16"),
      "int8": (1, "((__local char*)own)[i] = value"),
      "double": (8, "((__local double*)own)[i] = value"),
  }[instruction.type]
  depth = pitch // size
%>\
% if size == 8:
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
% endif
${matrix.define()}
static inline int element(const int seed, const int line, const int p) {
  return (seed * line + line * line * p + 5 * p * p) % 31 - 15;
}

__kernel${matrix.attribute()} void probe(__global int* x) {
  __local uint4 room[${sub_groups * lines * pitch // 16}];
  const int lane = get_local_id(0) % ${lanes}, sub_group = get_local_id(0) / ${lanes}, seed = x[0] + sub_group;
  __local uchar* const own = (__local uchar*)room + sub_group * ${lines * pitch};
  for (int i = lane; i < ${lines * depth}; i += ${lanes}) {
    const int value = element(seed, i / ${depth}, i % ${depth});
    ${store};
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  ${fragments.sum_type} sums = 0;
${matrix.read("left", left, f"own + {matrix.own_place(left, pitch)}", pitch)}\
${matrix.read("right", right, f"own + {left.lines * pitch} + {matrix.own_place(right, pitch)}", pitch)}\
% for index in range(fragments.instructions):
  sums = multiply(${left.fragment(left.names("left"), index)}, ${right.fragment(right.names("right"), index)}, sums);
% endfor

  const int row = ${fragments.own_row}, column = ${left.lines} + ${fragments.own_column};
  #pragma nounroll
  for (int p = 0; p < ${depth}; p++) {
% for e, (row, column) in enumerate(fragments.sums):
    sums.s${e} -= element(seed, row + ${row}, p) * element(seed, column + ${column}, p);
% endfor
  }
  if (all(sums == 0)) atomic_inc(x + 1);
}
