## Copies a batch of matrices bit for bit, between any strides. An item copies one element.
<%namespace name="storage" file="storage.mako"/>\
typedef ${storage.bits(size)} part;

__kernel void restride(const long count, const long rows, const long columns,
    __global const part* from, const long from_offset, const long from_inc, const long from_ld, const long from_stride,
    __global part* to, const long to_offset, const long to_inc, const long to_ld, const long to_stride) {
  const long place = get_global_id(0), line = place / columns, matrix = line / rows;
  const long column = place - line * columns, row = line - matrix * rows;
  if (place < count)
    to[to_offset + matrix * to_stride + row * to_inc + column * to_ld] =
        from[from_offset + matrix * from_stride + row * from_inc + column * from_ld];
}
