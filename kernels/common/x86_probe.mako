## The probe for the features of x86 processors, of which x[2] selects one. It replaces the int8 in
## x[0] and the bfloat16 in x[1] with their sums of squares, or with 0 if it cannot multiply them.
##
## It asks the processor first, so it meets no illegal instruction. It builds on any device, because
## a driver caches only the builds that succeed.
<%namespace name="x86" file="/common/x86.mako"/>\
<%def name="squares(type, uses_tiles)">\
    {
      ${"int16" if type == "int8" else "float16"} sums = 0;
% if uses_tiles:
      ${x86.zero_tile(0)};
      ${x86.load_tile(1, f"&of_{type}", 0)};
      ${x86.load_tile(2, f"&of_{type}", 0)};
      ${x86.multiply_tiles(type, 0, 1, 2)};
      ${x86.store_tile(0, "&sums", 0)};
% else:
      ${x86.add_dots(type, "sums", f"of_{type}", f"of_{type}")};
% endif
      x[${int(type != "int8")}] = sums.sf;
    }
</%def>\
#if defined(__x86_64__) && defined(__AVX512F__) && defined(__linux__)
${x86.define_tiles()}\

// Leaf 7 lists the newer instructions. Its first sub-leaf gives the number of the last one.
static inline uint4 cpuid(const uint sub_leaf) {
  uint a = 7, b, c = sub_leaf, d;
  __asm__ volatile("cpuid" : "+a"(a), "=b"(b), "+c"(c), "=d"(d));
  return (uint4)(a, b, c, d);
}

__kernel void probe(__global int* x) {
  const uint16 of_int8 = x[0], of_bfloat16 = x[1];
  const int feature = x[2];
  const uint4 listed = cpuid(0);
  x[0] = x[1] = x[2] = 0;
  if (feature == ${features.index("avx512_vnni")} && listed.z >> 11 & 1)
${squares("int8", False)}\
  if (feature == ${features.index("avx512_bf16")} && listed.x >= 1 && cpuid(1).x >> 5 & 1)
${squares("bfloat16", False)}\
  if (feature == ${features.index("amx")} && listed.w >> 22 & listed.w >> 25 & 1 && start_tiles()) {
${squares("int8", True)}\
${squares("bfloat16", True)}\
    ${x86.release_tiles()};
  }
}
#else
__kernel void probe(__global int* x) { x[0] = x[1] = x[2] = 0; }
#endif
