## B = alpha Aᵀ for GPUs. A work-group reads a square tile down the columns of A into local memory,
## and writes it down the columns of B. Padding the tile's lines puts the elements of a row in
## different banks.
<%namespace name="arithmetic" file="/common/arithmetic.mako"/>\
<%namespace name="shared" file="/common/shared.mako"/>\
<%namespace name="move" file="/ab/shared.mako"/>\
<%
  per_line = block // width
  lines = range(0, block, group // per_line)
%>\
${arithmetic.define(width, aligned=aligned)}
${move.define(width)}
${shared.kernel(group)}
void transpose_tiled(${move.arguments()}) {
  __local number tile[${block}][${block + pad}];  // by columns of B
${move.locate()}\
${shared.tile_corner(block, block, band)}\
  const int item = get_local_id(0), along = item % ${per_line} * ${width}, line = item / ${per_line};
  const bool whole = first_m + ${block} <= inside_m && first_n + ${block} <= inside_n;

  if (whole) {
    __global const stored* from = a + (first_n + along) * ${"a_inc" if strided else 1} + (first_m + line) * a_ld;
% for l in lines:
    const number${width} a${l} = moved${width}(from + ${l} * a_ld, alpha, a_conjugate);
% endfor
% for l in lines:
%   for e in range(width):
    tile[along + ${e}][line + ${l}] = ${arithmetic.lane(f"a{l}", width, e)};
%   endfor
% endfor
  } else {
    for (int e = item; e < ${block * block}; e += ${group}) {
      const int i = e / ${block}, j = e % ${block};
      tile[j][i] = ${move.element_of_b("first_m + i", "first_n + j")};
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  if (whole) {
    __global stored* to = b + (first_m + along) * ${"b_inc" if strided else 1} + (first_n + line) * b_ld;
% for l in lines:
    store${width}((number${width})(${", ".join(f"tile[line + {l}][along + {e}]" for e in range(width))}), to + ${l} * b_ld);
% endfor
  } else {
    for (int e = item; e < ${block * block}; e += ${group}) {
      const int i = e % ${block}, j = e / ${block};
      if (first_m + i < m && first_n + j < n) store1(tile[j][i], b + (first_m + i) * b_inc + (first_n + j) * b_ld);
    }
  }
}
