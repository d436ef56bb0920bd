## The main loop of the GEMMs that load through `cp.async`. Slabs of A and B pass through a ring of
## `stages` buffers in local memory, laid out as `slabs` describes. The operands must consist of
## whole, aligned vectors, and k must be positive.
##
## The last slab, which may be short, is processed first, so that the loop needs no bounds check
## along k. Lines past the edge are not copied. Whatever is in their place affects only results that
## are never stored.
<%namespace name="gemm" file="/abc/shared.mako"/>
<%namespace name="copies" file="/common/ptx_cp_async.mako"/>

<%def name="declare_ring()">\
  __local uchar ring[${stages * sum(slab.bytes for slab in slabs)}] __attribute__((aligned(128)));
</%def>

<%def name="cursor(slab, start)">\
<% name, (line, step) = slab.name, slab.own("item", items) %>\
  const int ${name}_line = ${line}, ${name}_step = ${step};
  const uint ${name}_to = local_address(ring) + ${start} + ${slab.place(f"{name}_line", f"{name}_step")};
  int ${name}_lines = ${slab.extent} - first_${slab.extent} - ${name}_line;
  ${name} += ${gemm.start(name)} + ${slab.source(f"(first_{slab.extent} + {name}_line)", f"{name}_step")};
</%def>

<%def name="copy(slab, to, last=False)">\
<% name = slab.name %>\
% for line, step in slab.shifts(items):
<% present = f"whole_steps + {name}_step + {step} < k" if last else 1 %>\
    copy_async(${name}_to + ${to} + ${slab.place(line, step)}, ${name} + ${slab.source(line, f"(whole_steps + {step})" if last else step)}, ${line} < ${name}_lines, ${present});
% endfor
% if not last:
    if (uncopied <= 1) ${name}_lines = 0;
    ${name} += ${slab.source(0, block_k)};
% endif
</%def>

## The caller provides two definitions. `fetch(step, set)` reads one step of the slabs at `reading`
## into one of two sets of registers, and `multiply(set)` uses a set. Reading and multiplying can
## therefore overlap.
<%def name="run(steps)">\
<% stage_bytes = sum(slab.bytes for slab in slabs) %>\
${gemm.take_part(slabs[0].along_k, slabs[1].along_k)}\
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
  ${copies.wait(stages - 2)}
  barrier(CLK_LOCAL_MEM_FENCE);
${caller.fetch(0, 0)}\

  #pragma unroll 1
  for (; uncopied > ${1 - stages}; uncopied--) {
% for step in range(steps):
%   if step == steps - 1:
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
