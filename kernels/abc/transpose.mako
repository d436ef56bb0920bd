## Transposes an operand into columns of `vectors` aligned vectors of 16 bytes, padded with zeros. A
## work-item writes one vector of each of `lines` columns. A warp reads and writes whole memory
## sectors.
<%namespace name="shared" file="/common/shared.mako"/>\
<%namespace name="storage" file="/common/storage.mako"/>\
<% lanes, line_vector = 16 // size, f"{storage.bits(size)}{lines}" %>\
typedef ${storage.bits(size)} part;

${shared.kernel(down * across)}
void gemm_turn(const int rows, const int columns, const int vectors, __global const part* restrict from,
    const long offset, const long ld, const long stride, __global uint4* restrict to) {
  const int item = get_local_id(0);
  const uint tiles_down = (rows + ${down * lines - 1}) / ${down * lines}, group = get_group_id(0);
  const int row = (group % tiles_down * ${down} + item / ${across}) * ${lines};
  const int vector = group / tiles_down * ${across} + item % ${across}, column = vector * ${lanes};
  if (row >= rows || vector >= vectors) return;
  from += offset + (long)get_group_id(1) * stride + column * ld + row;
  to += ((long)get_group_id(1) * rows + row) * vectors + vector;

  if (row + ${lines} <= rows && column + ${lanes} <= columns && ((size_t)from | ld * ${size}) % ${lines * size} == 0) {
% for lane in range(lanes):
    const ${line_vector} read${lane} = *(__global const ${line_vector}*)(from + ${lane} * ld);
% endfor
% for line in range(lines):
    to[${line} * (long)vectors] = as_uint4((${storage.bits(size)}${lanes})(${", ".join(f"read{lane}.s{line:x}" for lane in range(lanes))}));
% endfor
    return;
  }
  for (int line = 0; line < min(${lines}, rows - row); line++, from++, to += vectors)
    *to = as_uint4((${storage.bits(size)}${lanes})(${", ".join(f"column + {lane} < columns ? from[{lane} * ld] : (part)0" for lane in range(lanes))}));
}
