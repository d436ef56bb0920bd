## GEMM on Hopper's tensor cores. One group stays on each compute unit and takes tiles in turn. Its
## first four warps produce: one item has the copy engine fill a ring of stages. Each further four
## consume: they multiply `strips` of 64 columns of the tile, as Cᵀ = Bᵀ Aᵀ (see `gemm_mma.mako`).
## The producer runs on into the next tile while they finish one. k > 0.
##
## Split floats come as three planes, of which six products matter. Tensor cores cut their sums
## instead of rounding them, so each slab is summed from 0, the small products first, and then added
## to ordinary floats (Ootomo and Yokota, arXiv 2203.03341). Those are set aside every 512 terms, which
## keeps long sums as exact as those of a peer that shares k between groups.
<%namespace name="shared" file="shared.mako"/>\
<%namespace name="ptx" file="ptx.mako"/>\
<%namespace name="barriers" file="ptx_mbarrier.mako"/>\
<%namespace name="engine" file="ptx_tensor_copy.mako"/>\
<%namespace name="wgmma" file="ptx_wgmma.mako"/>\
<%namespace name="gemm" file="gemm_shared.mako"/>\
<%namespace name="leaving" file="gemm_wgmma_epilogue.mako"/>\
<%
  a, b = slabs
  planes, stage_bytes = a.planes, a.bytes + b.bytes
  outbox_bytes = 4 * consumers * outboxes * 2048
  sums = strips * block_m // 2
  pairs = [(p, total - p) for total in reversed(range(planes)) for p in range(total + 1)]
%>\
${gemm.define(2, aligned=True)}
${ptx.define()}
${barriers.define()}
${engine.define()}
${leaving.define()}
##
<%def name="each_tile()">\
    int stage = 0, phase = 0;
    const uint tiles = ((m + ${block_m - 1}) / ${block_m}) * ((n + ${block_n - 1}) / ${block_n});
    for (uint tile = get_group_id(0); tile < tiles * outputs; tile += get_num_groups(0)) {
      const int output = tile / tiles;
% if in_parts:
      const int matrix = output % batch, first_k = output / batch * share, depth = min(share, k - first_k);
% else:
      const int matrix = output, first_k = 0, depth = k;
% endif
${shared.tile_corner(block_m, block_n, band, "tile - output * tiles", to_and_fro=True)}\
${caller.body()}\
    }
