## `cp.async`: copies of 4, 8 or 16 aligned bytes to local memory, which pass through no register. sm_80.
<%namespace name="ptx" file="ptx.mako"/>

<%def name="define()">\
static inline void copy_async(const uint to, __global const void* from, const int wanted, const int present) {
  ${copy("to", 16)}
}
</%def>

## Copies `from`, if it is `wanted`. Writes zeros, and reads nothing, unless it is `present`. Only
## whole vectors can bypass the first cache.
<%def name="copy(to, size)" buffered="True">\
${ptx.ordered(
    f"{{ .reg .pred p; setp.ne.b32 p, %2, 0; @p cp.async.{'cg' if size == 16 else 'ca'}.shared.global.L2::128B [%0], [%1], {size}, %3; }}",
    inputs=f'"r"({to}), "l"(from), "r"(wanted), "r"(present ? {size} : 0)',
)}\
</%def>

## Ends a set of this item's copies.
<%def name="commit()">${ptx.ordered("cp.async.commit_group;")}</%def>

## Until only the `pending` latest sets may be on their way.
<%def name="wait(pending)">${ptx.ordered(f"cp.async.wait_group {pending};")}</%def>
