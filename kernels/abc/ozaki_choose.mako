## Chooses the cheapest level that is accurate enough for every result of a block, in one work-group.
##
## Let u be the roundoff of a type with so many `digits`, and R a level's limit on the norm. Scaling
## leaves a norm above R/2, and dithered rounding then adds errors with a variance of at most 1/4. So the
## result from the lines a and b has an error whose standard deviation is at most √2 |a| |b| / R. That must
## not exceed u/5 times Σ|a_i b_i|. Adding the products one by one has about u/2 times that sum.
##
## The sum is bounded without computing it. Of the n products, at least a share s = 1 - zeros(a) -
## zeros(b) are not 0, and their mean is at least their geometric mean. Let a line's *depth* be the sum
## of log(largest / |x|) over its numbers x other than 0, divided by n. Then
##
##   Σ|a_i b_i| ≥ s n largest(a) largest(b) 2^(-(depth(a) + depth(b)) / s).
##
## A line's *spread* is depth + log(norm / (largest √n)). Without zeros, that is the logarithm of its root
## mean square over its geometric mean, which is about 1 for normal data.
<%namespace name="shared" file="/common/shared.mako"/>\
<% import math %>\
static inline float4 worst_of(__global const float4* summaries, const int count) {
  float4 worst = 0;
  for (int line = get_local_id(0); line < count; line += ${items}) worst = fmax(worst, summaries[line]);
  return worst;
}

${shared.kernel(items)}
void ozaki_choose(const int rows, const int columns, __global const float4* restrict a_summaries,
    __global const float4* restrict b_summaries, __global int* restrict chosen) {
  float4 of_a = worst_of(a_summaries, rows), of_b = worst_of(b_summaries, columns);
${shared.join_over_items("float4", ["of_a", "of_b"], items, items, join="fmax({}, {})".format)}\
  if (get_local_id(0) != 0) return;
  const float4 both = of_a + of_b;
  const float share = 1 - both.w;
  const float needed = share > 0 ? ${f"{digits + math.log2(5 * math.sqrt(2)):.4f}f"} + both.y + both.z * (1 / share - 1) - log2(share) : INFINITY;
  const int is_plain = needed > ${f"{levels[-1].norm_bits:.4f}f"};
  chosen[0] = !is_plain;
% for number, before in enumerate(levels[:-1], 1):
  chosen[${number}] = !is_plain && needed > ${f"{before.norm_bits:.4f}f"};
% endfor
  chosen[${len(levels)}] = is_plain;
}
