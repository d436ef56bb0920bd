## Ends a split GEMM: adds the parts' sums in a fixed order, so that every run gives the same result.
## An item takes one vector of a column.
<%namespace name="arithmetic" file="arithmetic.mako"/>\
<%namespace name="shared" file="shared.mako"/>\
<%namespace name="gemm" file="gemm_shared.mako"/>\
${gemm.define(width, aligned=True)}
${shared.kernel(items)}
void gemm_join(const int m, const int n, const int ld, const int each, const int parts,
    const number alpha, const number beta, __global const number* restrict partials,
    ${gemm.destination()}) {
  const uint vectors = (m + ${width - 1}) / ${width}, item = get_global_id(0);
  const int column = item / vectors, row = item % vectors * ${width};
  if (column >= n) return;
  partials += (get_group_id(1) * n + column) * ld + row;
  number${width} sum = 0;
<%call expr="shared.unrolled('parts', 4)">\
    sum += get${width}(partials + p * each);
</%call>\
  const int rows = m - row, columns = n - column;
  c += ${gemm.start("c")} + column * c_ld + row;
${gemm.finish("sum", width, 0, 0, False, "row", "column")}\
}
