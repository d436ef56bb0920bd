## Counts the work-items of the first sub-group. With `required` it asks Intel's compiler for that
## size. Without, it uses a builtin that AMD's compiler has only for sub-groups of 32.
<%namespace name="shared" file="/common/shared.mako"/>\
${shared.kernel(items)}${f" __attribute__((intel_reqd_sub_group_size({required})))" if required else ""}
void probe(__global uint* count) {
  const uint lanes = ${"sub_group_reduce_add(1u)" if required else "popcount(__builtin_amdgcn_ballot_w32(1))"};
  if (get_local_id(0) == 0) *count = lanes;
}
