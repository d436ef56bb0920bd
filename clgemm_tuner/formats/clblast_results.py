"""CLBlast's result files, as its database script reads them."""

import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from clgemm_tuner.formats.files import replace_text
from clgemm_tuner.model.clblast_call import DIRECT, INDIRECT, kernel_of
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.element import ELEMENTS
from clgemm_tuner.model.trial import Candidate, Trial

_KERNELS = {INDIRECT: "Xgemm", DIRECT: "XgemmDirectTN"}  # as its own tuner names them
_DECIMALS = 4  # of a millisecond
_TICKS_IN_A_MS = 10**_DECIMALS
# CLBlast finds a device in its database under these names.
_VENDORS = {
    "Intel(R) Corporation": "Intel",
    "GenuineIntel": "Intel",
    "Advanced Micro Devices, Inc.": "AMD",
    "NVIDIA Corporation": "NVIDIA",
}
_ARCHITECTURES = {"gfx803": "Fiji", "gfx900": "Vega"}
_KINDS = {"gpu": "GPU", "cpu": "CPU", "accelerator": "accelerator"}


def argument_fields(precision: int, values: Mapping[str, Any]) -> dict[str, str]:
    """`values` has m, n, k, alpha and beta."""
    form = "{0.real:.2f}{0.imag:+.2f}i" if ELEMENTS[precision].is_complex else "{0.real:.2f}"
    sizes = {f"arg_{name}": str(values[name]) for name in "mnk"}
    return sizes | {f"arg_{name}": form.format(values[name]) for name in ("alpha", "beta")}


def device_fields(handle: Any) -> dict[str, str]:
    """Of a `pyopencl.Device`."""
    kind = _KINDS[Device.from_opencl(handle).kind]
    name, architecture, extra, extensions = handle.name, "", "", handle.extensions.split()
    if "cl_nv_device_attribute_query" in extensions:
        capability = handle.compute_capability_major_nv, handle.compute_capability_minor_nv
        architecture = extra = "SM{}.{}".format(*capability)
    elif "cl_amd_device_attribute_query" in extensions:
        architecture = _ARCHITECTURES.get(name, name)
        name = extra = handle.board_name_amd
    return {
        "clblast_device_type": kind,
        "clblast_device_vendor": _VENDORS.get(handle.vendor, handle.vendor),
        "clblast_device_architecture": architecture,
        "clblast_device_name": name.replace("pthread-", ""),
        "device": handle.name,
        "platform_vendor": handle.platform.vendor,
        "platform_version": handle.platform.version,
        "device_vendor": handle.vendor,
        "device_type": kind,
        "device_core_clock": str(handle.max_clock_frequency),
        "device_compute_units": str(handle.max_compute_units),
        "device_extra_info": extra,
    }


def write(
    folder: Path,
    precision: int,
    fields: Mapping[str, str],
    trials: Sequence[Trial],
    winner: Candidate,
) -> list[Path]:
    """A file for each family that has an ok trial, the winner's first."""
    families: dict[str, list[dict[str, Any]]] = {}
    for candidate, time_ms in _ranked(trials, winner):
        parameters = dict(sorted({**candidate.parameters, "PRECISION": precision}.items()))
        result = {
            "kernel": _KERNELS[kernel_of(candidate.variant)],
            "time": time_ms,
            "parameters": parameters,
        }
        families.setdefault(candidate.variant, []).append(result)
    paths = []
    for family, results in families.items():
        best = results[0]
        document = {
            "kernel_family": family,
            "precision": str(precision),
            "best_kernel": best["kernel"],
            "best_time": f"{best['time']:.{_DECIMALS}f}",
            "best_parameters": " ".join(f"{x}={y}" for x, y in best["parameters"].items()),
            **fields,
            "results": results,
        }
        paths.append(folder / f"clblast_{family}_{precision}.json")
        replace_text(paths[-1], json.dumps(document, indent=2) + "\n")
    return paths


def _ranked(trials: Sequence[Trial], winner: Candidate) -> list[tuple[Candidate, float]]:
    """The script takes the least time of all families, and divides by it.

    So times are rounded up, and a loser whose lucky time would undercut the winner's is left out.
    """
    ticks = {one.candidate: math.ceil(one.time_ms * _TICKS_IN_A_MS) for one in trials if one.ok}
    behind = sorted((one for one in ticks if ticks[one] > ticks[winner]), key=ticks.__getitem__)
    return [(one, ticks[one] / _TICKS_IN_A_MS) for one in (winner, *behind)]
