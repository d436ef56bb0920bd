## GEMM on Hopper's tensor cores, for k > 0. One work-group stays on each compute unit and takes
## tiles in turn. Its first four warps are the producer, in which one work-item has the copy engine
## fill a ring of stages. Each further four warps are a consumer, which multiplies `strips` of 64
## columns of the tile, as Cᵀ = Bᵀ Aᵀ (see `mma.mako`). The producer starts on the next tile while
## the consumers finish the current one.
##
## The producer's warps must first write the engine's tensor maps. Meanwhile the consumers copy the
## first `preloaded` slabs themselves, with `cp.async`.
##
## The engine is slow to fill in lines past the edge, so those are not loaded. The last tile of an
## operand that runs along k has a map of its own, with a shorter box.
##
## Split floats come as three planes, and six of their nine products matter. Tensor cores truncate
## their sums instead of rounding them. So each slab is summed from 0, with the small products
## first, and is then added to ordinary floats (Ootomo and Yokota, arXiv:2203.03341). Those floats
## are moved into a second sum every 512 terms, which keeps long sums as accurate as in a library
## that splits k between work-groups.
##
## Tensor cores keep only about 14 bits of a sum of fp8 products. So those sums are `promoted` too:
## each strip of each slab is summed from 0 in the same registers, and then added to ordinary floats.
<%namespace name="shared" file="/common/shared.mako"/>\
<%namespace name="ptx" file="/common/ptx.mako"/>\
<%namespace name="barriers" file="/common/ptx_mbarrier.mako"/>\
<%namespace name="engine" file="/common/ptx_tensor_copy.mako"/>\
<%namespace name="wgmma" file="/common/ptx_wgmma.mako"/>\
<%namespace name="copies" file="/common/ptx_cp_async.mako"/>\
<%namespace name="gemm" file="/abc/shared.mako"/>\
<%namespace name="stream_k" file="/abc/stream_k.mako"/>\
<%namespace name="leaving" file="/abc/wgmma_epilogue.mako"/>\
<%
  a, b = slabs
  planes, stage_bytes = a.planes, a.bytes + b.bytes
  outbox_bytes = 4 * consumers * outboxes * 2048
  each, sums = block_m // 2, strips * block_m // 2
  types = element.inputs[::-1] if promoted else (multiplied, multiplied)
  is_summed_apart = promoted or planes > 1
  pairs = [(p, total - p) for total in reversed(range(planes)) for p in range(total + 1)]
%>\
${gemm.define(2, 4, aligned=True)}
${ptx.define()}
${barriers.define()}
${engine.define()}
${leaving.define()}
% if preloaded:
${copies.define(16)}
% endif
% if streamed:
${stream_k.define()}
% endif
##
<%def name="each_tile()">\
<% inner = capture(caller.body) %>\
<%def name="placed()">\
      const int output = tile / tiles;
% if in_parts:
      const int matrix = output % batch, first_k = output / batch * share, depth = min(share, k - first_k);
% else:
      const int matrix = output${"" if streamed else ", first_k = 0, depth = k"};
% endif
${shared.tile_corner(block_m, block_n, band, "tile - output * tiles", to_and_fro=True)}\
</%def>\
    int stage = 0, phase = 0, early_steps = ${preloaded * block_k};  // that are preloaded, in the first tile only
    const uint tiles = ((m + ${block_m - 1}) / ${block_m}) * ((n + ${block_n - 1}) / ${block_n});
% if streamed:
<%call expr="stream_k.each_piece(block_k, 'k')">${placed()}${inner}</%call>\
% else:
    for (uint tile = get_group_id(0); tile < tiles * outputs; tile += get_num_groups(0)) {
${placed()}${inner}\
    }
