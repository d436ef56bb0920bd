## How `wgmma.mako` updates C. Each warp passes its 16 columns through its own staging buffers in
## local memory, the `outboxes`. It moves 128 bytes of each column at a time, so that whole cache
## lines are written. For int8 it moves 64, since the smallest tile has only 64 rows. If C is
## `aligned`, the copy engine empties the buffers while the warp continues with the next tile.
<%namespace name="storage" file="/common/storage.mako"/>
<%namespace name="engine" file="/common/ptx_tensor_copy.mako"/>
<%namespace name="wgmma" file="/common/ptx_wgmma.mako"/>
<%namespace name="gemm" file="/abc/shared.mako"/>

<%def name="box_bytes()"><% return min(64 * element.output_size, 128) %></%def>

<%def name="define()">\
% if element.output_size == 2:
${wgmma.define_narrow_store(element.c_type)}\
% endif
// The place of a column's byte in an outbox.
static inline uint swizzled(const uint column, const uint byte) { return column * ${box_bytes()} + (byte ^ column % 8${" / 2" * (box_bytes() == 64)} * 16); }
// Rows past the edge repeat the last ones.
static inline number2 old_pair(__global const written* column, const int row, const int m) {
% if aligned:
  return reload2(column + min(row, m - 2));
% else:
  return (number2)(reload1(column + min(row, m - 1)), reload1(column + min(row + 1, m - 1)));
% endif
}
</%def>

<%def name="make_map(map, draft)">\
<% size = element.output.itemsize %>\
% if aligned:
${engine.make_map(map, draft, "c + c_offset", element.c_type, ("m", "n", "outputs"), (f"c_ld * {size}", f"c_stride * {size}"), (box_bytes() // size, 16, 1), box_bytes())}\
% endif
</%def>

<%def name="prepare()">\
    outbox += (warp - 4) * ${outboxes * 2048};
    uint turn = 0;
</%def>

## The local memory must stay valid until the copy engine has read it.
<%def name="drain()">\
% if aligned:
    if (leads) ${engine.await_stores(0)}
% endif
</%def>

<%def name="finish_tile(map)">\
<%
  size = element.output.itemsize
  box_rows, pairs = box_bytes() // size, range(block_m // 4)

  def place(p, i):  # a result past the edge is never stored, and takes the last one's bias and scales
      return f"min(first_m + lane % 4 * 2 + {p // 2 * 8 + i}, m - 1)", f"min(first_column + lane / 4 + {p % 2 * 8}, n - 1)", "matrix"
%>\
% for strip in range(strips):
      {
        const int first_column = first_n + (consumer * ${strips} + ${strip}) * 64 + warp % 4 * 16;
        __global written* own_c = c + ${gemm.start("c", "output")};
%   for p in pairs:
<% first = strip * block_m // 2 + 2 * p %>\
        number2 pair${p} = (number2)(${", ".join(gemm.scaled(1, f"sum{first + i}", *place(p, i)) for i in (0, 1))}) * alpha;
%   endfor
        if (beta != 0) {
          __global const written* column0 = own_c + min(first_column + lane / 4, n - 1) * c_ld;
          __global const written* column1 = own_c + min(first_column + lane / 4 + 8, n - 1) * c_ld;
%   for p in pairs:
          pair${p} += old_pair(column${p % 2}, first_m + lane % 4 * 2 + ${p // 2 * 8}, m) * beta;
%   endfor
        }
%   for p in pairs if epilogue else ():
        pair${p} = (number2)(${", ".join(gemm.ended(1, f"pair{p}.s{i}", *place(p, i)) for i in (0, 1))});
%   endfor
## The last box may repeat rows of the one before.
%   for row in (min(row, block_m - box_rows) for row in range(0, block_m, box_rows)):
        {
          __local uchar* box = outbox + turn++ % ${outboxes} * 2048;
%     if aligned:
          if (leads) ${engine.await_stores(outboxes - 1)}
%     endif
          sync_warp();
%     for p in range(row // 4, (row + box_rows) // 4, 4 if size == 2 else 1):
<% byte = (p // 2 * 8 - row) * size %>\
%       if size == 2:
          store_matrices(local_address(box) + swizzled(lane % 16, ${byte} + lane / 16 * 16), ${", ".join(f"pair{p + i}" for i in range(4))});
%       elif size == 1:
          *(__local char2*)(box + swizzled(lane / 4 + ${p % 2 * 8}, ${byte} + lane % 4 * 2)) = (char2)((char)pair${p}.x, (char)pair${p}.y);
%       else:
          *(__local number2*)(box + swizzled(lane / 4 + ${p % 2 * 8}, ${byte} + lane % 4 * 8)) = pair${p};
%       endif
%     endfor
%     if aligned:
          release_to_engine();
          sync_warp();
          if (leads) store_box(local_address(box), ${map}, first_m + ${row}, first_column, output);
%     else:
          sync_warp();
          __global ${storage.bits(size)}* to = (__global ${storage.bits(size)}*)own_c + first_column * c_ld + first_m + ${row} + lane;
          #pragma unroll 4
          for (int column = 0; column < min(16, n - first_column); column++, to += c_ld) {
%       for within in range(0, box_rows, 32):
            if (first_m + ${row + within} + lane < m) to[${within}] = *(__local const ${storage.bits(size)}*)(box + swizzled(column, (${within} + lane) * ${size}));
%       endfor
          }
%     endif
        }
%   endfor
      }
% endfor
</%def>
