## GEMM in bfloat16 and int8 on packed words, with the loops of `packed_loops.mako`.
##
## The body of `define` multiplies `steps` words of the panels `a` and `b`, whose lines have room for
## so many `words`. It stores a tile of `vectors_m` vectors by `nr` columns in `sums`, column by column.
## The expression `start` says whether the body may run, and if so the statement `end` follows it.
## `flipped` has the bits to invert in each word of A.
##
## x86's dot products take a subnormal bfloat16 for 0. So ordinary multiply-adds compute the blocks
## that have one, as they do where the body may not run.
<%namespace name="shared" file="/common/shared.mako"/>
<%namespace name="gemm" file="/abc/shared.mako"/>
<%namespace name="loops" file="/abc/packed_loops.mako"/>
<%namespace name="packing" file="/abc/packing_words.mako"/>

<%def name="define(name, flipped=0, start='1', end='')">\
<%
  mr, type, terms = vectors_m * 16, element.a_type, 4 // element.size
  sum = "int" if type == "int8" else "float"
  tile = [(i, j) for j in range(nr) for i in range(vectors_m)]
  panels = "__global const uint* restrict a, __global const uint* restrict b, const int words, const int steps"
%>\
${gemm.define(16)}
${shared.define_prefetch()}
${packing.define()}
${packing.pack("pack_a", False, flipped)}
${packing.pack("pack_b", True)}
static inline void multiply(${panels}, ${sum}16* sums) {
${caller.body()}\
}

% if not flipped:
__attribute__((noinline)) void multiply_plainly(${panels}, ${sum}16* sums) {
<%
  def term(words, index, lanes=""):
      if type == "int8":
          return f"(__builtin_astype({words} << {24 - 8 * index}, int{lanes}) >> 24)"
      return f"__builtin_astype({words} {'& 0xffff0000' if index else '<< 16'}, float{lanes})"
%>\
  for (int j = 0; j < ${nr}; j += 2, b += 2 * words, sums += ${2 * vectors_m}) {
    ${sum}16 ${", ".join(f"c{i}_{j} = 0" for i, j in tile if j < 2)};
    #pragma nounroll
    for (int p = 0; p < steps; p++) {
%   for i, j in tile[: 2 * vectors_m]:
%     for index in range(terms):
      c${i}_${j} += ${term(f"*(__global const uint16*)(a + ({i} * words + p) * 16)", index, 16)} * ${term(f"b[{j} * words + p]", index)};
%     endfor
%   endfor
    }
%   for i, j in tile[: 2 * vectors_m]:
    sums[${j * vectors_m + i}] = c${i}_${j};
%   endfor
  }
}
% endif

// One panel of A times one of B, into the first `rows` by `columns` of a ${mr} by ${nr} tile of C.
__attribute__((noinline))
void micro_kernel(__global const number* restrict a, __global const number* restrict b, const int depth,
                  __global number* restrict c, const long c_ld, const int rows, const int columns,
                  const number alpha, const number beta, const int is_plain) {
  union { ${sum}16 vectors[${nr * vectors_m}]; ${sum} each[${nr * mr}]; } sums;
${loops.prefetch_tile()}\
<% arguments = f"((__global const uint*)a, (__global const uint*)b, words_for(depth), (depth + {terms - 1}) / {terms}, sums.vectors)" %>\
% if not flipped:
  if (is_plain) multiply_plainly${arguments};
  else
% endif
  multiply${arguments};

  #pragma nounroll
  for (int j = 0; j < columns; j++) {
% for i in range(vectors_m):
    if (rows >= ${16 * i + 16}) ${loops.deliver(16, f"c + j * c_ld + {16 * i}", f"CONVERT_VECTOR({element.c_name}, 16, sums.vectors[j * {vectors_m} + {i}])")};
% endfor
    #pragma nounroll
    for (int i = rows / 16 * 16; i < rows; i++) ${loops.deliver(1, "c + j * c_ld + i", f"(number)sums.each[j * {mr} + i]")};
  }
}

${loops.define(
    name,
    step_k=16 * terms,
    packed_depth="words_for(depth)",
    reports=True,
    more_arguments=", of_a || of_b || !has_started",
    before=f"  const int has_started = {start};\n",
    after=f"  if (has_started) {end};\n" * bool(end),
)}\
</%def>
