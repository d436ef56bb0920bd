## Builds only where the compiler has `feature`, and `local_bytes` of local memory. Never launched.
<%namespace name="ptx" file="ptx.mako"/>\
<%namespace name="copies" file="ptx_cp_async.mako"/>\
<%namespace name="mma" file="ptx_mma.mako"/>\
<%namespace name="wgmma" file="ptx_wgmma.mako"/>\
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
${ptx.define()}
${copies.define()}
__kernel void probe(__global double* x) {
  __local double room[${local_bytes // 8}];
  room[get_local_id(0)] = x[0];
  barrier(CLK_LOCAL_MEM_FENCE);
  double s0 = room[get_group_id(0)], s1 = 0, s2 = 0, s3 = 0;
% if feature == "cp_async":
  copy_async(local_address(room), x, 1, 1);
% elif feature.startswith("mma"):
${mma.multiply_doubles("m8n8k4" if feature == "mma" else "m16n8k4", ["s0", "s1", "s2", "s3"], ["x[1]", "x[2]"], ["x[3]"])}\
% elif feature == "wgmma":
  ${wgmma.begin()}
% endif
  x[0] = s0 + s1 + s2 + s3;
}
