"""The step after a build that reaches Hopper's own instructions.

They need the target sm_90a, for which NVIDIA's OpenCL has no option. But a program's binary is PTX
text, so they are built as comments, and then uncovered in the binary.
"""

import re

STEP = "ptx_sm_90a"
MARKER = "//sm_90a "
LEAST_VERSION = (8, 6)  # earlier assemblers take a tensor map's strides in other units


def retarget(ptx: bytes) -> bytes:
    """For any other chip the target stays, and its assembler refuses the instructions."""

    def raised(match: re.Match[bytes]) -> bytes:
        return b".version %d.%d" % max((int(match[1]), int(match[2])), LEAST_VERSION)

    ptx = re.sub(rb"\.version (\d+)\.(\d+)", raised, ptx.replace(MARKER.encode(), b""))
    ptx = re.sub(rb"\.target sm_90\b", b".target sm_90a", ptx)
    # Fixes the registers that a group starts with, without which `setmaxnreg` is ignored.
    return re.sub(rb"\.reqntid .*", rb"\g<0>\n.minnctapersm 1", ptx)
