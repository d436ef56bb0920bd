## Stream-K (Osama et al., arXiv:2301.03598), for NVIDIA's GPUs. The first `whole_tiles` tiles fill
## whole waves, and each is one job. The slabs of the other tiles are numbered in one sequence of
## `streamed_slabs`, and each further job, a *stream*, takes `share` of them. So a stream has a piece
## of one tile or of two.
##
## The stream with a tile's last piece adds the sums of the earlier pieces, in their order, and
## updates C. It waits only for streams with lower numbers. Those start no later, and hand their sums
## over before they wait themselves, so the work-groups need not all be resident at once.
##
## Each warp hands its sums over through `handed`, and then sets its flag in `ready`. The warp that
## takes them clears the flag. Scratch may hold anything before a call, so a flag that is set has 64
## bits that other data will not have by chance.
<%namespace name="ptx" file="/common/ptx.mako"/>

<%def name="arguments()">\
const int whole_tiles, const int streamed_slabs, const int share, __global uint4* handed, __global ulong* ready\
</%def>

<%def name="define()">\
#define IS_READY 0x9d2c5680b7e15163UL
static inline void set_flag(__global ulong* flag) {
  sync_warp();
  if (get_local_id(0) % 32 == 0) ${ptx.ordered("st.release.gpu.global.u64 [%0], %1;", inputs='"l"(flag), "l"(IS_READY)')}
}
// A right wait is as long as one piece, so the launch fails after about a minute.
static inline void take_flag(__global ulong* flag) {
  ${ptx.ordered(
      "{ .reg .pred p; .reg .u32 tries; .reg .u64 seen; mov.u32 tries, 0;",
      "AGAIN:",
      "ld.acquire.gpu.global.u64 seen, [%0]; setp.eq.u64 p, seen, %1; @p bra DONE;",
      "add.u32 tries, tries, 1; setp.lt.u32 p, tries, 134217728; @p bra AGAIN;",
      "trap;",
      "DONE: st.relaxed.gpu.global.u64 [%0], 0; }",
      inputs='"l"(flag), "l"(IS_READY)',
  )}
}
</%def>

## Runs the body for each piece of this work-group's jobs. It declares `tile`, which counts through
## the batch, and the piece's `first_k` and `depth`.
<%def name="each_piece(block_k, k)">\
  const int slabs = (${k} + ${block_k - 1}) / ${block_k}, streams = (streamed_slabs + share - 1) / share;
  #pragma unroll 1
  for (int stream = (int)get_group_id(0) - whole_tiles; stream < streams; stream += get_num_groups(0)) {
    const int begin = max(stream, 0) * share;
    #pragma unroll 1
    for (int end = stream < 0 ? slabs : min(begin + share, streamed_slabs); end > begin;) {
      const int nth = (end - 1) / slabs, from = max(begin, nth * slabs);
      const uint tile = whole_tiles + (stream < 0 ? stream : nth);
      const int first_k = (from - nth * slabs) * ${block_k}, depth = min((end - nth * slabs) * ${block_k}, ${k}) - first_k;
      end = from;
${caller.body()}\
    }
  }
</%def>

## Hands a piece's sums over and skips the rest of the body, or else adds the earlier pieces' sums to
## them. `vectors` lists the accumulators in 16 bytes at a time, each as a value of `type`. `item` is
## one of `items`. A warp for which `is_needed` is false has no result inside C.
<%def name="join(type, vectors, item, items, k, is_needed='true')">\
<% each, warps = len(vectors) * items, items // 32 %>\
      if (first_k + depth < ${k}) {
        if (${is_needed}) {
          __global ${type}* to = (__global ${type}*)handed + stream * ${each} + ${item};
% for index, vector in enumerate(vectors):
          to[${index * items}] = (${type})(${", ".join(vector)});
% endfor
          set_flag(ready + stream * ${warps} + ${item} / 32);
        }
        continue;
      }
      if (first_k > 0 && ${is_needed}) {
        const int first_giver = nth * slabs / share;
        for (int giver = first_giver + ${item} % 32; giver < stream; giver += 32) take_flag(ready + giver * ${warps} + ${item} / 32);
        sync_warp();
        #pragma unroll ${max(16 // len(vectors), 1)}
        for (int giver = first_giver; giver < stream; giver++) {
          __global const ${type}* given = (__global const ${type}*)handed + giver * ${each} + ${item};
% for index, vector in enumerate(vectors):
          { const ${type} x = given[${index * items}]; ${" ".join(f"{sum} += x{f'.s{lane}' * (len(vector) > 1)};" for lane, sum in enumerate(vector))} }
% endfor
        }
      }
</%def>
