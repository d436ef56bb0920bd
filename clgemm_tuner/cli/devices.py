"""The `devices` command, which lists each device with its limits and tests its compiler."""

import argparse
import dataclasses
from typing import Any

from clgemm_tuner.cli import output
from clgemm_tuner.cli.parsing import add_json_flag
from clgemm_tuner.model.element import ELEMENTS
from clgemm_tuner.model.errors import DeviceError

_SUMMARY = "list the OpenCL devices, and test that each can run a kernel"


def register(commands: Any) -> None:
    parser = commands.add_parser("devices", help=_SUMMARY, description=_SUMMARY)
    add_json_flag(parser)
    parser.set_defaults(run=run)


def run(parsed: argparse.Namespace) -> None:
    from clgemm_tuner.runtime.devices import attached_devices, choose_device  # loads OpenCL
    from clgemm_tuner.runtime.features import probed
    from clgemm_tuner.tuning.workers.worker import fault_in_worker

    everything = attached_devices()
    errors = {one.indices: fault_in_worker(one) for one in everything}
    default = choose_device(fault=lambda one: errors[one.indices]).indices
    records = [
        {
            **dataclasses.asdict(one.device if errors[one.indices] else probed(one.handle)),
            "platform_name": one.device.platform,
            "platform": one.platform_index,
            "device": one.device_index,
            "precisions": [
                element.precision
                for element in ELEMENTS.values()
                if one.device.has_long and element.extension in (None, *one.device.extensions)
            ],
            "compiler_works": errors[one.indices] is None,
            "compiler_log": errors[one.indices],
            "default": one.indices == default,
        }
        for one in everything
    ]
    console = output.console(parsed.json)
    for record in records:
        console.print(_description(record))
    if parsed.json:
        output.print_json(records)
    if all(errors.values()):
        raise DeviceError("no device can build and run a kernel; the errors are listed above")


def _description(record: dict[str, Any]) -> str:
    compiler = "the compiler works"
    if log := record["compiler_log"]:
        failed = "the compiler" if "BUILD_PROGRAM_FAILURE" in log else "a one-line test"
        compiler = f"{failed} FAILS\n{log}"
    return (
        "--platform {platform} --device {device}  {name}{mark}\n"
        "  {kind} on {platform_name}, driver {driver}\n"
        "  {compute_units} compute units, work-groups of up to {max_group_size}, "
        "{local:,} KiB local memory, {memory:,.1f} GiB global memory\n"
        "{found}"
        "  precision {codes}; {compiler}"
    ).format(
        **record,
        mark="  (default)" if record["default"] else "",
        local=record["local_bytes"] >> 10,
        memory=record["global_bytes"] / 2**30,
        codes=", ".join(map(str, record["precisions"])) or "none, because it lacks 64-bit integers",
        found=f"  features: {', '.join(record['features'])}\n" if record["features"] else "",
        compiler=compiler,
    )
