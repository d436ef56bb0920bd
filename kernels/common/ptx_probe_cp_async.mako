## The probe for `cp.async`. One work-item copies x[0..3] into local memory, and from there to x[4..7].
<%namespace name="ptx" file="/common/ptx.mako"/>\
<%namespace name="copies" file="/common/ptx_cp_async.mako"/>\
${ptx.define()}
${copies.define(16)}
__kernel void probe(__global uint* x) {
  __local uint copied[4] __attribute__((aligned(16)));
  copy_async16(local_address(copied), x, 1, 1);
  ${copies.commit()}
  ${copies.wait(0)}
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int i = 0; i < 4; i++) x[4 + i] = copied[i];
}
