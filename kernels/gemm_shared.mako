## What the GEMM formulations have in common: C = alpha op(A) op(B) + beta C, column-major.
## m and n are positive; k may be 0. Strides are 64-bit, so no index overflows.
<%namespace name="shared" file="shared.mako"/>

<%def name="arguments()">\
const int m, const int n, const int k, const real alpha, const real beta,
    __global const real* restrict a, const long a_offset, const long a_ld,
    __global const real* restrict b, const long b_offset, const long b_ld,
    __global real* restrict c, const long c_offset, const long c_ld\
</%def>

## `update1`, `update4` and so on. With beta = 0, C is never read: it may hold NaN.
<%def name="updates(*widths)">\
% for width in sorted({1, *widths}):
void update${width}(__global real* c, const ${shared.vector(width)} sum, const real alpha, const real beta) {
  ${shared.vector(width)} result = alpha * sum;
  if (beta != 0) result += beta * ${shared.load(width, "c")};
  ${shared.store(width, "result", "c")};
}
% endfor
</%def>
