## GEMM in bfloat16 and int8 on packed words, with the loops of `packed_loops.mako`.
##
## The body of `define` multiplies `steps` words of the panels `a` and `b`, whose lines have room for
## so many `words`. `sums` is a tile of `vectors_m` vectors by `nr` columns, column by column. The body
## adds its products to them if `adds`, and otherwise replaces them.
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
  panels += f", __global {sum}16* restrict sums, const int adds"
%>\
${gemm.define(16)}
${shared.define_prefetch()}
${packing.define()}
${packing.pack("pack_a", False, flipped)}
${packing.pack("pack_b", True)}
static inline void multiply(${panels}) {
${caller.body()}\
}

% if not flipped:
__attribute__((noinline)) void multiply_plainly(${panels}) {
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
    sums[${j * vectors_m + i}] = adds ? sums[${j * vectors_m + i}] + c${i}_${j} : c${i}_${j};
%   endfor
  }
}
% endif

// Adds one panel of A times one of B to a whole tile of sums, or with a `beta` of 0 replaces them.
__attribute__((noinline))
void micro_kernel(__global const number* restrict a, __global const number* restrict b, const int depth,
                  __global number* restrict sums, const long ld, const int rows, const int columns,
                  const number alpha, const number beta, const int is_plain) {
<% arguments = f"(__global const uint*)a, (__global const uint*)b, words_for(depth), (depth + {terms - 1}) / {terms}, (__global {sum}16*)sums, beta != 0" %>\
% if not flipped:
  if (is_plain) multiply_plainly(${arguments});
  else
% endif
  multiply(${arguments});
}

${loops.define(
    name,
    step_k=16 * terms,
    packed_depth="words_for(depth)",
    reports=True,
    from_integers=sum == "int" and not element.is_integer,
    more_arguments=", of_a | of_b | !has_started",
    before=f"  const int has_started = {start};\n",
    after=f"  if (has_started) {end};\n" * bool(end),
)}\
</%def>
