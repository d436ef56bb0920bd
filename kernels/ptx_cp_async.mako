## `cp.async`: copies of 16 aligned bytes to local memory, which pass through no register. sm_80.
<%namespace name="ptx" file="ptx.mako"/>

<%def name="define()">\
// Does nothing unless `wanted`. Writes zeros, and reads nothing, unless `present`.
static inline void copy_async(const uint to, __global const void* from, const int wanted, const int present) {
  ${ptx.ordered(
      "{ .reg .pred p; setp.ne.b32 p, %2, 0; @p cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %3; }",
      inputs='"r"(to), "l"(from), "r"(wanted), "r"(present ? 16 : 0)',
  )}
}
</%def>

## Ends a set of this item's copies.
<%def name="commit()">${ptx.ordered("cp.async.commit_group;")}</%def>

## Until only the `pending` latest sets may be on their way.
<%def name="wait(pending)">${ptx.ordered(f"cp.async.wait_group {pending};")}</%def>
