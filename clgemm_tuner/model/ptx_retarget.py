"""Changes a built binary so that it can use the instructions that only Hopper has.

They need the target sm_90a, for which NVIDIA's OpenCL has no build option. But a program's binary
is PTX text, so the instructions are compiled as comments, and then enabled in the binary.
"""

import re

STEP = "ptx_sm_90a"
MARKER = "//sm_90a "
MIN_VERSION = (8, 6)  # earlier assemblers take a tensor map's strides in other units


def retarget(ptx: bytes) -> bytes:
    """Return the PTX for sm_90a. Another chip keeps its target, and so fails to assemble it."""

    def newer_version(match: re.Match[bytes]) -> bytes:
        return b".version %d.%d" % max((int(match[1]), int(match[2])), MIN_VERSION)

    ptx = re.sub(rb"\.version (\d+)\.(\d+)", newer_version, ptx.replace(MARKER.encode(), b""))
    ptx = re.sub(rb"\.target sm_90\b", b".target sm_90a", ptx)
    # This fixes the registers that a work-group starts with. Without it, `setmaxnreg` is ignored.
    return re.sub(rb"\.reqntid .*", rb"\g<0>\n.minnctapersm 1", ptx)
