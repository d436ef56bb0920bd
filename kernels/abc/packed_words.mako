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

<%def name="define(name, flipped=0, start='1', end='', looks_ahead=False)">\
<%
  mr, type, terms = vectors_m * 16, element.a_type, 4 // element.size
  sum = "int" if type == "int8" else "float"
  tile = [(i, j) for j in range(nr) for i in range(vectors_m)]
  panels = "__global const uint* restrict a, __global const uint* restrict b, const int words, const int steps"
  panels += f", __global {sum}16* restrict sums, const int adds"
  ahead = ", upcoming* restrict next_a, upcoming* restrict next_b" * looks_ahead
%>\
${gemm.define(16)}
${shared.define_prefetch()}
${packing.define()}
${packing.pack("pack_a", False, flipped)}
${packing.pack("pack_b", True)}
% if looks_ahead:
typedef struct { __global const char* run; long pitch; int at, bytes, runs, rate; } upcoming;

static inline upcoming block_at(__global const stored* from, const long ld, const int along_k, const int first, const int first_k, const int count, const int depth, const int others) {
  const upcoming block = {
    (__global const char*)(from + (along_k ? first * ld + first_k : first_k * ld + first)), ld * ${element.size}, 0,
    (along_k ? depth : count) * ${element.size}, count <= 0 ? 0 : along_k ? count : depth, MIN((${mr * nr} + others - 1) / others, 16)};
  return block;
}

static inline __attribute__((always_inline)) void prefetch_some(upcoming* block) {
  #pragma nounroll
  for (int i = 0; i < block->rate && block->runs > 0; i++) {
    __builtin_prefetch((const void*)(size_t)(block->run + block->at), 0, 2);
    if ((block->at += 64) >= block->bytes) block->at = 0, block->run += block->pitch, block->runs--;
  }
}
% endif
static inline void multiply(${panels}${ahead}) {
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
                  const number alpha, const number beta, const int is_plain${ahead}) {
<% arguments = f"((__global const uint*)a, (__global const uint*)b, words_for(depth), (depth + {terms - 1}) / {terms}, (__global {sum}16*)sums, beta != 0" %>\
% if not flipped:
  if (is_plain) multiply_plainly${arguments});
  else
% endif
  multiply${arguments}${", next_a, next_b" * looks_ahead});
}

${loops.define(
    name,
    step_k=16 * terms,
    packed_depth="words_for(depth)",
    reports=True,
    looks_ahead=looks_ahead,
    kept="{sum}" if element.c_name != "float" or sum == "float" else "convert_float{lanes}(as_int{lanes}({sum}))",
    more_arguments=", of_a || of_b || !has_started",
    before=f"  const int has_started = {start};\n",
    after=f"  if (has_started) {end};\n" * bool(end),
)}\
</%def>
