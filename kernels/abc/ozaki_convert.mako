## Scales and rounds the lines, and writes their planes, which are padded with zeros. In a plane, each
## line is contiguous. A work-item converts `width` elements of one line.
##
## Two permutations keep neighbouring work-items on neighbouring addresses, whatever the layout:
## - Within each `padded_terms` of a line, a work-item's elements are spread evenly, and its residues
##   are adjacent. A and B are permuted alike, so their product does not change.
## - With `interleaves`, four lines that are spread evenly over `padded_lines` become adjacent.
##   `ozaki_finish.mako` undoes that.
##
## The rounding is dithered. Otherwise equal elements would all round the same way, and their errors
## would add up. The dither depends only on a number's place along k, so results are repeatable.
<%namespace name="arithmetic" file="/common/arithmetic.mako"/>\
<%namespace name="shared" file="/common/shared.mako"/>\
<%namespace name="ozaki" file="/abc/ozaki.mako"/>\
<%
  from clgemm_tuner.tuners.abc.moduli import root_of_minus_one
  lanes, quarter, names = padded_terms // width, padded_lines // 4, ("re", "im")[: element.parts]
%>\
${arithmetic.define()}
${ozaki.define()}
// Rounds up with a probability of x's fraction, so an integer stays as it is.
static inline double dithered(const double x, const uint seed) {
  uint noise = seed * 0x9e3779b1;
  noise = (noise ^ noise >> 16) * 0x85ebca77;
  noise = (noise ^ noise >> 15) * 0xc2b2ae3d;
  const double below = floor(x);
  return x - below + 1 > as_double((ulong)(0x3ff00000 | noise >> 12) << 32 | 1u << 31) ? below + 1 : below;
}
static inline uint low_bits(const double rounded) { return (uint)as_long(rounded); }
// A number of about half the modulus at most, which differs from the integer x by a multiple of it.
static inline double remainder_of(const double x, const double modulus) {
  return fma(ROUNDER - fma(x, 1 / modulus, ROUNDER), modulus, x);
}
// The lowest byte of the result is x's residue as an int8. `low` has the lowest bits of x.
static inline uint residue(const double x, const uint low, const int modulus) {
  return low - low_bits(fma(x, 1.0 / modulus, ROUNDER)) * modulus;
}
static inline uint lowest_bytes(const uint p, const uint q, const uint r, const uint s) {
  return as_uint((uchar4)((uchar)p, (uchar)q, (uchar)r, (uchar)s));
}

${shared.kernel(items)}
void ozaki_convert(${ozaki.lines("const float4")}, const int first_term, const int x_conjugate, const int interleaves,
    __global const int* restrict chosen, __global uchar* restrict planes, const long planes_ld, const long planes_stride) {
  if (!chosen[0]) return;
  const uint lane = get_global_id(0) % ${lanes}, line = get_group_id(2) * ${together} + get_global_id(0) / ${lanes};
  const int first = get_group_id(1) * ${padded_terms}, present = line < count ? terms - first - (int)lane : 0;
  x += x_offset + line * x_inc + (first + lane) * x_ld;
% for i in range(width):
  const number x${i} = conjugated1(${i * lanes} < present ? load1(x + ${i * lanes} * x_ld) : (number)(0), x_conjugate);
% endfor
  const int exponent = scaling_exponent(summaries[MIN(line, (uint)count - 1)], chosen);
  const uint seed = (first_term + first + lane) * 4 + interleaves * 2;
% for i in range(width):
%   for index, part in enumerate(ozaki.parts(f"x{i}")):
  const double ${names[index]}${i} = dithered(times_power_of_two(${part}, exponent), seed + ${4 * i * lanes + index});
%   endfor
% endfor
  const uint place = interleaves ? line / ${padded_lines} * ${padded_lines} + line % ${quarter} * 4 + line / ${quarter} % 4 : line;
  planes += place * planes_ld + first + lane * ${width};
% for number, level in enumerate(levels):
%   if number:
  if (!chosen[${number}]) return;
%   endif
%   for multiple, group in level.added_groups.items():
  {
%     for name in (f"{name}{i}" for i in range(width) for name in names):
    const double left_${name} = remainder_of(${name}, ${multiple}.0);
    const uint low_${name} = low_bits(left_${name} + ROUNDER);
%     endfor
%     for modulus, plane, sign in ((x, *pair) for x in group for pair in zip(level.planes_of(x), (1, -1))):
<%
  def residue(i):
      if not element.is_complex:
          return f"residue(left_re{i}, low_re{i}, {modulus})"
      root = sign * root_of_minus_one(modulus)
      return f"residue(fma(left_im{i}, {root}.0, left_re{i}), low_re{i} + low_im{i} * {root}, {modulus})"
%>\
    *(__global uint${width // 4}*)(planes + ${plane} * planes_stride) = (uint${width // 4})(
        ${",\n        ".join(f"lowest_bytes({', '.join(map(residue, range(i, i + 4)))})" for i in range(0, width, 4))});
%     endfor
  }
%   endfor
% endfor
}
