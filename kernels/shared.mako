## Arguments, and ways for items and groups to share work, that several formulations use.

## As `operand` in `tuners/blas_call.py` passes them. Strides are 64-bit, so no index overflows.
<%def name="operand(name, *places, qualifier='', type='stored')" buffered="True">\
__global ${type}* ${qualifier + " " if qualifier else ""}${name}${"".join(f", const long {name}_{place}" for place in ("offset", *places))}\
</%def>

<%def name="input(name, *places, qualifier='restrict')" buffered="True">\
const ${operand(name, *places, qualifier=qualifier)}, const int ${name}_conjugate\
</%def>

<%def name="output(name, *places)" buffered="True">${operand(name, *places, qualifier="restrict", type="written")}</%def>

<%def name="kernel(items)">__kernel __attribute__((reqd_work_group_size(${items}, 1, 1)))</%def>

## OpenCL's own prefetch() does nothing on PoCL.
<%def name="define_prefetch()">\
#if defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
#define PREFETCH(pointer) __builtin_prefetch((const void*)(size_t)(pointer))
#else
#define PREFETCH(pointer)
#endif
</%def>

## The corner `first_m`, `first_n` of this group's tile of an m by n matrix. Groups sweep it in bands
## of `band` columns of tiles, so that those in flight lie close together.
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

## Joins each of `values` over `count` of the group's `items`, which are `spacing` apart, in a fixed
## order. The first of them is left with the results. It declares local memory, so it stands at the
## top level of a kernel.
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

## Runs the body for each p below `end`. A compiler warns of `#pragma unroll` around `vload_half`.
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
