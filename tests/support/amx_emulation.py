"""Rewrites AMX's instructions as plain OpenCL, after their descriptions in Intel's manual."""

import re

_STATEMENT = re.compile(r'__asm__ volatile\("(t\w+) ?([^"]*)" :(.*?): "memory"\)')
_EMULATION = """
typedef union {
  uint words[16][16]; float sums[16][16]; ushort pairs[16][32]; char bytes[16][64];
} tile;
#define EACH(x) _Pragma("nounroll") for (int x = 0; x < 16; x++)
#define ROW(place, pitch) __builtin_astype((ulong)(place) + r * (pitch), uint*)
#define tilezero(t) EACH(r) EACH(c) t.words[r][c] = 0
#define tileloadd(t, place, pitch) EACH(r) EACH(c) t.words[r][c] = ROW(place, pitch)[c]
#define tilestored(t, place, pitch) EACH(r) EACH(c) ROW(place, pitch)[c] = t.words[r][c]
#define tilerelease()
#define WIDENED(bits) ((bits) & 0x7f80 ? as_float((uint)(bits) << 16) : 0)
// In AT&T's order, the destination is last.
#define tdpbssd(b, a, d) EACH(m) EACH(k) EACH(n) for (int i = 0; i < 4; i++) \\
    d.words[m][n] += a.bytes[m][4 * k + i] * b.bytes[k][4 * n + i]
#define tdpbf16ps(b, a, d) EACH(m) EACH(k) EACH(n) for (int i = 0; i < 2; i++) \\
    d.sums[m][n] += WIDENED(a.pairs[m][2 * k + i]) * WIDENED(b.pairs[k][2 * n + i])
"""


def with_emulated_amx(source):
    """For a kernel whose tiles have 16 rows of 64 bytes, and live within one function."""

    def rewritten(found):
        tiles = [f"tmm[{number}]" for number in re.findall(r"tmm(\d)", found[2])]
        inputs = re.findall(r'"r"(\(.*?\))(?=, "| $)', found[3])
        return f"{found[1]}({', '.join([*tiles, *inputs])})"

    source = re.sub(r'__asm__ volatile\("syscall".*', "result = 0;", source)
    source = re.sub(r'__asm__ volatile\("ldtilecfg.*', "", source)
    source = re.sub(r"(void (multiply|probe)\(.*{)", r"\1 tile tmm[8];", source)
    return _EMULATION + _STATEMENT.sub(rewritten, source)
