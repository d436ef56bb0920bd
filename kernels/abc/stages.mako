## The main loop of the GEMMs that load through `cp.async`. Slabs of A and B pass through a ring of
## `stages` buffers in local memory, laid out as `slabs` describes. k must be positive.
##
## A slab is copied in units of 16 bytes if its operand consists of whole, aligned vectors, and
## otherwise element by element. No asynchronous copy is as narrow as a half, so such a slab is
## `gathered` through registers, unless an argument says that it has whole vectors after all.
##
## The last slab, which may be short, is processed first, so that the loop needs no bounds check
## along k. Lines past the edge are not copied. Whatever is in their place affects only results that
## are never stored.
<%namespace name="storage" file="/common/storage.mako"/>
<%namespace name="ptx" file="/common/ptx.mako"/>
<%namespace name="copies" file="/common/ptx_cp_async.mako"/>
<%namespace name="gemm" file="/abc/shared.mako"/>
<%namespace name="triangular" file="/abc/triangle.mako"/>
<%namespace name="stream_k" file="/abc/stream_k.mako"/>

<%def name="define()">\
${ptx.define()}
% for unit in sorted({slab.unit for slab in slabs}):
${copies.define(unit)}\
% endfor
% if slabs[0].gathered:
<% bits, lanes = storage.bits(element.size), 16 // element.size %>\
// A vector of the first `count` elements, followed by zeros.
static inline uint4 gathered(__global const stored* p, const int count) {
  return as_uint4((${bits}${lanes})(${", ".join(f"{i} < count ? ((__global const {bits}*)p)[{i}] : ({bits})0" for i in range(lanes))}));
}
% endif
% if streamed:
${stream_k.define()}\
% endif
</%def>

<%def name="arguments()">\
${gemm.arguments()}${", const int a_has_vectors, const int b_has_vectors" * slabs[0].gathered}\
</%def>

