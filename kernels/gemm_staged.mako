## GEMM in single precision with ordinary multiply-adds, as in `gemm_tiled.mako`, but fed by
## `cp.async` stages. Both operands run along their lines, so one binary serves all transposes.
<%namespace name="arithmetic" file="arithmetic.mako"/>\
<%namespace name="shared" file="shared.mako"/>\
<%namespace name="gemm" file="gemm_shared.mako"/>\
<%namespace name="ptx" file="ptx.mako"/>\
<%namespace name="copies" file="ptx_cp_async.mako"/>\
<%namespace name="staging" file="gemm_stages.mako"/>\
<%
  width = 16 // element.size
  items_m, items_n = block_m // item_m, block_n // item_n
  chunks = {"a": item_m // width, "b": item_n // width}
  tile = [(i, j) for j in range(item_n) for i in range(chunks["a"])]

  # To and fro, so that each product shares a register with the one before.
  if sweep == "m":
      products = [(i, j) for j in range(item_n) for i in range(item_m)[:: -1 if j % 2 else 1]]
  else:
      products = [(i, j) for i in range(item_m) for j in range(item_n)[:: -1 if i % 2 else 1]]

  def part(vector, index, which):
      return f"{vector.format(index // width)}.s{index % width * element.parts + which}"
%>\
${arithmetic.define(width, aligned=True)}
${ptx.define()}
${copies.define()}
${shared.kernel(items)}
void gemm_staged(${gemm.arguments()}) {
${staging.declare_ring()}\
${shared.tile_corner(block_m, block_n, band)}\
  const int item = get_local_id(0);
${gemm.seat("item", items_n, lanes_m, width)}\
% for j in range(item_n):
  number${width} ${", ".join(f"c{i}_{j} = 0" for i in range(chunks["a"]))};
% endfor
  number${width} ${", ".join(f"{name}{set}_{i}" for name in "ab" for set in (0, 1) for i in range(chunks[name]))};

<%call expr="staging.run(block_k)">\
<%def name="fetch(step, set)">\
% for slab, start, spacing in ((slabs[0], 0, items_m), (slabs[1], slabs[0].bytes, items_n)):
%   for i in range(chunks[slab.name]):
    ${slab.name}${set}_${i} = *(__local const number${width}*)(ring + reading + own_${slab.extent} * ${element.size} + ${start + slab.place(i * spacing * width, step)});
%   endfor
% endfor
</%def>\
<%def name="multiply(set)">\
## Each is (the part of the sum, of A, of B, the sign).
<% terms = [(0, 0, 0, ""), (1, 1, 0, ""), (1, 0, 1, "-" * opposed), (0, 1, 1, "-" * (not opposed))][: element.parts**2] %>\
% for of_c, of_a, of_b, sign in terms:
%   for i, j in products:
<% sum = part(f"c{{}}_{j}", i, of_c) %>\
    ${sum} = fma(${part(f"a{set}_{{}}", i, of_a)}, ${sign}${part(f"b{set}_{{}}", j, of_b)}, ${sum});
%   endfor
% endfor
</%def>\
</%call>\

% if element.is_complex:
  // With one operand conjugated the sums are of A times conj(B), and conj(A) B is their conjugate.
%   for i, j in tile:
  c${i}_${j} = conjugated${width}(c${i}_${j}, a_conjugate);
%   endfor
% endif
${gemm.finish_seat(tile, items_m, items_n, width, aligned)}\
}
