## Copies an operand so that each column consists of `vectors` aligned vectors of 16 bytes, padded
## with zeros. A work-item writes one vector of each of the `planes`.
##
## With three planes, each float is split into three bfloat16 parts whose sum is exact. The largest
## part comes first.
<%namespace name="shared" file="/common/shared.mako"/>\
<%namespace name="storage" file="/common/storage.mako"/>\
<%
  lanes, part = (8, "float") if planes > 1 else (16 // size, storage.bits(size))
  whole = f"{part}{lanes}" if lanes > 1 else part
%>\
typedef ${part} part;

${shared.kernel(items)}
void gemm_pad(const int rows, const int columns, const int vectors, __global const part* restrict from,
    const long offset, const long ld, const long stride, __global uint4* restrict to) {
  const ulong place = get_global_id(0), column = place / vectors, plane = (ulong)vectors * columns;
  if (place >= plane) return;
  const int row = (place - column * vectors) * ${lanes};
  from += offset + (long)get_group_id(1) * stride + (long)column * ld + row;
  to += get_group_id(1) * ${planes} * plane + place;

  ${whole} read;
  if (row + ${lanes} <= rows && (size_t)from % ${lanes * size} == 0)
    read = ${f"*(__global const {whole}*)from" if planes > 1 else f"as_{whole}(*(__global const uint4*)from)"};
  else
    read = (${whole})(${", ".join(f"row + {lane} < rows ? from[{lane}] : (part)(0)" for lane in range(lanes))});
% if planes == 1:
  *to = as_uint4(read);
% else:
  // Infinity and NaN go to the last part, which meets only the other operand's leading one. That is
  // 0 only up to 2^-134, where the others are 0 for many numbers. The leading part keeps the sign.
  const int8 is_finite = isfinite(read);
  float8 rest = is_finite ? read : copysign((float8)(1), read);
%   for plane in range(planes):
  {
%     if plane == 0:
    // The largest floats would round to infinity.
    const float8 taken = clamp(rest, -0x1.fep127f, 0x1.fep127f);
%     else:
    const float8 taken = ${"rest" if plane == 1 else "is_finite ? rest : read"};
%     endif
    const uint8 bits = ${storage.bfloat16_bits("taken", 8)} & 0xffff0000;
    to[${plane} * plane] = bits.even >> 16 | bits.odd;
    rest -= as_float8(bits);
  }
%   endfor
% endif
}
