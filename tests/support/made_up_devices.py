"""Made-up devices of several families, and device names as real drivers report them."""

from dataclasses import replace

from process_support import ROOT

from clgemm_tuner.model.device import Device
from clgemm_tuner.store import device_file

H200 = device_file.read(next((ROOT / "database").glob("nvidia-h200-*"))).device
SMALLER_HOPPER = replace(H200, name="NVIDIA H100 PCIe", compute_units=114, global_bytes=80 << 30)
GTX = replace(H200, name="GeForce GTX 1080", compute_units=20, features=(), architecture="sm_61")
RADEON = Device("gfx1030", "Advanced Micro Devices, Inc.", "AMD Accelerated Parallel Processing")
AVX2 = Device("pthread-haswell-AMD EPYC", "AuthenticAMD", "PoCL", kind="cpu", vector_bytes=32)
AVX512 = replace(AVX2, name="cpu-znver4-AMD Ryzen 9 7950X", vector_bytes=64, compute_units=32)
ADRENO_730, ADRENO_740 = (
    Device("QUALCOMM Adreno(TM)", "QUALCOMM", version=f"OpenCL 3.0 Adreno(TM) {model}")
    for model in (730, 740)
)
NASTY_NAMES = (
    'a"b\\c */ /* ??/ \\',
    "=1+1\n#error \x1b[2J",
    "../../etc/x",
    "显卡 %s ${x}",
    "x" * 500,
)

SAME_DEVICE = (
    ("GeForce GTX 1080", "NVIDIA GeForce GTX 1080"),
    ("NVIDIA H100 80GB HBM3", " nvidia h100-80gb  HBM3"),
    (
        "AMD Radeon RX 5500 XT (navi14, LLVM 13.0.1, DRM 3.41, 5.13.0-28-generic)",
        "AMD Radeon RX 5500 XT (radeonsi, navi14, LLVM 17.0.6, DRM 3.57, 6.9.0)",
    ),
    ("llvmpipe (LLVM 15.0.7, 256 bits)", "llvmpipe (LLVM 19.1.1, 256 bits)"),
    ("pthread-haswell-AMD EPYC", "cpu-haswell-AMD EPYC"),
    ("gfx906", "gfx906:sramecc+:xnack-"),
    ("Intel(R) UHD Graphics 620 [0x5917]", "Intel® UHD Graphics 620"),
)
OTHER_DEVICES = (
    ("GeForce GTX 1080", "GeForce GTX 1080 Ti"),
    ("AMD Radeon Graphics (renoir, LLVM 15.0.7)", "AMD Radeon Graphics (rembrandt, LLVM 15.0.7)"),
    ("Intel(R) Graphics [0x9a49]", "Intel(R) Graphics [0xe20b]"),
    ("AMD Ryzen AI Max 390", "AMD Ryzen AI Max+ 390"),
    ("显卡", "显存"),
)


def _intel(name, units, local_kib, group, features, extensions=()):
    limits = {"local_bytes": local_kib << 10, "max_group_shape": (group,) * 3}
    limits |= {"compute_units": units, "max_group_size": group}
    names = name, "Intel(R) Corporation", "Intel(R) OpenCL Graphics"
    return Device(*names, features=features, extensions=extensions, **limits)


def _amd(name, units, features=()):
    limits = {"local_bytes": 64 << 10, "max_group_shape": (1024,) * 3}
    return replace(RADEON, name=name, compute_units=units, features=features, **limits)


_DOUBLE = ("cl_khr_fp64",)
# The GPU of each target in `offline_compilers.py`, with the features that decide its family.
COMPILED_FOR = {
    "iris-xe": _intel("Intel(R) Iris(R) Xe Graphics", 96, 64, 512, ("sub_group_8",)),
    "arc-a770": _intel("Intel(R) Arc(TM) A770", 512, 64, 1024, ("registers_256", "sub_group_8")),
    "arc-b580": _intel("Intel(R) Arc(TM) B580", 160, 128, 1024, ("registers_256",), _DOUBLE),
    "max": _intel("Intel(R) Data Center GPU Max 1100", 448, 128, 1024, ("registers_256",), _DOUBLE),
    "rdna2": _amd("gfx1030", 40, ("wave_32",)),
    "rdna3": _amd("gfx1100", 48, ("wave_32",)),
    "rdna4": _amd("gfx1201", 32, ("wave_32",)),
    "cdna2": _amd("gfx90a", 104),
    "cdna3": _amd("gfx942", 304),
}
MALI = Device("Mali-G78", "ARM", "ARM Platform", compute_units=14, extensions=())
