"""Writes result files in the format of CLBlast's own tuners, for its database script to read."""

import itertools
import json
import logging
import math
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from clgemm_tuner.interop.files import replace_text, writing
from clgemm_tuner.model.clblast_call import DIRECT, INDIRECT, kernel_of
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.element import ELEMENTS
from clgemm_tuner.model.trial import Candidate, Trial

_LOG = logging.getLogger("clgemm_tuner")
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
    """Return a file's `arg_` fields, from the m, n, k, alpha and beta in `values`."""
    form = "{0.real:.2f}{0.imag:+.2f}i" if ELEMENTS[precision].is_complex else "{0.real:.2f}"
    sizes = {f"arg_{name}": str(values[name]) for name in "mnk"}
    return sizes | {f"arg_{name}": form.format(values[name]) for name in ("alpha", "beta")}


def device_fields(handle: Any) -> dict[str, str]:
    """Return the fields that describe a `pyopencl.Device`, named as CLBlast names them."""
    kind = _KINDS[Device.from_opencl(handle).kind]
    name, architecture, extra, extensions = handle.name, "", "", handle.extensions.split()
    if "cl_nv_device_attribute_query" in extensions:
        capability = handle.compute_capability_major_nv, handle.compute_capability_minor_nv
        architecture = extra = "SM{}.{}".format(*capability)
    elif "cl_amd_device_attribute_query" in extensions:
        architecture = _ARCHITECTURES.get(name, name)
        name = extra = handle.board_name_amd
    elif handle.vendor == "QUALCOMM" and kind == "GPU":
        architecture = handle.opencl_c_version  # such as "OpenCL C 3.0 Adreno(TM) 740"
    return {
        "clblast_device_type": kind,
        "clblast_device_vendor": _VENDORS.get(handle.vendor, handle.vendor),
        "clblast_device_architecture": architecture,
        "clblast_device_name": name.replace("pthread-", "", 1),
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
    """Write a file for each kernel family that has a successful trial, and return the paths.

    The winner's file comes first.
    """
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
        if paths[-1].is_file() and not _is_covered(paths[-1], fields, precision, trials):
            _keep_a_copy(paths[-1])
        replace_text(paths[-1], json.dumps(document, indent=2) + "\n")
    return paths


def leaders(trials: Sequence[Trial], winner: Candidate) -> list[Candidate]:
    """Return the configuration that CLBlast's script would take from each file."""
    first: dict[str, Candidate] = {}
    for candidate, _ in _ranked(trials, winner):
        first.setdefault(candidate.variant, candidate)
    return list(first.values())


def _is_covered(
    path: Path, fields: Mapping[str, str], precision: int, trials: Sequence[Trial]
) -> bool:
    """Return whether this run has the device, arguments and every configuration of the file."""
    tried = {frozenset({*one.candidate.items, ("PRECISION", precision)}) for one in trials}
    try:
        earlier = json.loads(path.read_bytes())
        listed = {frozenset(one["parameters"].items()) for one in earlier["results"]}
        return fields.items() <= earlier.items() and listed <= tried
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return False


def _keep_a_copy(path: Path) -> None:
    """Back the file up, under a name that does not end in .json so that CLBlast ignores it."""
    names = (path.with_name(f"{path.name}.{number}") for number in itertools.count(1))
    copy = next(name for name in names if not name.exists())
    with writing(copy):
        shutil.copyfile(path, copy)
    _LOG.warning("%s held other results, which are kept in %s", path, copy)


def _ranked(trials: Sequence[Trial], winner: Candidate) -> list[tuple[Candidate, float]]:
    """Return the winner and the slower candidates in order, with their times.

    CLBlast's script takes the lowest time of all families, and divides by it. So times are rounded
    up, and a candidate that lost the final comparison is left out if its recorded time is not above
    the winner's.
    """
    ticks = {one.candidate: math.ceil(one.time_ms * _TICKS_IN_A_MS) for one in trials if one.ok}
    slower = sorted((one for one in ticks if ticks[one] > ticks[winner]), key=ticks.__getitem__)
    return [(one, ticks[one] / _TICKS_IN_A_MS) for one in (winner, *slower)]
