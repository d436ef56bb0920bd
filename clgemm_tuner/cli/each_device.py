"""Runs a command on each kind of device that its flags name, and prints the joint JSON."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from clgemm_tuner.cli import output
from clgemm_tuner.tuning.options import Options

if TYPE_CHECKING:
    from clgemm_tuner.tuning.device_groups import DeviceRun

Document = dict[str, Any]


def run(
    options: Options, began: float, as_json: bool, work: Callable[["DeviceRun"], Document]
) -> list[Document] | None:
    """Return each kind's JSON, or None after Ctrl-C. Raise TuningError if a kind has failed."""
    from clgemm_tuner.tuning.device_groups import run_on_each_kind  # loads OpenCL

    def counted(device_run: "DeviceRun") -> Document:
        return work(device_run) | {"device_count": device_run.group.count}

    done = run_on_each_kind(options, began, counted, lambda document: document["interrupted"])
    # The best kind's keys are also at the top level, as they are with one device.
    whole = done.results[0] | {"interrupted": done.interrupted}
    if options.asks_for_many:
        failed = [{"device": x.attached.device.name, "reason": str(y)} for x, y in done.failures]
        whole |= {"searches": done.results, "failed_devices": failed}
    if as_json:
        output.print_json(whole)
    if done.interrupted:
        return None
    done.raise_failures()
    return done.results
