## The tensor copy engine (TMA), which copies boxes of a batch of matrices to and from local memory.
## Past the edges of a matrix it reads zeros and writes nothing. Filling in its tensor maps from a
## kernel needs sm_90a.
<%namespace name="ptx" file="/common/ptx.mako"/>

<%def name="define()">\
// True in one lane of the warp, and always the same one.
static inline bool is_elected(void) {
  uint elected;
  ${ptx.ordered("{ .reg .pred p; elect.sync _|p, -1; selp.u32 %0, 1, 0, p; }", outputs='"=r"(elected)')}
  return elected;
}
// Lets the engine see what this item has written to local memory.
static inline void release_to_engine(void) { ${ptx.ordered("fence.proxy.async.shared::cta;")} }
// Before a work-group uses a map. The assembler's fence does not wait for the map's cache; this does.
static inline void acquire_map(__global const void* map) {
  ${ptx.ordered(
      "fence.proxy.tensormap::generic.acquire.gpu [%0], 128;",
      "cp.async.bulk.commit_group;", "cp.async.bulk.wait_group.read 0;",
      inputs='"l"(map)',
  )}
}
static inline void load_box(const uint to, __global const void* map, const int row, const int column, const int matrix, const uint arrived) {
  ${ptx.ordered(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3, %4}], [%5];",
      inputs='"r"(to), "l"(map), "r"(row), "r"(column), "r"(matrix), "r"(arrived)',
  )}
}
static inline void store_box(const uint from, __global const void* map, const int row, const int column, const int matrix) {
  ${ptx.ordered(
      "cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%1, {%2, %3, %4}], [%0];",
      "cp.async.bulk.commit_group;",
      inputs='"r"(from), "l"(map), "r"(row), "r"(column), "r"(matrix)',
  )}
}
</%def>

## Waits until all of this work-item's stores, except the `pending` latest, have read their boxes.
<%def name="await_stores(pending)">${ptx.ordered(f"cp.async.bulk.wait_group.read {pending};")}</%def>

## A whole warp fills in the 128 bytes at `map`, using 32 aligned words of local memory, and acquires
## it. `strides` are in bytes. Each column of a box takes `swizzle` bytes, and the engine permutes
## its 16-byte parts.
<%def name="make_map(map, draft, start, type, extents, strides, box, swizzle)">\
<%
  code = {"int8": 0, "e4m3": 0, "e5m2": 0, "int32": 3, "half": 6, "float": 7, "bfloat16": 10, "tf32": 11}[type]
  fields = [("global_address", 64, "%1"), ("rank", 32, 2), ("elemtype", 32, code)]
  fields += [("swizzle_mode", 32, {64: 2, 128: 3}[swizzle]), ("interleave_layout", 32, 0), ("fill_mode", 32, 0)]
  for axis in range(3):
      fields += [("global_dim", 32, f"{axis}, %{2 + axis}"), ("box_dim", 32, f"{axis}, %{7 + axis}")]
      fields += [("element_stride", 32, f"{axis}, 1")]
  fields += [("global_stride", 64, f"{axis}, %{5 + axis}") for axis in range(2)]
  inputs = [f'"r"(local_address({draft}))', f'"l"({start})']
  inputs += [f'"r"({x})' for x in extents] + [f'"l"({x})' for x in strides] + [f'"r"({x})' for x in box]
%>\
    sync_warp();
    (${draft})[get_local_id(0) % 32] = 0;
    sync_warp();
    if (is_elected())
      ${ptx.ordered(
          *(ptx.hopper(f"tensormap.replace.tile.{field}.shared::cta.b1024.b{bits} [%0], {value};") for field, bits, value in fields),
          inputs=", ".join(inputs),
      )}
    sync_warp();
    ${ptx.ordered(
        "tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [%0], [%1], 128;",
        inputs=f'"l"({map}), "r"(local_address({draft}))',
    )}
    if (is_elected()) acquire_map(${map});
</%def>
