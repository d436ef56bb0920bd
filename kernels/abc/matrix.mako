## GEMM with any `instruction` from the table of matrix instructions. A and B are contiguous along
## k, in whole vectors of 16 bytes. A sub-group computes sub_m by sub_n elements.
##
## Local memory has two slabs. Shortly before one has been multiplied, the other is filled from
## registers, and the slab after that is fetched into them. The last products hide those copies.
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
  rounds = [(byte, j) for byte in range(0, line_bytes, fragments.step_bytes) for j in tiles_n]
  adjacent = 2 if (0, 1) in fragments.sums else 1  # rows of C that a lane holds

  # A work-item copies the same vector of every so many lines. NVIDIA's fragment of B alternates words
  # of two lines that are `partner` apart. There, a work-item copies both and interleaves them as it
  # stores them, so that each read of local memory gives a whole fragment.
  vectors = line_bytes // 16
  spacing = items // vectors
  partner = left.partner if left.partner <= spacing < block_n else 0
  copies = [("a", [line]) for line in range(0, block_m, spacing)]
  if partner:
      copies += [("b", [line, line + partner]) for line in range(0, block_n, 2 * spacing)]
  else:
      copies += [("b", [line]) for line in range(0, block_n, spacing)]

  def left_fragment(name, index):
      return left.names(name)[index] if partner else left.fragment(left.names(name), index)
%>\
## Reads the next slab from global memory into registers, with bounds checks only at the edges. That
## branch also stops NVIDIA's compiler from moving the reads among the stores to local memory.
<%def name="fetch()">\
% for is_inner in (True, False):
    ${f"if (is_inner && fetched + {block_k} <= k)" if is_inner else "else"} {
%   for name, lines in copies:
%     for line in lines:
<% read = f"*(__global const uint4*)({name} + {line} * {name}_ld)" %>\
      next_${name}${line} = ${read if is_inner else f"fetched < own_k && {line} < {name}_lines ? {read} : (uint4)(0)"};
%     endfor
%   endfor
    }
% endfor
    fetched += ${block_k}, a += ${block_k}, b += ${block_k};
</%def>\
## Stores those registers in the slab `filled`, and fetches the next.
<%def name="copy()">\
% for name, lines in copies:
<% held = [f"next_{name}{line}" for line in lines] %>\
%   for index, line in enumerate(lines):
    *(__local uint4*)(filled + ${name}_to + ${line * pitch}) = ${left.fragment(held, index) if len(held) > 1 else held[0]};
%   endfor
% endfor
${fetch()}\
</%def>\
<%def name="read_b(byte, j)">${matrix.read(f"b{byte}_{j}", left, f"slab + b_from + {j * left.lines * pitch + byte}", pitch)}</%def>\
## Calls its body with the place in C of each `width` adjacent results, and with their sums.
<%def name="each_result(width)">\
% for j in tiles_n:
%   for e, (across, down) in list(enumerate(fragments.sums))[::width]:
%     for i in tiles_m:
<% sums = ", ".join(f"(real)c{i}_{j}.s{e + x}" for x in range(width)) %>\
${caller.body(i * right.lines + down, j * left.lines + across, f"(number{width})({sums})")}\
%     endfor
%   endfor
% endfor
</%def>\
${gemm.define(adjacent, aligned=True)}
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

  const int a_line = item / ${vectors}, b_line = a_line${f" + a_line / {partner} * {partner}" if partner else ""};
  const int first_k = item % ${vectors} * ${16 // element.size}, own_k = k - first_k;
  const int a_lines = m - first_m - a_line, b_lines = n - first_n - b_line;  // that are left
  const int a_to = a_line * ${pitch} + item % ${vectors} * 16, b_to = a_to + (${block_m} + b_line - a_line) * ${pitch};
  a += ${gemm.start("a")} + (first_m + a_line) * a_ld + first_k;
  b += ${gemm.start("b")} + (first_n + b_line) * b_ld + first_k;
  uint4 ${", ".join(f"next_{name}{line}" for name, lines in copies for line in lines)};
% for j in tiles_n:
  ${fragments.sum_type} ${", ".join(f"c{i}_{j} = 0" for i in tiles_m)};
% endfor

  const int is_inner = first_m + ${block_m} <= m && first_n + ${block_n} <= n;
  int fetched = 0;
  {
    __local uchar* const filled = (__local uchar*)room;
${fetch()}\
${copy()}\
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  #pragma nounroll
  for (int p = 0, side = 0; p < k; p += ${block_k}, side ^= ${slab_bytes}) {
    __local uchar* const slab = (__local uchar*)room + side, * const filled = (__local uchar*)room + (side ^ ${slab_bytes});
${read_b(0, 0)}\
% for turn, (byte, j) in enumerate(rounds):
%   for i in tiles_m if j == 0 else ():
${matrix.read(f"a{byte}_{i}", right, f"slab + a_from + {i * right.lines * pitch + byte}", pitch)}\
%   endfor
%   if turn + 1 < len(rounds):
${read_b(*rounds[turn + 1])}\
%   endif
%   if turn == max(len(rounds) - 2, 0):
${copy()}\
%   endif
%   if turn + 1 == len(rounds):
    barrier(CLK_LOCAL_MEM_FENCE);
%   endif
%   for index in range(fragments.instructions):
%     for i in tiles_m:
    c${i}_${j} = multiply(${left_fragment(f"b{byte}_{j}", index)}, ${right.fragment(right.names(f"a{byte}_{i}"), index)}, c${i}_${j});
%     endfor
%   endfor
% endfor
  }

  const int row = first_m + sub_first_m + ${fragments.own_column}, column = first_n + sub_first_n + ${fragments.own_row};
  const int rows = m - row, columns = n - column;
  c += ${gemm.start("c")} + column * c_ld + row;
  // Most tiles need no test for each result.
  if (beta == 0 && is_inner && (${gemm.start("c")} | c_ld) % ${adjacent} == 0) {
<%call expr="each_result(adjacent)" args="down, across, sums">\
    ${gemm.update(adjacent, f"c + {across} * c_ld + {down}", sums, f"row + {down}", f"column + {across}")};
</%call>\
  } else {
<%call expr="each_result(1)" args="down, across, sums">\
${gemm.finish(sums, 1, down, across, True, "row", "column")}\
</%call>\
  }
}