% endif
</%def>\
## Puts each vector where the engine would: the swizzle mixes an address's column into its row.
<%def name="preload()">\
      if (early_steps) {
        const int steps = min(early_steps, depth);
        #pragma unroll 1
        for (int step = 0; step < steps; step += ${block_k}) {
% for index, x in enumerate(slabs):
<% line, within = x.vector_at("vector") %>\
          #pragma unroll 4
          for (uint vector = item; vector < ${x.bytes // 16}; vector += ${128 * consumers}) {
            const int line = first_${x.extent} + ${line}, p = first_k + step + ${within};
            copy_async16(ring + step * ${stage_bytes // block_k} + ${index * a.bytes} + (vector ^ vector / 8 % ${x.swizzle // 16}) * 16,
                ${x.name} + ${gemm.start(x.name, "matrix")} + ${f"line * {x.name}_ld + p" if x.along_k else f"p * {x.name}_ld + line"}, line < ${x.extent}, p < k);
          }
% endfor
        }
        ${copies.commit()}
        ${copies.wait(0)}
        release_to_engine();
        ${ptx.ordered(f"bar.sync 1, {128 * consumers};")}
        if (item * ${block_k} < steps) arrive(filled + 8 * item);
        early_steps = 0;
      }
</%def>\
<%def name="make_map(x, index, lines)">\
<%
  extents = ("k", x.extent) if x.along_k else (x.extent, "k")
  between = f"{x.name}_ld * {extents[1]}" if planes > 1 else f"{x.name}_stride"
%>\
${engine.make_map(
    f"maps + {128 * index}", "draft", f"{x.name} + {x.name}_offset", multiplied,
    (*extents, f"({x.name}_stride ? batch : 1) * {planes}"), (f"{x.name}_ld * {x.size}", f"{between} * {x.size}"),
    (block_k, lines, 1) if x.has_short_box else x.box, x.swizzle,
)}\
</%def>\
<%def name="advance()">if (++stage == ${stages}) stage = 0, phase ^= 1;</%def>\
## The first slab has its own code, so that the assembler knows that no accumulator outlives its
## tile.
<%def name="multiply_slab(is_first)">\
      {
        const uint a_at = (ring + stage * ${stage_bytes}) / 16;
        const uint b_at = a_at + ${a.bytes // 16} + consumer * ${b.place(64 * strips, 0, 0) // 16};
        await(filled + 8 * stage, phase);
% for together in [[x] for x in range(strips)] if promoted else [range(strips)]:
        ${wgmma.begin()}
%   for a_plane, b_plane in pairs:
%     for within in range(0, block_k, 32 // a.size):
%       for strip in together:
${wgmma.multiply(
    types, block_m, (strip - together[0]) * each,
    (f"b_at + {b.place(64 * strip, within, b_plane) // 16}", b), (f"a_at + {a.place(0, within, a_plane) // 16}", a),
    adds=within > 0 or (a_plane, b_plane) != pairs[0] or not (is_summed_apart or is_first),
)}\
%       endfor
%     endfor
%   endfor
        ${wgmma.commit()}
%   if not (is_summed_apart or is_first):
        // The slab before has been read once only this one's products are under way.
        ${wgmma.wait(1)}
        if (leads) arrive(in_use);
%   endif
%   if strips - 1 in together:
        in_use = emptied + 8 * stage;
        ${advance()}
%   endif
%   if is_summed_apart:
${collect("=" if is_first else "+=", together)}\
%   endif
% endfor
      }
</%def>\
## Waits for the products of these strips, and moves them to the sums.
<%def name="collect(operator, together)">\
        ${wgmma.wait(0)}
% if strips - 1 in together:
        if (leads) arrive(in_use);
% endif
% for i in range(len(together) * each):
        ${wgmma.read_sum("bits", i)} sum${together[0] * each + i} ${operator} as_${"int" if multiplied == "int8" else "float"}(bits);
% endfor
</%def>\

${shared.kernel(128 * (1 + consumers))}
void gemm_wgmma(${gemm.arguments()},
    const int batch, __global uchar* maps) {
  // The swizzles repeat every 1024 bytes, counted from address 0.
  __local uchar room[${stages * (stage_bytes + 16) + outbox_bytes + 8}] __attribute__((aligned(1024)));
  __local uchar* outbox = room + ${stages * stage_bytes};
  const uint ring = local_address(room), filled = ring + ${stages * stage_bytes + outbox_bytes}, emptied = filled + ${8 * stages};
  const uint mapped = emptied + ${8 * stages};
  const int warp = warp_index(), outputs = batch${" * parts" * in_parts};

  maps += get_group_id(0) * 5 * 128;  // of A, B and C, and of the last tiles of A and B
  if (warp == 3 && is_elected()) {
    for (int stage = 0; stage < ${stages}; stage++) {
      start_barrier(filled + 8 * stage, 1);
      start_barrier(emptied + 8 * stage, ${4 * consumers});
    }
    start_barrier(mapped, 4);
    release_to_engine();
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  if (warp < 4) {
% if registers:
    ${wgmma.set_registers("dec", registers[0])}
% endif
    // Each work-group makes maps of its own, which spares a launch.
    __local uint* draft = (__local uint*)outbox + warp * 32;
    if (warp == 2) {
${leaving.make_map("maps + 256", "draft")}\
    }
% for index, x in enumerate(slabs):
    if (warp == ${index}) {
${make_map(x, index, f"min({x.extent}, {x.block})")}\
    }
%   if x.has_short_box:
    if (warp == ${2 + index} && ${x.extent} > ${x.block} && ${x.extent} % ${x.block}) {
${make_map(x, 3 + index, f"{x.extent} % {x.block}")}\
    }
%   endif
% endfor
    if (!is_elected()) return;
    arrive(mapped);
    if (warp > 0) return;
    await(mapped, 0);
<%call expr="each_tile()">\
% for index, x in enumerate(slabs):
      const int ${x.name}_lines = min(${x.extent} - first_${x.extent}, ${x.block});
      __global const uchar* ${x.name}_map = maps + (${int(x.has_short_box)} && first_${x.extent} && ${x.name}_lines < ${x.block} ? ${128 * (3 + index)} : ${128 * index});
% endfor
      const uint loaded = ${" + ".join(x.loaded_bytes(f"{x.name}_lines") for x in slabs)};
      int step = 0;
      for (; step < min(early_steps, depth); step += ${block_k}) ${advance()}
      early_steps = 0;
      #pragma unroll 1
      for (; step < depth; step += ${block_k}) {
        const uint to = ring + stage * ${stage_bytes}, arrived = filled + 8 * stage;
        await(emptied + 8 * stage, phase ^ 1);
        arrive_expecting(arrived, loaded);
% for index, x in enumerate(slabs):
%   for line in range(0, x.block, x.box_lines):
<% corner = ("first_k + step", f"first_{x.extent} + {line}")[:: 1 if x.along_k else -1] %>\
        if (${f"{line} < {x.name}_lines" if line else "true"})
          load_box(to + ${index * a.bytes + x.place(line, 0, 0)}, ${x.name}_map, ${corner[0]}, ${corner[1]}, ${x.name}_stride ? matrix * ${planes} : 0, arrived);
%   endfor
% endfor
        ${advance()}
      }
</%call>\
  } else {
% if registers:
    ${wgmma.set_registers("inc", registers[1])}
% endif
    const int consumer = warp / 4 - 1, item = get_local_id(0) - 128, lane = item % 32;
    const bool leads = is_elected();
${leaving.prepare()}\
${wgmma.declare_sums(each if promoted else sums)}\
<%call expr="each_tile()">\
      number ${", ".join(f"sum{i}" for i in range(sums))};
      uint bits, in_use;
% if preloaded:
${preload()}\
% endif
${multiply_slab(is_first=True)}\
% if planes == 1:
      #pragma unroll 1
      for (int step = ${block_k}; step < depth; step += ${block_k})
${multiply_slab(is_first=False)}\
%   if not promoted:
${collect("=", range(strips))}\
%   endif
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
% if streamed:
${stream_k.join(
    "number4", [[f"sum{first + i}" for i in range(4)] for first in range(0, sums, 4)], "item", 128 * consumers, "k",
    is_needed=f"first_n + consumer * {64 * strips} + warp % 4 * 16 < n",
)}\
% endif
      await(mapped, 0);  // the maps were drafted in the outboxes
${leaving.finish_tile("maps + 256")}\
</%call>\
${leaving.drain()}\
  }
}
