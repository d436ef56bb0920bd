## GEMM with any `instruction` from the table of matrix instructions. A and B are contiguous along
## k, in whole vectors of 16 bytes. A sub-group computes sub_m by sub_n elements.
##
## Local memory has two slabs. While one is multiplied, the next is on its way into registers.
##
## Neighbouring lanes hold neighbouring columns of the instruction's result, but in C the elements
## of a column are adjacent. So this computes Cᵀ = Bᵀ Aᵀ: B is the left operand, and A the right.
<%namespace name="shared" file="/common/shared.mako"/>\
<%namespace name="gemm" file="/abc/shared.mako"/>\
<%namespace name="matrix" file="/common/matrix_instruction.mako"/>\
<%
  fragments, lanes = instruction.fragments, instruction.family.lanes
  left, right, pitch = fragments.left, fragments.right, line_bytes + pad_bytes
  tiles_m, tiles_n = range(sub_m // right.lines), range(sub_n // left.lines)
  slab_bytes, block_k = (block_m + block_n) * pitch, line_bytes // element.size

  # A work-item copies the same vector of every so many lines.
  vectors = line_bytes // 16
  spacing = items // vectors
  copies = [("a", "m", line, line) for line in range(0, block_m, spacing)]
  copies += [("b", "n", line, block_m + line) for line in range(0, block_n, spacing)]
%>\
<%def name="fetch(p)">\
% for name, extent, line, _ in copies:
    next_${name}${line} = ${p} < own_k && ${line} < own_${extent} ? *(__global const uint4*)(${name} + ${line} * ${name}_ld) : (uint4)(0);
% endfor
</%def>\
${gemm.define()}
${matrix.define()}
${shared.kernel(items)}${matrix.attribute()}
void gemm_matrix(${gemm.arguments()}) {
  __local uint4 room[${2 * slab_bytes // 16}];
${gemm.take_part(True, True)}\
${shared.tile_corner(block_m, block_n, band)}\
  const int item = get_local_id(0), lane = item % ${lanes}, sub_group = item / ${lanes};
  const int sub_first_m = sub_group % ${block_m // sub_m} * ${sub_m}, sub_first_n = sub_group / ${block_m // sub_m} * ${sub_n};
  const int a_from = sub_first_m * ${pitch} + ${matrix.own_place(right, pitch)};
  const int b_from = (${block_m} + sub_first_n) * ${pitch} + ${matrix.own_place(left, pitch)};

  const int line = item / ${vectors}, first_k = item % ${vectors} * ${16 // element.size};
  const int own_m = m - first_m - line, own_n = n - first_n - line, own_k = k - first_k;  // that are left
  const int to = line * ${pitch} + item % ${vectors} * 16;
  a += ${gemm.start("a")} + (first_m + line) * a_ld + first_k;
  b += ${gemm.start("b")} + (first_n + line) * b_ld + first_k;
  uint4 ${", ".join(f"next_{name}{line}" for name, _, line, _ in copies)};
% for j in tiles_n:
  ${fragments.sum_type} ${", ".join(f"c{i}_{j} = 0" for i in tiles_m)};
% endfor

${fetch(0)}\
  #pragma nounroll
  for (int p = 0, side = 0; p < k; side ^= ${slab_bytes}) {
    __local uchar* const slab = (__local uchar*)room + side;
% for name, _, line, place in copies:
    *(__local uint4*)(slab + to + ${place * pitch}) = next_${name}${line};
% endfor
    barrier(CLK_LOCAL_MEM_FENCE);
    p += ${block_k}, a += ${block_k}, b += ${block_k};
${fetch("p")}\
% for byte in range(0, line_bytes, fragments.step_bytes):
    {
%   for i in tiles_m:
${matrix.read(f"a{i}", right, f"slab + a_from + {i * right.lines * pitch + byte}", pitch)}\
%   endfor
%   for j in tiles_n:
${matrix.read(f"b{j}", left, f"slab + b_from + {j * left.lines * pitch + byte}", pitch)}\
%     for index in range(fragments.instructions):
%       for i in tiles_m:
${matrix.add_product(f"c{i}_{j}", f"b{j}", f"a{i}", index)}\
%       endfor
%     endfor
%   endfor
    }
% endfor
  }

  const int row = first_m + sub_first_m + ${fragments.own_column}, column = first_n + sub_first_n + ${fragments.own_row};
  const int rows = m - row, columns = n - column;
  c += ${gemm.start("c")} + column * c_ld + row;
% for j in tiles_n:
%   for e, (across, down) in enumerate(fragments.sums):
%     for i in tiles_m:
${gemm.finish(f"(real)c{i}_{j}.s{e}", 1, i * right.lines + down, j * left.lines + across, True, "row", "column")}\
%     endfor
%   endfor
% endfor
}
