## GEMM directly from global memory. It uses no scratch buffer, local memory or barrier, so it runs
## in work-groups of any size. A work-item computes item_m rows, which are the height of a
## work-group apart, in item_n adjacent columns.
<%namespace name="arithmetic" file="/common/arithmetic.mako"/>\
<%namespace name="shared" file="/common/shared.mako"/>\
<%namespace name="gemm" file="/abc/shared.mako"/>\
${gemm.define()}
${shared.kernel(group_m * group_n)}
void gemm_direct(${gemm.arguments()},
    const int a_along_k, const int b_along_k) {
${gemm.take_part("a_along_k", "b_along_k")}\
  const int tiles_m = (m + ${group_m * item_m - 1}) / ${group_m * item_m};
  const int row = get_group_id(0) % tiles_m * ${group_m * item_m} + get_local_id(0) % ${group_m};
  const int column = (get_group_id(0) / tiles_m * ${group_n} + get_local_id(0) / ${group_m}) * ${item_n};
  if (row >= m || column >= n) return;

  // Rows and columns past the edge repeat the last one, and are never stored.
  const long a_step = a_along_k ? 1 : a_ld, b_step = b_along_k ? 1 : b_ld;
% for i in range(item_m):
  __global const stored* a${i} = a + ${gemm.start("a")} + MIN(row + ${i * group_m}, m - 1) * (a_along_k ? a_ld : 1);
% endfor
% for j in range(item_n):
  __global const stored* b${j} = b + ${gemm.start("b")} + MIN(column + ${j}, n - 1) * (b_along_k ? b_ld : 1);
  number ${", ".join(f"c{i}_{j} = 0" for i in range(item_m))};
% endfor

<%call expr="shared.unrolled('k', unroll)">\
% for i in range(item_m):
    const number from_a${i} = conjugated1(load1(a${i} + p * a_step), a_conjugate);
% endfor
% for j in range(item_n):
    const number from_b${j} = conjugated1(load1${arithmetic.of("b")}(b${j} + p * b_step), b_conjugate);
%   for i in range(item_m):
    c${i}_${j} = add_times1(c${i}_${j}, from_a${i}, from_b${j});
%   endfor
% endfor
</%call>\

  c += ${gemm.start("c")} + column * c_ld + row;
% for j in range(item_n):
%   for i in range(item_m):
  if (row + ${i * group_m} < m && column + ${j} < n) ${gemm.update(1, f"c + {j} * c_ld + {i * group_m}", f"c{i}_{j}", f"row + {i * group_m}", f"column + {j}")};
%   endfor
% endfor
}
