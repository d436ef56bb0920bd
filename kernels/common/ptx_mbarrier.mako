## `mbarrier`: 8 bytes of local memory that count arriving work-items and copied bytes. Its phase
## changes when both counts are complete. It needs sm_90.
<%namespace name="ptx" file="/common/ptx.mako"/>

<%def name="define()">\
static inline void start_barrier(const uint at, const uint arrivals) {
  ${ptx.ordered("mbarrier.init.shared::cta.b64 [%0], %1;", inputs='"r"(at), "r"(arrivals)')}
}
static inline void arrive(const uint at) {
  ${ptx.ordered("mbarrier.arrive.shared::cta.b64 _, [%0];", inputs='"r"(at)')}
}
static inline void arrive_expecting(const uint at, const uint bytes) {
  ${ptx.ordered("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;", inputs='"r"(at), "r"(bytes)')}
}
// Until the phase of this parity has ended. A right wait takes microseconds, so the launch fails
// after seconds. Tries are counted too, since the clock runs on while another process has the GPU.
static inline void await(const uint at, const uint parity) {
<% attempt = "mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1; @p bra DONE;" %>\
  ${ptx.ordered(
      "{ .reg .pred p; .reg .u32 tries, began, now;",
      attempt,
      "mov.u32 tries, 0; mov.u32 began, %%clock_hi;",
      "AGAIN:",
      attempt,
      "add.u32 tries, tries, 1; setp.lt.u32 p, tries, 1024; @p bra AGAIN;",
      "mov.u32 now, %%clock_hi; sub.u32 now, now, began; setp.lt.u32 p, now, 2; @p bra AGAIN;",
      "trap;",
      "DONE: }",
      inputs='"r"(at), "r"(parity)',
  )}
}
</%def>
