"""The features of NVIDIA's GPUs that inline PTX can reach, and their probes."""

import functools

from clgemm_tuner.model import ptx_retarget
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.feature import Feature
from clgemm_tuner.model.plan import Kernel
from clgemm_tuner.model.template import render

# The driver reports 48 KiB, but static arrays may use all that the chip has for a work-group.
_LOCAL_BYTES = {f"local_{size}k": size << 10 for size in (99, 163, 227)}
LARGE_LOCAL_MEMORY = tuple(_LOCAL_BYTES)  # the features that `local_limit` reads
_DRIVER_BYTES = 1024  # the driver's own local variables, and the padding that they may cause
# Other compilers may accept any inline assembly, and then abort at the launch.
PTX_COMPILER = "cl_nv_compiler_options"
_WARP_GROUP = 128  # the work-items that must run a wgmma instruction together


def local_limit(device: Device) -> int:
    """Return the bytes of local memory that a work-group can really have."""
    return max([device.local_bytes, *(_LOCAL_BYTES.get(name, 0) for name in device.features)])


def local_room(device: Device) -> int:
    """Return the bytes of local memory that a kernel's own arrays may use."""
    return local_limit(device) - _DRIVER_BYTES


def _probe(name: str) -> Kernel:
    size = _LOCAL_BYTES.get(name, 2 * _DRIVER_BYTES) - _DRIVER_BYTES
    source = render("common/ptx_probe.mako", feature=name, local_bytes=size)
    return Kernel("probe", source, step=ptx_retarget.STEP if name == "wgmma" else "")


def _feature(name: str, result: float) -> Feature:
    """Return a feature whose probe must replace the first of four doubles with `result`."""
    probe, initial = functools.partial(_probe, name), (1, 2, 3, 5)
    expected = (result, *initial[1:])
    return Feature(name, probe, initial, expected, "float64", _WARP_GROUP, PTX_COMPILER)


# Each work-item has two accumulators in a row of 2s, and two in a row of 3s. Each sums 4 products.
_MMA_RESULT = 1 + 2 * 4 * (2 * 5) + 2 * 4 * (3 * 5)
FEATURES = (
    Feature(
        "cp_async",
        lambda: Kernel("probe", render("common/ptx_probe_cp_async.mako")),
        initial=(1, 2, 3, 4, 0, 0, 0, 0),
        expected=(1, 2, 3, 4, 1, 2, 3, 4),
        dtype="uint32",
        extension=PTX_COMPILER,
    ),
    _feature("mma", _MMA_RESULT),
    _feature("mma_f64_wide", _MMA_RESULT),
    *(_feature(name, 1) for name in ("wgmma", *LARGE_LOCAL_MEMORY)),
)
