"""The features of x86 processors that inline assembly can reach, and their probe."""

from clgemm_tuner.model.feature import Feature
from clgemm_tuner.model.plan import Kernel
from clgemm_tuner.model.template import render

AMX = "amx"
VNNI = {"int8": "avx512_vnni", "bfloat16": "avx512_bf16"}  # by the type of the inputs
# Only PoCL compiles inline assembly. It has no extension of its own, but few others have this one.
_POCL_EXTENSION = "cl_khr_command_buffer"
_WORDS = (0x01020304, 0x40004040)  # the int8 1, 2, 3 and 4, and the bfloat16 2 and 3
_SUMS_OF_SQUARES = {VNNI["int8"]: (30, 0), VNNI["bfloat16"]: (0, 13), AMX: (16 * 30, 16 * 13)}


def _probe() -> Kernel:
    return Kernel("probe", render("common/x86_probe.mako", features=tuple(_SUMS_OF_SQUARES)))


FEATURES = tuple(
    Feature(name, _probe, (*_WORDS, index), (*sums, 0), "int32", extension=_POCL_EXTENSION)
    for index, (name, sums) in enumerate(_SUMS_OF_SQUARES.items())
)
