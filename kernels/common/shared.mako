## Argument lists, and ways to divide work between work-items and work-groups, that several variants
## use.

## The arguments that `operand` in `tuners/common/arguments.py` passes. Strides have 64 bits, so
## that no index overflows.
<%def name="operand(name, *places, qualifier='', type='stored')" buffered="True">\
__global ${type}* ${qualifier + " " if qualifier else ""}${name}${"".join(f", const long {name}_{place}" for place in ("offset", *places))}\
</%def>

<%def name="input(name, *places, qualifier='restrict')" buffered="True">\
const ${operand(name, *places, qualifier=qualifier)}, const int ${name}_conjugate\
</%def>

<%def name="output(name, *places)" buffered="True">${operand(name, *places, qualifier="restrict", type="written")}</%def>

<%def name="kernel(items)">__kernel __attribute__((reqd_work_group_size(${items}, 1, 1)))</%def>

## OpenCL's prefetch() does nothing on PoCL, and is a function call on Intel's CPU runtime. That
## runtime defines no macro for the processor, so it is recognised by one of its extensions.
<%def name="define_prefetch()">\
#if defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__) || defined(cl_intel_vec_len_hint))
#define PREFETCH(pointer) __builtin_prefetch((const void*)(size_t)(pointer))
#else
#define PREFETCH(pointer)
#endif
</%def>

## Computes `first_m` and `first_n`, the corner of this work-group's tile of an m by n matrix. The
## work-groups cover the matrix in bands that are `band` tiles wide, so that those running at the
## same time are close together.
<%def name="tile_corner(block_m, block_n, band=1, group='get_group_id(0)', to_and_fro=False)">\
  const int tiles_m = (m + ${block_m - 1}) / ${block_m}, tiles_n = (n + ${block_n - 1}) / ${block_n};
  const int group = ${group};
  const int band_start = group / (tiles_m * ${band}) * ${band}, in_band = group - band_start * tiles_m;
  const int band_width = ${f"min({band}, tiles_n - band_start)" if band > 1 else 1};
% if to_and_fro:
  // Every other band runs backwards, and so starts on the rows that are still in the cache.
  const int first_m = (band_start / ${band} % 2 ? tiles_m - 1 - in_band / band_width : in_band / band_width) * ${block_m};
% else:
  const int first_m = in_band / band_width * ${block_m};
% endif
  const int first_n = (band_start + in_band % band_width) * ${block_n};
</%def>

## Reduces each of `values` over `count` work-items that are `spacing` apart, in a fixed order. The
## first of them gets the results. The work-group has `items` work-items. This declares local
## memory, so it must be at the top level of a kernel.
<%def name="join_over_items(type, values, items, count, spacing=1, join='{} + {}'.format)">\
% if count > 1:
  __local ${type} meeting[${len(values)}][${items}];
  const int me = get_local_id(0), rank = me / ${spacing} % ${count};
  for (int reach = ${count // 2}; reach > 0; reach /= 2) {
    if (rank >= reach && rank < 2 * reach) {
%   for index, value in enumerate(values):
      meeting[${index}][me] = ${value};
%   endfor
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (rank < reach) {
%   for index, value in enumerate(values):
      ${value} = ${join(value, f"meeting[{index}][me + reach * {spacing}]")};
%   endfor
    }
  }
% endif
</%def>

## Declares `sum` with the given `type`, and adds the body's value for each index from `first` up to
## `end` in steps of `step`. Blocks are summed separately, so that no accumulator gets too many
## terms.
<%def name="sum_of_parts(type, first, end, step)">\
  ${type} sum = 0;
  #pragma nounroll
  for (int block = ${first}; block < ${end}; block += ${256 * step}) {
    const int count = MIN((${end} - block + ${step - 1}) / ${step}, 256);
    ${type} block_sum = 0;
<% term = capture(caller.body, f"(block + p * {step})") %>\
<%call expr="unrolled('count', 4)">\
      block_sum += ${term};
</%call>\
    sum += block_sum;
  }
</%def>

## Runs the body for each p below `end`. One compiler warns about `#pragma unroll` around
## `vload_half`.
<%def name="unrolled(end, unroll)">\
  int p = 0;
% for steps in sorted({unroll, 1}, reverse=True):
  #pragma nounroll
  while (p + ${steps - 1} < ${end}) {
%   for _ in range(steps):
    {
${caller.body()}\
    }
    p++;
%   endfor
  }
% endfor
</%def>
