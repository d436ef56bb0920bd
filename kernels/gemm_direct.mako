## GEMM straight from global memory: no scratch, no local memory and no barrier, so it runs in
## groups of any size. An item owns item_m rows, a group's height apart, by item_n adjacent columns.
<%namespace name="shared" file="shared.mako"/>\
<%namespace name="gemm" file="gemm_shared.mako"/>\
${shared.types()}
${gemm.updates()}
__kernel __attribute__((reqd_work_group_size(${group_m * group_n}, 1, 1)))
void gemm_direct(${gemm.arguments()},
    const int a_along_k, const int b_along_k) {
  const int tiles_m = (m + ${group_m * item_m - 1}) / ${group_m * item_m};
  const int row = get_group_id(0) % tiles_m * ${group_m * item_m} + get_local_id(0) % ${group_m};
  const int column = (get_group_id(0) / tiles_m * ${group_n} + get_local_id(0) / ${group_m}) * ${item_n};
  if (row >= m || column >= n) return;

  // Rows and columns past the edge repeat the last one, and are never stored.
  const long a_step = a_along_k ? 1 : a_ld, b_step = b_along_k ? 1 : b_ld;
% for i in range(item_m):
  __global const real* a${i} = a + a_offset + min(row + ${i * group_m}, m - 1) * (a_along_k ? a_ld : 1);
% endfor
% for j in range(item_n):
  __global const real* b${j} = b + b_offset + min(column + ${j}, n - 1) * (b_along_k ? b_ld : 1);
  real ${", ".join(f"c{i}_{j} = 0" for i in range(item_m))};
% endfor

  #pragma unroll ${unroll}
  for (int p = 0; p < k; p++) {
% for j in range(item_n):
%   for i in range(item_m):
    c${i}_${j} += a${i}[p * a_step] * b${j}[p * b_step];
%   endfor
% endfor
  }

  c += c_offset + column * c_ld + row;
% for j in range(item_n):
%   for i in range(item_m):
  if (row + ${i * group_m} < m && column + ${j} < n) update1(c + ${j} * c_ld + ${i * group_m}, c${i}_${j}, alpha, beta);
%   endfor
% endfor
}
