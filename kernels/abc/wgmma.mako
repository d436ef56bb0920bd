## GEMM on Hopper's tensor cores, for k > 0. One work-group stays on each compute unit and takes
## tiles in turn. Its first four warps are the producer, in which one work-item has the copy engine
## fill a ring of stages. Each further four warps are a consumer, which multiplies `strips` of 64
## columns of the tile, as Cᵀ = Bᵀ Aᵀ (see `mma.mako`). The producer starts on the next tile while
## the consumers finish the current one.
##
## Split floats come as three planes, and six of their nine products matter. Tensor cores truncate
## their sums instead of rounding them. So each slab is summed from 0, with the small products
## first, and is then added to ordinary floats (Ootomo and Yokota, arXiv:2203.03341). Those floats
## are moved into a second sum every 512 terms, which keeps long sums as accurate as in a library
## that splits k between work-groups.
<%namespace name="shared" file="/common/shared.mako"/>\
<%namespace name="ptx" file="/common/ptx.mako"/>\
<%namespace name="barriers" file="/common/ptx_mbarrier.mako"/>\
<%namespace name="engine" file="/common/ptx_tensor_copy.mako"/>\
<%namespace name="wgmma" file="/common/ptx_wgmma.mako"/>\
<%namespace name="gemm" file="/abc/shared.mako"/>\
<%namespace name="leaving" file="/abc/wgmma_epilogue.mako"/>\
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
## The first slab has its own code, so that the assembler knows that no accumulator outlives its
## tile.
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