</%def>\
<%def name="advance()">if (++stage == ${stages}) stage = 0, phase ^= 1;</%def>\
## The first slab has code of its own, so that the assembler knows that no sum outlives its tile.
<%def name="multiply_slab(is_first)">\
      {
        const uint a_at = (ring + stage * ${stage_bytes}) / 16;
        const uint b_at = a_at + ${a.bytes // 16} + consumer * ${b.place(64 * strips, 0, 0) // 16};
        await(filled + 8 * stage, phase);
        ${wgmma.begin()}
% for a_plane, b_plane in pairs:
%   for within in range(0, block_k, 32 // a.size):
%     for strip in range(strips):
${wgmma.multiply(
    multiplied, block_m, strip * block_m // 2,
    (f"b_at + {b.place(64 * strip, within, b_plane) // 16}", b), (f"a_at + {a.place(0, within, a_plane) // 16}", a),
    adds=within > 0 or (a_plane, b_plane) != pairs[0] or (planes == 1 and not is_first),
)}\
%     endfor
%   endfor
% endfor
        ${wgmma.commit()}
% if planes == 1 and not is_first:
        // The slab before has been read once only this one's products are under way.
        ${wgmma.wait(1)}
        if (leads) arrive(in_use);
% endif
        in_use = emptied + 8 * stage;
        ${advance()}
% if planes > 1:
${collect("=" if is_first else "+=")}\
% endif
      }
</%def>\
<%def name="collect(operator)">\
        ${wgmma.wait(0)}
        if (leads) arrive(in_use);
% for i in range(sums):
        ${wgmma.read_sum("bits", i)} sum${i} ${operator} as_${"int" if multiplied == "int8" else "float"}(bits);
% endfor
</%def>\

${shared.kernel(128 * (1 + consumers))}
void gemm_wgmma(${gemm.arguments()},
    const int batch, __global uchar* maps) {
  // The swizzles repeat every 1024 bytes, counted from address 0.
  __local uchar room[${stages * (stage_bytes + 16) + outbox_bytes}] __attribute__((aligned(1024)));
  __local uchar* outbox = room + ${stages * stage_bytes};
  const uint ring = local_address(room), filled = ring + ${stages * stage_bytes + outbox_bytes}, emptied = filled + ${8 * stages};
  const int warp = warp_index(), outputs = batch${" * parts" * in_parts};

  // Each group makes maps of its own, which spares a launch.
  maps += get_group_id(0) * 3 * 128;
  __local uint* draft = (__local uint*)outbox + warp * 32;
% for index, x in enumerate(slabs):
<%
  extents = ("k", x.extent) if x.along_k else (x.extent, "k")
  between = f"{x.name}_ld * {extents[1]}" if planes > 1 else f"{x.name}_stride"
%>\
  if (warp == ${index}) {
${engine.make_map(
    f"maps + {128 * index}", "draft", f"{x.name} + {x.name}_offset", multiplied,
    (*extents, f"({x.name}_stride ? batch : 1) * {planes}"),
    (f"{x.name}_ld * {x.size}", f"{between} * {x.size}"), x.box, x.swizzle,
)}\
  }
% endfor
  if (warp == 2) {
${leaving.make_map("maps + 256", "draft")}\
  }
  if (warp == 3 && is_elected()) {
    for (int stage = 0; stage < ${stages}; stage++) {
      start_barrier(filled + 8 * stage, 1);
      start_barrier(emptied + 8 * stage, ${4 * consumers});
    }
    release_to_engine();
  }
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);

  if (warp < 4) {
% if registers:
    ${wgmma.set_registers("dec", registers[0])}
% endif
    if (warp > 0 || !is_elected()) return;
    acquire_map(maps);
    acquire_map(maps + 128);
<%call expr="each_tile()">\
      #pragma unroll 1
      for (int step = 0; step < depth; step += ${block_k}) {
        const uint to = ring + stage * ${stage_bytes}, arrived = filled + 8 * stage;
        await(emptied + 8 * stage, phase ^ 1);
        arrive_expecting(arrived, ${stage_bytes});
% for index, x in enumerate(slabs):
%   for line in range(0, x.block, x.box_lines):
<% corner = ("first_k + step", f"first_{x.extent} + {line}")[:: 1 if x.along_k else -1] %>\
        load_box(to + ${index * a.bytes + x.place(line, 0, 0)}, maps + ${128 * index}, ${corner[0]}, ${corner[1]}, ${x.name}_stride ? matrix * ${planes} : 0, arrived);
%   endfor
% endfor
        ${advance()}
      }
</%call>\
  } else {
% if registers:
    ${wgmma.set_registers("inc", registers[1])}
% endif
    const int consumer = warp / 4 - 1, lane = get_local_id(0) % 32;
    const bool leads = is_elected();
${leaving.prepare("maps + 256")}\
${wgmma.declare_sums(sums)}\
<%call expr="each_tile()">\
      number ${", ".join(f"sum{i}" for i in range(sums))};
      uint bits, in_use;
${multiply_slab(is_first=True)}\
% if planes == 1:
      #pragma unroll 1
      for (int step = ${block_k}; step < depth; step += ${block_k})
${multiply_slab(is_first=False)}\
${collect("=")}\
% else:
      number ${", ".join(f"earlier{i} = 0" for i in range(sums))};
      #pragma unroll 1
      for (int step = ${block_k}; step < depth;) {
        #pragma unroll 1
        do
${multiply_slab(is_first=False)}\
        while ((step += ${block_k}) < depth && step % 512);
%   for i in range(sums):
        earlier${i} += sum${i}, sum${i} = 0;
%   endfor
      }
%   for i in range(sums):
      sum${i} += earlier${i};
%   endfor
% endif
${leaving.finish_tile("maps + 256")}\
</%call>\
${leaving.drain()}\
  }
}