## Declares the ring, and runs the body for this work-group's tile, or for each of its pieces. The
## body sees a call that has only the piece's part of k. `patch` is the size of `finish_patch`'s.
<%def name="each_tile(patch)">\
  __local uchar ring[${max(stages * sum(slab.bytes for slab in slabs), items // 32 * patch * element.computed_size)}] __attribute__((aligned(128)));
  const int item = get_local_id(0);
% if streamed:
  __global const stored *const whole_a = a, *const whole_b = b;
  __global written* const whole_c = c;
  const int whole_k = k;
<% inner = capture(caller.body) %>\
<%call expr="stream_k.each_piece(block_k, 'whole_k')">\
  const int tiles = ${triangular.tile_count()}, matrix = tile / tiles, k = depth;
%   for slab in slabs:
  __global const stored* ${slab.name} = whole_${slab.name} + ${slab.source(0, "first_k")};
%   endfor
  __global written* c = whole_c;
${triangular.tile_corner("tile - matrix * tiles")}\
  barrier(CLK_LOCAL_MEM_FENCE);  // the ring is free
${inner}\
</%call>\
% else:
${gemm.take_part(slabs[0].source_along_k, slabs[1].source_along_k)}\
${triangular.tile_corner()}\
${triangular.skip_zeros(slabs[0].source_along_k, slabs[1].source_along_k)}\
${caller.body()}\
% endif
</%def>

## Follows `run`. The arguments are those of stream-K's `join`.
<%def name="join_pieces(type, vectors)">\
% if streamed:
${stream_k.join(type, vectors, "item", items, "whole_k")}\
% endif
</%def>

## Updates a C that is not aligned. A warp passes a patch of `rows` by `columns` results through the
## ring, so that adjacent lanes then store adjacent elements. The body writes the patch, whose columns
## are `pitch` apart. `row` and `column` give the place in C of the start of its column `nth`.
<%def name="finish_patch(rows, columns, pitch, row, column)">\
  {
    __local number* patch = (__local number*)ring + item / 32 * ${columns * pitch};
    sync_warp();
${caller.body()}\
    sync_warp();
    #pragma unroll ${min(rows * columns // 32, 4)}
    for (int first = 0; first < ${rows * columns}; first += 32) {
      const int nth = (first + item % 32) / ${rows}, within = (first + item % 32) % ${rows};
      const int row = ${row} + within, column = ${column};
      if (row < m && column < n) ${gemm.update(1, f"c + {gemm.start('c')} + column * c_ld + row", f"patch[nth * {pitch} + within]", "row", "column")};
    }
  }
</%def>

<%def name="cursor(slab, start)">\
<% name, (line, step) = slab.name, slab.own("item", items) %>\
  const int ${name}_line = ${line}, ${name}_step = ${step};
  const uint ${name}_to = ${start} + ${slab.place(f"{name}_line", f"{name}_step")};
  int ${name}_lines = ${slab.extent} - first_${slab.extent} - ${name}_line;
  ${name} += ${gemm.start(name)} + ${slab.source(f"(first_{slab.extent} + {name}_line)", f"{name}_step")};
</%def>

<%def name="copy(slab, to, last=False)">\
<%
  name = slab.name
  units = [
      (
          f"{name}_to + {to} + {slab.place(line, step)}",
          f"{name} + {slab.source(line, f'(whole_steps + {step})' if last else step)}",
          f"{name}_lines - {line}",
          f"k - whole_steps - {name}_step - {step}" if last else block_k,
      )
      for line, step in slab.shifts(items)
  ]
%>\
% if slab.gathered:
    if (!${name}_has_vectors) {
%   for index, (_, source, lines, steps) in enumerate(units):
<% across, along = (lines, steps) if slab.along_k else (steps, lines) %>\
      const uint4 vector${index} = gathered(${source}, ${across} > 0 ? ${along} : 0);
%   endfor
%   for index, (place, _, lines, _) in enumerate(units):
      if (${lines} > 0) *(__local uint4*)(ring + ${place}) = vector${index};
%   endfor
    } else
% endif
    {
% for place, source, lines, steps in units:
      copy_async${slab.unit}(local_address(ring) + ${place}, ${source}, ${lines} > 0, ${steps} > 0);
% endfor
    }
% if not last:
    if (uncopied <= 1) ${name}_lines = 0;
    ${name} += ${slab.source(0, block_k)};
% endif
</%def>

## Waits for this work-item's copies of a complex A into a stage, and then moves the two real parts
## to the front of each vector.
<%def name="sort_parts(stage)">\
    ${copies.wait(stages - 2)}
% for line, step in slabs[0].shifts(items):
<% vector = f"(*(__local float4*)(ring + a_to + {stage} + {slabs[0].place(line, step)}))" %>\
    ${vector} = ${vector}.s0213;
% endfor
</%def>

## The caller provides two definitions. `fetch(step, set)` reads one step of the slabs at `reading`
## into one of two sets of registers, and `multiply(set)` uses a set. Reading and multiplying can
## therefore overlap.
<%def name="run(steps, sorts_parts=False)">\
<% stage_bytes = sum(slab.bytes for slab in slabs) %>\
${cursor(slabs[0], 0)}\
${cursor(slabs[1], slabs[0].bytes)}\
  const int whole_steps = (k - 1) / ${block_k} * ${block_k};
  int uncopied = whole_steps / ${block_k};
% for stage in range(stages - 1):
%   for slab in slabs:
${copy(slab, stage * stage_bytes, last=stage == 0)}\
%   endfor
  ${"uncopied--;" if stage else "if (!uncopied) a_lines = b_lines = 0;"}
  ${copies.commit()}
% endfor
  uint reading = 0, writing = ${(stages - 1) * stage_bytes};
% if sorts_parts:
${sort_parts(0)}\
% else:
  ${copies.wait(stages - 2)}
% endif
  barrier(CLK_LOCAL_MEM_FENCE);
${caller.fetch(0, 0)}\

  #pragma unroll 1
  for (; uncopied > ${1 - stages}; uncopied--) {
% for step in range(steps):
%   if sorts_parts and step == steps - 4:
${sort_parts(f"(reading == {(stages - 1) * stage_bytes} ? 0 : reading + {stage_bytes})")}\
%   elif step == steps - 1:
    // Every item has read all of this slab, so its place is the next to be filled.
    ${copies.wait(stages - 2)}
    barrier(CLK_LOCAL_MEM_FENCE);
    writing = reading;
    reading = reading == ${(stages - 1) * stage_bytes} ? 0 : reading + ${stage_bytes};
%   endif
${caller.fetch((step + 1) % steps, (step + 1) % 2)}\
%   if step == 0:
${copy(slabs[0], "writing")}\
%   endif
%   if step == min(1, steps - 2):
${copy(slabs[1], "writing")}\
    ${copies.commit()}
%   endif
${caller.multiply(step % 2)}\
% endfor
  }
</%def>
