## Finishes a split-K GEMM. It adds the partial sums in a fixed order, so that every run gives the
## same result. A work-item computes one vector of a column.
<%namespace name="shared" file="/common/shared.mako"/>\
<%namespace name="gemm" file="/abc/shared.mako"/>\
${gemm.define(width, aligned=True)}
${shared.kernel(items)}
void gemm_join(const int m, const int n, const int ld, const int each, const int parts,
    const number alpha, const number beta, __global const number* restrict partials,
    ${gemm.destination()}) {
  const uint vectors = (m + ${width - 1}) / ${width}, item = get_global_id(0);
  const int column = item / vectors, row = item % vectors * ${width};
  if (column >= n) return;
  partials += (get_group_id(1) * n + column) * ld + row;
<%call expr="shared.sum_of_parts(f'number{width}', 0, 'parts', 1)" args="part">get${width}(partials + ${part} * each)</%call>\
  const int rows = m - row, columns = n - column;
  c += ${gemm.start("c")} + column * c_ld + row;
${gemm.finish("sum", width, 0, 0, False, "row", "column")}\
}
