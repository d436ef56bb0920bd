## B = alpha Aᵀ for CPUs. A work-group is one work-item, which computes a block of B that fits the
## cache. It transposes squares of `width` by `width` elements in registers, so that both matrices
## are accessed in whole vectors.
<%namespace name="arithmetic" file="/common/arithmetic.mako"/>\
<%namespace name="shared" file="/common/shared.mako"/>\
<%namespace name="move" file="/ab/shared.mako"/>\
${arithmetic.define(width)}
${shared.define_prefetch()}
${move.define(width)}
${shared.kernel(1)}
void transpose_blocked(${move.arguments()},
    const int block_m, const int block_n) {
${move.locate()}\
  const int blocks_m = (m + block_m - 1) / block_m;
  const int first_m = get_group_id(0) % blocks_m * block_m, first_n = get_group_id(0) / blocks_m * block_n;
  const int end_m = MIN(first_m + block_m, m), end_n = MIN(first_n + block_n, n);
  const int squares_m = first_m + MAX(MIN(end_m, inside_m) - first_m, 0) / ${width} * ${width};
  const int squares_n = first_n + MAX(MIN(end_n, inside_n) - first_n, 0) / ${width} * ${width};

  for (int j = first_n; j < squares_n; j += ${width})
    for (int i = first_m; i < squares_m; i += ${width}) {
      __global const stored* from = a + j * ${"a_inc" if strided else 1} + i * a_ld;
      __global stored* to = b + i * ${"b_inc" if strided else 1} + j * b_ld;
% for l in range(width):
      const number${width} t0_${l} = moved${width}(from + ${l} * a_ld, alpha, a_conjugate);
%   if prefetch:
      PREFETCH(from + ${l} * a_ld + ${64 // element.size});
      PREFETCH(to + ${l} * b_ld + ${128 // element.size});
%   endif
% endfor
<%call expr="arithmetic.transpose(width, width)" args="index, value">\
      store${width}(${value}, to + ${index} * b_ld);
</%call>\
    }

  for (int j = first_n; j < end_n; j++)
    #pragma nounroll
    for (int i = j < squares_n ? squares_m : first_m; i < end_m; i++)
      store1(${move.element_of_b("i", "j")}, b + i * b_inc + j * b_ld);
}
