## GEMM in single precision with ordinary multiply-adds, as in `tiled.mako`, but loaded through
## `cp.async` stages. In local memory, A is contiguous along m and B along n. An operand that is not
## is transposed by its copies, or beforehand if the product is large.
##
## A complex accumulator is multiplied with both parts of an element of A. These arrive in registers
## of different banks, so one of them is in the accumulator's bank. `sweep="by_parts"` avoids that,
## by storing two elements as re0, re1, im0, im1. If A is copied by elements, it equals "forwards".
<%namespace name="shared" file="/common/shared.mako"/>\
<%namespace name="gemm" file="/abc/shared.mako"/>\
<%namespace name="staging" file="/abc/stages.mako"/>\
<%
  width = 16 // element.size
  items_m, items_n = block_m // item_m, block_n // item_n
  chunks = {"a": item_m // width, "b": item_n // width}
  tile = [(i, j) for j in range(item_n) for i in range(chunks["a"])]

  # Each is (row, part of A, column, part of B). Neighbours share a register, which spares the banks.
  rows, columns, parts = range(item_m), range(item_n), range(element.parts)
  sorts_parts = sweep == "by_parts" and slabs[0].unit == 16
  if sweep != "to_and_fro":
      products = [(i, x, j, y) for j in columns for y in parts for i in rows for x in parts]
  else:
      products = [(i, x, j, y) for y in parts for x in parts for j in columns for i in rows[:: -1 if j % 2 else 1]]

  def part(vector, index, which, is_sorted=False):
      place = which * width + index % width if is_sorted else index % width * element.parts + which
      return f"{vector.format(index // width)}.s{place}"

  def multiply_add(set, i, of_a, j, of_b):
      sum, sign = part(f"c{{}}_{j}", i, of_a ^ of_b), "-" * (of_b and of_a != opposed)
      return f"    {sum} = fma({part(f'a{set}_{{}}', i, of_a, sorts_parts)}, {sign}{part(f'b{set}_{{}}', j, of_b)}, {sum});\n"

  multiplications = ["".join(multiply_add(set, *one) for one in products) for set in (0, 1)]
%>\
${gemm.define(width, aligned=True)}
${staging.define()}
${shared.kernel(items)}
void gemm_staged(${staging.arguments()}) {
<%call expr="staging.each_tile(32 * width)">\
${gemm.seat("item", items_n, lanes_m, width)}\
% for j in range(item_n):
  number${width} ${", ".join(f"c{i}_{j} = 0" for i in range(chunks["a"]))};
% endfor
  number${width} ${", ".join(f"{name}{set}_{i}" for name in "ab" for set in (0, 1) for i in range(chunks[name]))};

<%call expr="staging.run(block_k, sorts_parts)">\
<%def name="fetch(step, set)">\
% for slab, start, spacing in ((slabs[0], 0, items_m), (slabs[1], slabs[0].bytes, items_n)):
%   for i in range(chunks[slab.name]):
    ${slab.name}${set}_${i} = *(__local const number${width}*)(ring + reading + own_${slab.extent} * ${element.size} + ${start + slab.place(i * spacing * width, step)});
%   endfor
% endfor
</%def>\
<%def name="multiply(set)">\
${multiplications[set]}\
</%def>\
</%call>\
${staging.join_pieces(f"number{width}", [[f"c{i}_{j}"] for i, j in tile])}\

% if element.is_complex:
  // With one operand conjugated the sums are of A times conj(B), and conj(A) B is their conjugate.
%   for i, j in tile:
  c${i}_${j} = conjugated${width}(c${i}_${j}, a_conjugate);
%   endfor
% endif
% if aligned:
${gemm.finish_seat(tile, items_m, items_n, width, aligned)}\
% else:
<%
  giver = f"(item - item % 32 + nth * {lanes_m})"  # has the first rows of a patch's column
  seat_m, seat_n = (own(giver, items_n, lanes_m, width) for own in (gemm.seat_row, gemm.seat_column))
%>\
%   for i, j in tile:
<%call expr="staging.finish_patch(lanes_m * width, 32 // lanes_m, lanes_m * width, f'first_m + {seat_m} + {i * items_m * width}', f'first_n + {seat_n} + {j // width * items_n * width + j % width}')">\
    ((__local number${width}*)patch)[item % 32] = c${i}_${j};
</%call>\
%   endfor
% endif
</%call>\
}
