## The micro-kernel in plain OpenCL, for the loops of `packed_loops.mako`. It keeps a tile of C in
## vector registers.
##
## A complex A is packed twice: as it is, and multiplied by i. One complex step is then two real
## ones, with the two parts of B, and the micro-kernel needs no shuffle.
<%namespace name="shared" file="/common/shared.mako"/>\
<%namespace name="gemm" file="/abc/shared.mako"/>\
<%namespace name="loops" file="/abc/packed_loops.mako"/>\
<%namespace name="packing" file="/abc/packing.mako"/>\
<%
  mr, parts = vectors_m * width, element.parts
  line = 64 // element.computed_size
  b_steps_ahead = 24  # a block of B outgrows L2, so each panel first comes from far away
  tile = [(i, j) for j in range(nr) for i in range(vectors_m)]
%>\
${gemm.define(*(w for w in (2, 4, 8, 16) if w <= width))}
${shared.define_prefetch()}
<%def name="step(u, part)">\
% for i in range(vectors_m):
      const number${width} a${i} = get${width}(a + ${(u * parts + part) * mr + i * width});
% endfor
% for panel, lines, steps_ahead in (("a", mr * parts, prefetch_steps), ("b", nr, b_steps_ahead)):
%   for place in range(u * lines, (u + 1) * lines):
%     if prefetch_steps and place % line == 0 and place % lines * parts // lines == part:
      PREFETCH(${panel} + ${steps_ahead * lines // parts + place});
%     endif
%   endfor
% endfor
% for i, j in tile:
      c${i}_${j} += a${i} * ((__global const real*)b)[${(u * nr + j) * parts + part}];
% endfor
</%def>\
## Adds `w` sums to `place`.
<%def name="deliver(w, place, sum)" buffered="True">\
% if in_scratch:
put${w}(beta != 0 ? ${sum} + get${w}(${place}) : ${sum}, ${place})\
% else:
update${w}(${place}, ${sum}, alpha, beta)\
% endif
</%def>\
${packing.pack("a", mr, parts)}
${packing.pack("b", nr, 1)}
// One panel of A times one of B, into the first `rows` by `columns` of a ${mr} by ${nr} tile of C.
__attribute__((noinline))
void micro_kernel(__global const number* restrict a, __global const number* restrict b, const int depth,
                  __global number* restrict c, const long c_ld, const int rows, const int columns,
                  const number alpha, const number beta) {
% for i, j in tile:
  number${width} c${i}_${j} = 0;
% endfor
% if prefetch_c and not in_scratch:
  #pragma nounroll
  for (int j = 0; j < columns; j++) {
%   for row in [*range(0, mr, line), mr - 1]:
    PREFETCH(c + j * c_ld + ${row});
%   endfor
  }
% endif
  int left = depth;
% for steps in sorted({unroll, 1}, reverse=True):
  #pragma nounroll
  for (; left >= ${steps}; left -= ${steps}, a += ${steps * mr * parts}, b += ${steps * nr}) {
%   for u in range(steps):
%     for part in range(parts):
    {
${step(u, part)}\
    }
%     endfor
%   endfor
  }
% endfor

  if (rows == ${mr} && columns == ${nr}) {
% for i, j in tile:
    ${deliver(width, f"c + {j} * c_ld + {i * width}", f"c{i}_{j}")};
% endfor
    return;
  }
  const union { number${width} vectors[${nr * vectors_m}]; number each[${nr * mr}]; } edge = {{${", ".join(f"c{i}_{j}" for i, j in tile)}}};
  for (int j = 0; j < columns; j++) {
    int i = 0;
    #pragma nounroll
    for (; i + ${width} <= rows; i += ${width}) ${deliver(width, "c + j * c_ld + i", f"edge.vectors[j * {vectors_m} + i / {width}]")};
    #pragma nounroll
    for (; i < rows; i++) ${deliver(1, "c + j * c_ld + i", f"edge.each[j * {mr} + i]")};
  }
}

${loops.define("gemm_packed")}\
