## Helpers for `mma.mako` with `fetch="bulk"`: the loop over the mesh, and its copies into local
## memory. They need sm_90, an even lx, and inputs that are aligned to 16 bytes.
##
## The inputs form two parts, the fields and the geometry. Each has an mbarrier, and is refilled as
## soon as the work-group has read it. Fields that are not `staged` are prefetched instead. Starting
## a copy stalls a warp, so the inputs are shared out between the warps.
<%namespace name="mbarrier" file="/common/ptx_mbarrier.mako"/>
<%namespace name="ptx" file="/common/ptx.mako"/>

<%def name="define()">\
${mbarrier.define()}\
static inline void copy_doubles(__local real* to, __global const real* from, const int count, const uint arrived) {
  arrive_expecting(arrived, 8 * count);
  ${ptx.ordered(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];",
      inputs='"r"(local_address(to)), "l"(from), "r"(8 * count), "r"(arrived)',
  )}
}
</%def>

<%def name="start()">\
  __local real staged_inputs[${len(staged)}][${elements * form.points}] __attribute__((aligned(16)));
  __local ulong mbarriers[2];
  const uint arrived = local_address(mbarriers);
  const int stride = get_num_groups(0) * ${elements}, input_index = warp + lane * ${warps};
  __global const real* source = ${"".join(f"input_index == {n} ? {x} : " for n, x in enumerate(form.bulk_inputs[:-1]))}${form.bulk_inputs[-1]};
  if (me == 0) {
    start_barrier(arrived, ${form.fields});
    start_barrier(arrived + 8, ${len(form.bulk_inputs) - form.fields});
    ${ptx.ordered("fence.proxy.async.shared::cta;")}
  }
  barrier(CLK_LOCAL_MEM_FENCE);
${fetch_part(0, "source", "present")}\
${fetch_part(1, "source", "present")}\
</%def>

<%def name="fetch_part(part, source, count)">\
  if (${f"input_index >= {form.fields} && input_index < {len(form.bulk_inputs)}" if part else f"input_index < {form.fields}"})
% if part or "u0" in staged:
    copy_doubles(staged_inputs[input_index - ${len(form.bulk_inputs) - len(staged)}], ${source}, ${count} * ${form.points}, arrived + ${8 * part});
% else:
    prefetch_doubles(${source}, ${count} * ${form.points});
% endif
</%def>

<%def name="refill(part)">\
  if (left > stride)
${fetch_part(part, f"source + stride * {form.points}L", f"min(left - stride, {elements})")}\
</%def>

<%def name="open_loop()">\
  for (int left = elements - first, parity = 0; left > 0; left -= stride, parity ^= 1) {
  const int present = ${f"min(left, {elements})" if elements > 1 else 1};
</%def>

<%def name="close_loop()">\
% if tiles.has_repeats:
  sync_warp();  // the repeats have read their results too
% endif
% for array in (*form.inputs, *form.outputs, "source"):
%   if array not in form.shared_inputs:
  ${array} += stride * ${form.points}L;
%   endif
% endfor
% if form.compressed:
  ind += stride * ind_inc;
% endif
  }
</%def>
