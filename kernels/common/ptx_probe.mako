## The probe for `feature`, with `local_bytes` of local memory. It passes x[0] through local memory,
## adds the accumulators of one matrix instruction if the feature is one, and stores the sum in x[0].
<%namespace name="ptx" file="/common/ptx.mako"/>\
<%namespace name="copies" file="/common/ptx_cp_async.mako"/>\
<%namespace name="mma" file="/common/ptx_mma.mako"/>\
<%namespace name="wgmma" file="/common/ptx_wgmma.mako"/>\
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
${ptx.define()}
${copies.define(16)}
__kernel void probe(__global double* x) {
  __local double room[${local_bytes // 8}];
  room[get_local_id(0)] = x[0];
  barrier(CLK_LOCAL_MEM_FENCE);
  double s0 = room[get_group_id(0)], s1 = 0, s2 = 0, s3 = 0;
% if feature.startswith("mma"):
${mma.multiply_doubles("m8n8k4" if feature == "mma" else "m16n8k4", ["s0", "s1", "s2", "s3"], ["x[1]", "x[2]"], ["x[3]"])}\
% elif feature == "wgmma":
  ${wgmma.begin()}
% endif
  x[0] = s0 + s1 + s2 + s3;
}
