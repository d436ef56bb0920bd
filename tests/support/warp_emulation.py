"""Rewrites `mma.sync` on doubles as plain OpenCL, after the fragment layouts in the PTX manual.

A bulk copy becomes a loop that ends before its call returns.
"""

import re

_STATEMENT = re.compile(r'__asm__ volatile\("mma\.sync[^:]*:([^:]*):([^;]*)\);')
_OPERAND = re.compile(r'"\+?d"\((.*?)\)(?=, "|\s*$)')
# Lane 4 g + t holds A[g][t] and B[t][g], and the sums C[g][2 t] and C[g][2 t + 1].
_PRODUCT = """
void emulated(__local double* room, const double a, const double b, double* even, double* odd) {
  const int me = get_local_id(0), lane = me % 32;
  __local double* const warp = room + 2 * (me - lane);
  warp[lane] = a, warp[32 + lane] = b;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int l = 0; l < 4; l++) {
    *even += warp[lane / 4 * 4 + l] * warp[32 + lane % 4 * 8 + l];
    *odd += warp[lane / 4 * 4 + l] * warp[32 + lane % 4 * 8 + 4 + l];
  }
  barrier(CLK_LOCAL_MEM_FENCE);
}
"""
_COPY = "for (int n = 0; n < count; n++) to[n] = from[n];"


def without_mma(source):
    """For a kernel whose warps all run the same products."""

    def rewritten(found):
        sums, (*rows, b) = _OPERAND.findall(found[1]), _OPERAND.findall(found[2])
        pairs = zip(rows, sums[::2], sums[1::2], strict=True)
        return "".join(f"emulated(lanes, {a}, {b}, &{even}, &{odd});" for a, even, odd in pairs)

    head, kernel = source.split("__kernel")
    head = re.sub(r'__asm__ volatile\("cp.async.bulk.shared.*', _COPY, head)
    head = re.sub(r'__asm__.*"memory"\);', "", head)
    kernel = re.sub(r'__asm__.*"memory"\);', "", kernel)
    kernel = re.sub(r"\b(sync_warp|await)\(.*?\);", "barrier(CLK_LOCAL_MEM_FENCE);", kernel)
    kernel = kernel.replace(") {\n", ") {\n  __local double lanes[2048];\n", 1)
    return f"{head}{_PRODUCT}__kernel{_STATEMENT.sub(rewritten, kernel)}"
