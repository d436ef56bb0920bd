## The simplest kernels that saturate the memory or the arithmetic units.
<% lanes = width if width > 1 else "" %>\
% if rate == "copy":
__kernel void probe_copy(__global const uint${lanes}* from, __global uint${lanes}* to) {
  const size_t first = get_global_id(0) * ${run};
  for (size_t at = first; at < first + ${run}; at++) to[at] = from[at];
}
% elif rate == "half":
__kernel void probe_half(__global const half* from, __global half* to) {
  const size_t at = get_global_id(0);
  vstore_half${lanes}(vload_half${lanes}(at, from) + 1.0f, at, to);
}
% else:
%   if real == "double":
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
%   endif
## Independent chains hide the latency. `one` is an argument, so that no compiler can remove the
## multiplication.
__kernel void probe_peak(__global const ${real}${lanes}* from, __global ${real}${lanes}* to,
                         const ${real} one, const int turns) {
  const size_t at = get_global_id(0);
%   for chain in range(chains):
  ${real}${lanes} x${chain} = from[at] + ${chain};
%   endfor
  for (int turn = 0; turn < turns; turn++) {
%   for chain in list(range(chains)) * steps:
    x${chain} = x${chain} * one + one;
%   endfor
  }
  to[at] = ${" + ".join(f"x{chain}" for chain in range(chains))};
}
% endif
