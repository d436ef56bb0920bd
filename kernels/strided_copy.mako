## Copies a matrix between any two layouts, for views that have no stride of 1.
<%namespace name="shared" file="shared.mako"/>\
${shared.types()}
__kernel void strided_copy(const long rows,
    __global const real* from, const long from_offset, const long from_down, const long from_across,
    __global real* to, const long to_offset, const long to_down, const long to_across) {
  const long row = get_global_id(0) % rows, column = get_global_id(0) / rows;
  to[to_offset + row * to_down + column * to_across] = from[from_offset + row * from_down + column * from_across];
}
