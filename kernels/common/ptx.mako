<%! from clgemm_tuner.model.ptx_retarget import MARKER %>\
## What all the wrappers of inline PTX share. Only NVIDIA's compiler accepts them. They take
## addresses in local memory as 32-bit numbers.

## A statement that the compiler cannot reorder with loads, stores or other such statements.
<%def name="ordered(*lines, outputs='', inputs='')" buffered="True">\
__asm__ volatile("${"\\n".join(lines)}" : ${outputs} : ${inputs} : "memory");\
</%def>

## An instruction that is a comment until `model/ptx_retarget.py` enables it in the binary.
<%def name="hopper(instruction)" buffered="True">${MARKER}${instruction}\n</%def>

## A vector of `count` operands, starting with number `first`.
<%def name="operands(first, count)" buffered="True">{${", ".join(f"%{first + i}" for i in range(count))}}</%def>

<%def name="define()">\
static inline uint local_address(__local const void* p) { return (uint)(size_t)p; }
static inline void sync_warp(void) { ${ordered("bar.warp.sync -1;")} }
// The shuffle shows the assembler that a warp agrees on it, and so on what follows from it.
static inline int warp_index(void) {
  int warp;
  ${ordered("shfl.sync.idx.b32 %0, %1, 0, 31, -1;", outputs='"=r"(warp)', inputs='"r"((int)get_local_id(0) / 32)')}
  return warp;
}
</%def>

## Prefetches the aligned 16-byte units of three or more doubles into the L2 cache. Needs sm_90.
<%def name="define_prefetch()">\
static inline void prefetch_doubles(__global const double* from, const int count) {
  const size_t start = ((size_t)from + 15) & ~15UL, end = (size_t)(from + count) & ~15UL;
  ${ordered("cp.async.bulk.prefetch.L2.global [%0], %1;", inputs='"l"(start), "r"((uint)(end - start))')}
}
</%def>

## A function that reads an aligned `type` from global memory, or gives 0 unless it is `present`.
<%def name="define_load(name, type, hints)">\
<%
  kind, bits = {"ushort": ("h", 16), "ulong": ("l", 64)}.get(type, ("r", 32))
  words = "xyzw" if type == "uint4" else "x"
  to = f".v4.b32 {operands(0, 4)}" if type == "uint4" else f".b{bits} %0"
%>\
static inline ${type} ${name}(__global const void* from, const int present) {
  ${type.rstrip("4")} ${", ".join(f"{word} = 0" for word in words)};
  ${ordered(
      f"{{ .reg .pred p; setp.ne.b32 p, %{len(words) + 1}, 0; @p ld.global{hints}{to}, [%{len(words)}]; }}",
      outputs=", ".join(f'"+{kind}"({word})' for word in words), inputs='"l"(from), "r"(present)',
  )}
  return (${type})(${", ".join(words)});
}
</%def>
