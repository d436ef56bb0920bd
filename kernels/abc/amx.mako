## The micro-kernel with AMX, for `packed_words.mako`. Tiles 0 to 3 hold 32 by 32 sums, 4 and 5 hold
## lines of B, and 6 and 7 hold panels of A. A row of a tile of sums is part of a column of C.
<%namespace name="x86" file="/common/x86.mako"/>\
<%namespace name="packed" file="/abc/packed_words.mako"/>\
<% type, places = element.a_type, [f"sums + {c // 2 * 32 + c % 2}" for c in range(4)] %>\
${x86.define_tiles()}\
<%call expr="packed.define('gemm_amx', start='start_tiles()', end=x86.release_tiles(), looks_ahead=bool(prefetch_blocks))">\
  if (adds) {
% for c, place in enumerate(places):
    ${x86.load_tile(c, place, 128, once=streams_a)};
% endfor
  } else {
% for c in range(4):
    ${x86.zero_tile(c)};
% endfor
  }
% if prefetch_blocks:
  upcoming of_a = *next_a, of_b = *next_b;
% endif
<%def name="ahead(panel, half)">\
% for line in range(8 * half, 8 * half + 8) if prefetch_steps else ():
    PREFETCH(a + (${panel} * words + p + ${prefetch_steps + line}) * 16);
% endfor
</%def>\
  #pragma nounroll
  for (int p = 0; p < steps; p += 16) {
    ${x86.load_tile(4, "b + p", "words * 4")};
    ${x86.load_tile(6, "a + p * 16", 64, once=streams_a)};
    ${x86.multiply_tiles(type, 0, 4, 6)};
${ahead(0, 0)}\
    ${x86.load_tile(7, "a + (words + p) * 16", 64, once=streams_a)};
    ${x86.multiply_tiles(type, 1, 4, 7)};
${ahead(0, 1)}\
    ${x86.load_tile(5, "b + 16 * words + p", "words * 4")};
    ${x86.multiply_tiles(type, 2, 5, 6)};
${ahead(1, 0)}\
    ${x86.multiply_tiles(type, 3, 5, 7)};
${ahead(1, 1)}\
% if prefetch_blocks:
    prefetch_some(&of_a);
    prefetch_some(&of_b);
% endif
  }
% if prefetch_blocks:
  *next_a = of_a, *next_b = of_b;
% endif
% for c, place in enumerate(places):
  ${x86.store_tile(c, place, 128)};
% endfor
</%call>\
