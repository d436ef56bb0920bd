## GEMM for a C that is too small or too thin to fill a GPU with large tiles. A work-group computes
## a small tile. Its work-items form many `slices`, and each slice multiplies its own steps of every
## slab.
##
## Slabs have the same layout in local memory as in global memory, so no operand is ever copied
## first. They pass through a ring of `stages`, which `cp.async` fills if the device has it. Lines
## past the edge are not copied, and affect only results that are never stored. Steps past the end
## are zeros.
<%namespace name="arithmetic" file="/common/arithmetic.mako"/>\
<%namespace name="shared" file="/common/shared.mako"/>\
<%namespace name="gemm" file="/abc/shared.mako"/>\
<%namespace name="ptx" file="/common/ptx.mako"/>\
<%namespace name="copies" file="/common/ptx_cp_async.mako"/>\
<%
  a, b = slabs
  seats = a.seats * b.seats
  slices, stage_size = items // seats, a.size + b.size
  lanes = [arithmetic.lane("", width, lane) for lane in range(width)]
  tile = [(i, j) for j in range(item_n) for i in range(item_m // width)]

  def read(x, line, step):
      """The register that holds one of an item's lines at one of `width` steps."""
      vector, lane = (line, step) if x.along_k else (f"{step}_{line // width}", line % width)
      return f"{x.name}{vector}{lanes[lane]}"
%>\
${gemm.define(width, aligned=True)}
% if is_async:
${ptx.define()}
% endif
${gemm.define_copies(sorted({a.copy_width, b.copy_width}), is_async)}\
##
<%def name="copy_slabs()">\
% for x in slabs:
%   for line, step, also in x.copies(items):
    copy${x.copy_width}${arithmetic.of(x.name)}(${x.name}_to + writing + ${x.place(line, step)}, ${x.name} + ${x.source(line, step)},
          uncopied > 0 && ${line} < ${x.name}_lines${also}, ${x.name}_step + ${step} < uncopied);
%   endfor
    ${x.name} += ${x.source(0, block_k)};
% endfor
    ${copies.commit() if is_async else ""}
    uncopied -= ${block_k};
    writing = writing == ${(stages - 1) * stage_size} ? 0 : writing + ${stage_size};
</%def>\

${shared.kernel(items)}
void gemm_sliced(${gemm.arguments()}) {
  __local number ring[${max(stages * stage_size, items * item_m * item_n)}] __attribute__((aligned(16)));
${gemm.take_part(a.along_k, b.along_k)}\
${shared.tile_corner(block_m, block_n)}\
  const int item = get_local_id(0), slice = item / ${seats};
% for x, start, seat in ((a, 0, f"item % {a.seats}"), (b, a.size, f"item / {a.seats} % {b.seats}")):
<% line, step = x.first_copy("item", items) %>\
  const int ${x.name}_line = ${line}, ${x.name}_step = ${step};
  const int ${x.name}_lines = min(${x.extent} - first_${x.extent}, ${x.block}) - ${x.name}_line;
  ${x.name} += ${gemm.start(x.name)} + ${x.source(f"(first_{x.extent} + {x.name}_line)", f"{x.name}_step")};
  __local number* ${x.name}_to = ring + ${start} + ${x.place(f"{x.name}_line", f"{x.name}_step")};
  __local const number* ${x.name}_from = ring + ${start} + ${x.place(f"({x.line(seat, 0)})", f"slice * {width}")};
% endfor
% for j in range(item_n):
  number${width} ${", ".join(f"c{i}_{j} = 0" for i in range(item_m // width))};
% endfor

## With two stages, PoCL 5 miscompiles the copies unless `uncopied` is volatile.
% if is_cpu:
  volatile int uncopied = k;
  int writing = 0, reading = 0;
% else:
  int uncopied = k, writing = 0, reading = 0;
% endif
  #pragma nounroll
  for (int stage = 1; stage < ${stages}; stage++) {
${copy_slabs()}\
  }
  #pragma nounroll
  for (int left = k; left > 0; left -= ${block_k}) {
    ${copies.wait(stages - 2) if is_async else ""}
    barrier(CLK_LOCAL_MEM_FENCE);
${copy_slabs()}\
% for first in range(0, block_k, slices * width):
    {
%   for x in slabs:
%     for name, line, step in x.reads():
      const number${width} ${x.name}${name} = conjugated${width}(*(__local const number${width}*)(${x.name}_from + reading + ${x.place(line, first + step)}), ${x.name}_conjugate);
%     endfor
%   endfor
%   for step in range(width):
%     for i, j in tile:
      c${i}_${j} = add_times${width}(c${i}_${j}, (number${width})(${", ".join(read(a, i * width + lane, step) for lane in range(width))}), ${read(b, j, step)});
%     endfor
%   endfor
    }
% endfor
    reading = reading == ${(stages - 1) * stage_size} ? 0 : reading + ${stage_size};
  }

  // The slices' sums meet in the ring. Each vector of the tile is added up by one item, in order.
  ${copies.wait(0) if is_async else ""}
  barrier(CLK_LOCAL_MEM_FENCE);
  __local number${width}* sums = (__local number${width}*)ring;
% for index, (i, j) in enumerate(tile):
  sums[${index * items} + item] = c${i}_${j};
% endfor
  barrier(CLK_LOCAL_MEM_FENCE);
  c += ${gemm.start("c")};
  #pragma nounroll
  for (int vector = item; vector < ${len(tile) * seats}; vector += ${items}) {
    const int index = vector / ${seats}, seat = vector % ${seats};
    const int i = index % ${item_m // width} * ${width}, j = index / ${item_m // width};
    const int row = first_m + ${a.line(f"seat % {a.seats}", "i")}, column = first_n + ${b.line(f"seat / {a.seats}", "j")};
    if (column >= n) continue;
    number${width} sum = 0;
    #pragma unroll ${min(slices, 16)}
    for (int giver = 0; giver < ${slices}; giver++) sum += sums[index * ${items} + giver * ${seats} + seat];
% for lane in range(width):
<% own = f"row + {a.line(0, lane)}" %>\
    if (${own} < m) ${gemm.update(1, f"c + column * c_ld + {own}", arithmetic.lane("sum", width, lane), own, "column")};
% endfor
  }
}
