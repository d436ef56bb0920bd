## `wgmma`, with which four warps asynchronously multiply 64 lines by up to 256 lines, both in local
## memory. It needs sm_90a.
##
## Warp w has rows 16w to 16w + 15. A work-item has four accumulators for every 8 columns, laid out
## as in `ptx_mma.mako`. They are named registers, so the compiler cannot move them while they are
## in use.
<%namespace name="ptx" file="/common/ptx.mako"/>

<%def name="declare_sums(count)">\
    ${ptx.ordered(f".reg .b32 wgmma_sum<{count}>;")}
</%def>

## Reads an accumulator into a `uint`. This is valid only after `wait(0)`.
<%def name="read_sum(variable, index)">${ptx.ordered(f"mov.b32 %0, wgmma_sum{index};", outputs=f'"=r"({variable})')}</%def>

<%def name="begin()">${ptx.ordered(ptx.hopper("wgmma.fence.sync.aligned;"))}</%def>
<%def name="commit()">${ptx.ordered(ptx.hopper("wgmma.commit_group.sync.aligned;"))}</%def>
<%def name="wait(pending)">${ptx.ordered(ptx.hopper(f"wgmma.wait_group.sync.aligned {pending};"))}</%def>

## Each of the four warps releases registers ("dec"), or takes those that others released ("inc").
<%def name="set_registers(direction, count)">${ptx.ordered(ptx.hopper(f"setmaxnreg.{direction}.sync.aligned.u32 {count};"))}</%def>

## Multiplies 32 bytes along k into the accumulators that start at `first`. Without `adds`, their
## old values are discarded. The `types` of the two operands may differ only in fp8.
##
## An operand is (start, layout): its address in units of 16 bytes, and the layout of its boxes. The
## boxes have `swizzle` bytes in a column, may run `along_k`, and are `box_bytes` apart.
<%def name="multiply(types, columns, first, left, right, adds)">\
<%
  def descriptor(operand, layout):
      between_boxes, between_eights = layout.box_bytes >> 4, 8 * layout.swizzle >> 4
      upper = between_eights | {128: 1, 64: 2}[layout.swizzle] << 30
      return f"add.u32 lower, {operand}, {(1 if layout.along_k else between_boxes) << 16}; mov.b64 {{}}, {{{{lower, {upper}}}}};"

  turned = "".join(f", {int(not layout.along_k)}" for _, layout in (left, right))
  shape, flags = {
      "half": ("k16.f32.f16.f16", f", 1, 1{turned}"),
      "bfloat16": ("k16.f32.bf16.bf16", f", 1, 1{turned}"),
      "tf32": ("k8.f32.tf32.tf32", ", 1, 1"),
      "int8": ("k32.s32.s8.s8", ""),
  }.get(types[0], (f"k32.f32.{types[0]}.{types[1]}", ", 1, 1"))
  sums = ", ".join(f"wgmma_sum{first + i}" for i in range(columns // 2))
%>\
        ${ptx.ordered(
            "{ .reg .b32 lower; .reg .b64 left, right;",
            descriptor("%0", left[1]).format("left"),
            descriptor("%1", right[1]).format("right"),
            ptx.hopper(f"wgmma.mma_async.sync.aligned.m64n{columns}{shape} {{{sums}}}, left, right, {int(adds)}{flags};") + "}",
            inputs=f'"r"({left[0]}), "r"({right[0]})',
        )}
</%def>

<%def name="define_narrow_store(type)">\
// Rounds four pairs of sums. Each lane gives the address of a row, of four matrices of 8 by 8.
static inline void store_matrices(const uint row, const float2 p, const float2 q, const float2 r, const float2 s) {
  ${ptx.ordered(
      "{ .reg .b32 pair<4>;",
      *(f"cvt.rn.{'f16' if type == 'half' else 'bf16'}x2.f32 pair{i}, %{2 * i + 2}, %{2 * i + 1};" for i in range(4)),
      "stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {pair0, pair1, pair2, pair3}; }",
      inputs=", ".join(['"r"(row)', *(f'"f"({pair}.{lane})' for pair in "pqrs" for lane in "xy")]),
  )}
}
</%def>
