## The micro-kernel with the dot products of AVX-512, for `packed_words.mako`.
##
## The instruction for int8 takes one operand as unsigned. So A is packed with 128 added, and the
## sums start without the excess, which is 128 times the sum of B's line.
<%namespace name="arithmetic" file="/common/arithmetic.mako"/>\
<%namespace name="x86" file="/common/x86.mako"/>\
<%namespace name="packed" file="/abc/packed_words.mako"/>\
<%
  type = element.a_type
  sum, flipped = ("int", 0x80808080) if type == "int8" else ("float", 0)
  tile = [(i, j) for j in range(nr) for i in range(vectors_m)]
%>\
<%call expr="packed.define('gemm_vnni', flipped)">\
% if flipped:
  int16 ${", ".join(f"excess{j} = 0" for j in range(nr))};
  #pragma nounroll
  for (int p = 0; p < steps; p += 16) {
%   for j in range(nr):
    ${x86.add_dots(type, f"excess{j}", f"(uint16)({flipped}u)", f"*(__global const uint16*)(b + {j} * words + p)")};
%   endfor
  }
% endif
% for j in range(nr):
  const ${sum} start${j} = ${"-" + arithmetic.fold(f"excess{j}", 16, "{} + {}".format) if flipped else 0};
  ${sum}16 ${", ".join(f"c{i}_{j} = start{j}" for i in range(vectors_m))};
% endfor
  #pragma nounroll
  for (int p = 0; p < steps; p += ${unroll}, a += ${16 * unroll}, b += ${unroll}) {
% for u in range(unroll):
    {
%   for i in range(vectors_m):
      const uint16 a${i} = *(__global const uint16*)(a + ${16 * i}L * words + ${16 * u});
%     if prefetch_steps:
      PREFETCH(a + ${16 * i}L * words + ${16 * (u + prefetch_steps)});
%     endif
%   endfor
%   for i, j in tile:
      ${x86.add_dots(type, f"c{i}_{j}", f"a{i}", f"(uint16)(b[{j}L * words + {u}])")};
%   endfor
    }
% endfor
  }
  if (adds) {
% for i, j in tile:
    c${i}_${j} += sums[${j * vectors_m + i}];
% endfor
  }
% for i, j in tile:
  sums[${j * vectors_m + i}] = c${i}_${j};
% endfor
</%call>\
