## Stores and prefetches of doubles that OpenCL C cannot spell.
<%namespace name="ptx" file="ptx.mako"/>

## A store to local memory under a predicate. Around an `if`, the compiler would move arithmetic
## into the branch or past it, and run out of registers.
<%def name="define_keep(*widths)">\
% for width in sorted(widths):
<%
  kind, parts = (".v2", ("v.x", "v.y")) if width == 2 else ("", ("v",))
  store = f"{{ .reg .pred p; setp.ne.b32 p, %0, 0; @p st.shared{kind}.f64 [%1], {ptx.operands(2, width)}; }}"
%>\
static inline void keep${width}(const int is_wanted, __local number${width}* to, const number${width} v) {
  ${ptx.ordered(store, inputs=", ".join(['"r"(is_wanted), "r"((uint)(size_t)to)', *(f'"d"({x})' for x in parts)]))}
}
% endfor
</%def>

## Brings the whole 16-byte units among three or more doubles into the second cache. sm_90.
<%def name="define_prefetch()">\
static inline void prefetch_doubles(__global const double* from, const int count) {
  const size_t start = ((size_t)from + 15) & ~15UL, end = (size_t)(from + count) & ~15UL;
  ${ptx.ordered("cp.async.bulk.prefetch.L2.global [%0], %1;", inputs='"l"(start), "r"((uint)(end - start))')}
}
</%def>
