## Writes the summary of each line. A work-group takes `together` lines, and its work-items take a
## line's elements in turn.
<%namespace name="arithmetic" file="/common/arithmetic.mako"/>\
<%namespace name="shared" file="/common/shared.mako"/>\
<%namespace name="ozaki" file="/abc/ozaki.mako"/>\
<% sharing, unroll = items // together, 16 // element.parts %>\
${arithmetic.define()}
${ozaki.define()}
typedef struct {
  // Sums of squares at three scales. The one that suits the largest number neither overflows nor vanishes.
  double small, medium, large;
  long largest;  // its bits, which put NaN and infinity above all numbers
  // The upper word of a normal double is 2^20 (1023 + its logarithm), or a little less.
  long upper_words, normals;
  uint smallest;  // the upper word of the smallest number other than 0
} sums;

static inline sums of_number(const double x) {
  const long bits = as_long(x) & LONG_MAX;
  const int upper = bits >> 32, is_normal = upper >= 1 << 20;
  const double raised = x * 0x1p600, lowered = x * 0x1p-600;
  const sums one = {raised * raised, x * x, lowered * lowered, bits, is_normal ? upper : 0, is_normal, (ulong)(bits - 1) >> 32};
  return one;
}

static inline sums joined(const sums p, const sums q) {
  const sums both = {p.small + q.small, p.medium + q.medium, p.large + q.large, MAX(p.largest, q.largest),
                     p.upper_words + q.upper_words, p.normals + q.normals, MIN(p.smallest, q.smallest)};
  return both;
}

static inline float4 summary_of(const sums line, const double numbers) {
  const double largest = as_double(line.largest);
  if (line.largest == 0) return 0;
  // A number that rounding would all but erase matters if the larger ones cancel.
  const bool is_too_wide = (line.largest >> 32) - line.smallest > 50 << 20;
  if (is_too_wide || !(largest >= DBL_MIN && largest <= DBL_MAX)) return (float4)(0, INFINITY, 0, 0);
  const int scale = largest < 0x1p-400 ? 600 : largest > 0x1p400 ? -600 : 0;
  const double norm = log2(scale > 0 ? line.small : scale < 0 ? line.large : line.medium) / 2 - scale;
  const double top = log2(largest), depth = (line.normals * (top + 1023) - line.upper_words * 0x1p-20) / numbers;
  return (float4)((float)norm, (float)(depth + norm - top - log2(numbers) / 2), (float)depth, (float)(1 - line.normals / numbers));
}

${shared.kernel(items)}
void ozaki_measure(${ozaki.lines("float4")}) {
  const int item = get_local_id(0), line = get_group_id(0) * ${together} + item % ${together};
  x += x_offset + MIN(line, count - 1) * x_inc;
  sums own = {0, 0, 0, 0, 0, 0, UINT_MAX};
  for (int first = item / ${together}; first < terms; first += ${unroll * sharing}) {
% for u in range(unroll):
    const number x${u} = first + ${u * sharing} < terms ? load1(x + (first + ${u * sharing}) * x_ld) : (number)(0);
% endfor
% for u in range(unroll):
%   for part in ozaki.parts(f"x{u}"):
    own = joined(own, of_number(${part}));
%   endfor
% endfor
  }
${shared.join_over_items("sums", ["own"], items, sharing, together, "joined({}, {})".format)}\
  if (item < ${together} && line < count) summaries[line] = summary_of(own, ${element.parts}.0 * terms);
}
