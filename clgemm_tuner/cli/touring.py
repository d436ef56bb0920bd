"""What the commands share that may tune several kinds of device."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from clgemm_tuner.cli import output
from clgemm_tuner.tuning.options import Options

if TYPE_CHECKING:
    from clgemm_tuner.tuning.tour import Visit

Document = dict[str, Any]


def run(
    options: Options, began: float, as_json: bool, work: Callable[["Visit"], Document]
) -> list[Document] | None:
    """The JSON of each kind, or None if it was interrupted. Raises TuningError if one failed."""
    from clgemm_tuner.tuning.tour import tour  # loads OpenCL

    def counted(visit: "Visit") -> Document:
        return work(visit) | {"device_count": visit.fleet.count}

    done = tour(options, began, counted, lambda document: document["interrupted"])
    # The best kind's stands at the top too, so that a reader for one device goes on working.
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
