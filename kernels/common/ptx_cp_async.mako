## `cp.async`, which copies 4, 8 or 16 aligned bytes to local memory without using a register. It
## needs sm_80.
<%namespace name="ptx" file="/common/ptx.mako"/>

<%def name="define(size)">\
static inline void copy_async${size}(const uint to, __global const void* from, const int wanted, const int present) {
  ${copy("to", size)}
}
</%def>

## Copies from `from` if `wanted` is set. If `present` is not set, it writes zeros and reads
## nothing. Only copies of 16 bytes can bypass the L1 cache.
<%def name="copy(to, size)" buffered="True">\
${ptx.ordered(
    f"{{ .reg .pred p; setp.ne.b32 p, %2, 0; @p cp.async.{'cg' if size == 16 else 'ca'}.shared.global.L2::128B [%0], [%1], {size}, %3; }}",
    inputs=f'"r"({to}), "l"(from), "r"(wanted), "r"(present ? {size} : 0)',
)}\
</%def>

## Closes a group of this work-item's copies.
<%def name="commit()">${ptx.ordered("cp.async.commit_group;")}</%def>

## Waits until all groups of copies, except the `pending` latest, are complete.
<%def name="wait(pending)">${ptx.ordered(f"cp.async.wait_group {pending};")}</%def>
