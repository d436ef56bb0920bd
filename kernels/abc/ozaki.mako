## What the kernels of the `ozaki` variant share. They compute in double, also for complex floats.
##
## A line's *summary* is a float4, of which `ozaki_choose.mako` explains the last three:
##   x  the logarithm of its norm
##   y  its spread, which is infinite if the line needs the plain GEMM
##   z  its depth
##   w  the share of its numbers that are 0
## All logarithms are to the base 2. The two parts of a complex element count as two numbers.
##
## `chosen` has an int for each of the `levels`, which is 1 if its added planes are needed, and then
## one that is 1 if the plain GEMM must run instead.

<%def name="define()">\
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
// Adding this to a double below 2^51 rounds it to an integer, which is then in the lowest bits.
#define ROUNDER 0x1.8p52
static inline double power_of_two(const int exponent) { return as_double((long)(exponent + 1023) << 52); }
// The exponent of the largest power of two that keeps a line's norm within the chosen level's limit.
static inline int scaling_exponent(const float4 summary, __global const int* chosen) {
  const float limit = ${"".join(f"chosen[{x}] ? {levels[x].norm_bits:.4f}f : " for x in range(len(levels) - 1, 0, -1))}${f"{levels[0].norm_bits:.4f}f"};
  return (int)floor(limit - summary.x);
}
// The exponent may be beyond the range of a double.
static inline double times_power_of_two(const double x, const int exponent) {
  const int within = MAX(exponent, -2044);
  return x * power_of_two(within / 2) * power_of_two(within - within / 2);
}
</%def>

## The arguments for `count` lines of `terms` elements. `x_inc` is the step to the next line.
<%def name="lines(summaries)">\
const int count, const int terms, __global const stored* restrict x, const long x_offset, const long x_inc, const long x_ld,
    __global ${summaries}* restrict summaries\
</%def>

## The real numbers of an element, as doubles.
<%def name="parts(value)"><% return [f"(double){value}{x}" for x in ((".x", ".y") if element.is_complex else ("",))] %></%def>
