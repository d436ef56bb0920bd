## `mma.sync` and `ldmatrix`, with which a warp multiplies small tiles. They need sm_80, or sm_90
## for 16 rows of doubles.
##
## Let g = lane / 4 and t = lane % 4. A work-item's four accumulators are columns 2t and 2t + 1 of
## row g, followed by the same columns of row g + 8.
<%namespace name="ptx" file="/common/ptx.mako"/>

<%def name="define_loads()">\
// Four matrices of 8 rows of 16 bytes. Each lane gives a row's address, and gets a word of each.
% for name, modifier in (("load_matrices", ""), ("load_matrices_turned", ".trans")):
static inline uint4 ${name}(const uint row) {
  uint x, y, z, w;
  ${ptx.ordered(
      f"ldmatrix.sync.aligned.m8n8.x4{modifier}.shared.b16 {{%0, %1, %2, %3}}, [%4];",
      outputs='"=r"(x), "=r"(y), "=r"(z), "=r"(w)', inputs='"r"(row)',
  )}
  return (uint4)(x, y, z, w);
}
% endfor
</%def>

## Adds the product of the registers `left` and `right` to the accumulators `sums`.
<%def name="multiply(shape, type, sums, left, right)">\
<%
  types, sum_kind, kind = {
      "half": ("f32.f16.f16.f32", "f", "r"),
      "bfloat16": ("f32.bf16.bf16.f32", "f", "r"),
      "int8": ("s32.s8.s8.s32", "r", "r"),
      "double": ("f64.f64.f64.f64", "d", "d"),
  }[type]
  d = ptx.operands(0, len(sums))
  a, b = ptx.operands(len(sums), len(left)), ptx.operands(len(sums) + len(left), len(right))
%>\
    __asm__ volatile("mma.sync.aligned.${shape}.row.col.${types} ${d}, ${a}, ${b}, ${d};"
        : ${", ".join(f'"+{sum_kind}"({x})' for x in sums)} : ${", ".join(f'"{kind}"({x})' for x in left + right)});
</%def>

## For every four steps along k, `left` holds rows g and g + 8 of step t, and `right` holds column g
## of step t.
<%def name="multiply_doubles(shape, sums, left, right)">\
<% fours = int(shape.partition("k")[2]) // 4 %>\
% for first in range(0, len(right), fours):
%   if shape == "m8n8k4":
%     for half in (0, 1):
${multiply(shape, "double", sums[2 * half : 2 * half + 2], [left[2 * first + half]], [right[first]])}\
%     endfor
%   else:
${multiply(shape, "double", sums, left[2 * first : 2 * (first + fours)], right[first : first + fours])}\
%   endif
% endfor
</%def>
