## The micro-kernel with AMX, for `packed_words.mako`. Tiles 0 to 3 hold 32 by 32 sums, 4 and 5 hold
## lines of B, and 6 and 7 hold panels of A. A row of a tile of sums is part of a column of C.
##
## A load into a tile must wait for the last product that uses that tile, so little can hide a cache
## miss. Each step therefore prefetches a later step's A and B, a quarter after each of its products.
<%namespace name="x86" file="/common/x86.mako"/>\
<%namespace name="packed" file="/abc/packed_words.mako"/>\
<% type, places = element.a_type, [f"sums + {c // 2 * 32 + c % 2}" for c in range(4)] %>\
<%def name="prefetch(quarter)">\
% for line in range(8 * quarter, 8 * quarter + 8) if prefetch_steps else ():
    PREFETCH(a + (${line // 16} * words + p + ${prefetch_steps + line % 16}) * 16);
    PREFETCH(b + ${line} * words + p + ${prefetch_steps});
% endfor
</%def>\
${x86.define_tiles()}\
<%call expr="packed.define('gemm_amx', start='start_tiles()', end=x86.release_tiles())">\
% for c, place in enumerate(places):
  if (adds) ${x86.load_tile(c, place, 128)};
  else ${x86.zero_tile(c)};
% endfor
  #pragma nounroll
  for (int p = 0; p < steps; p += 16) {
    ${x86.load_tile(4, "b + p", "words * 4")};
    ${x86.load_tile(6, "a + p * 16", 64)};
    ${x86.multiply_tiles(type, 0, 4, 6)};
${prefetch(0)}\
    ${x86.load_tile(7, "a + (words + p) * 16", 64)};
    ${x86.multiply_tiles(type, 1, 4, 7)};
${prefetch(1)}\
    ${x86.load_tile(5, "b + 16 * words + p", "words * 4")};
    ${x86.multiply_tiles(type, 2, 5, 6)};
${prefetch(2)}\
    ${x86.multiply_tiles(type, 3, 5, 7)};
${prefetch(3)}\
  }
% for c, place in enumerate(places):
  ${x86.store_tile(c, place, 128)};
% endfor
</%call>\
