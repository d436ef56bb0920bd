"""Does a command's work on one device, or once for each kind of device that its flags name."""

import contextlib
import importlib.util
import logging
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Generic, TypeVar

from clgemm_tuner.model.digest import digest
from clgemm_tuner.model.errors import TunerError, TuningError
from clgemm_tuner.runtime.devices import Attached, cannot_build, devices_at
from clgemm_tuner.store.file_names import readable_name
from clgemm_tuner.tuning.device_choice import on_a_working_device, with_features
from clgemm_tuner.tuning.fleet import Fleet, by_likeness
from clgemm_tuner.tuning.options import Options
from clgemm_tuner.tuning.runners.worker import fault_in_worker

Result = TypeVar("Result")
_LEAST_BUDGET_S = 1.0
_LOG = logging.getLogger("clgemm_tuner")


@dataclass(frozen=True)
class Visit:
    """One fleet's part of a command."""

    fleet: Fleet
    options: Options  # with its share of the budget, and files of its own
    began: float  # when that share did, on the monotonic clock
    label: str = ""  # tells its files from those of other fleets, if there are any

    def own_folder(self, folder: Path) -> Path:
        return folder / self.label


@dataclass
class Tour(Generic[Result]):
    """It has at least one result."""

    results: list[Result] = field(default_factory=list)
    failures: list[tuple[Fleet, TunerError]] = field(default_factory=list)

    def raise_failures(self) -> None:
        if self.failures:
            names = ", ".join(str(fleet) for fleet, _ in self.failures)
            error = self.failures[0][1]
            raise TuningError(f"nothing was tuned on {names}: {error}", error.log)


def tour(
    options: Options,
    began: float,
    work: Callable[[Visit], Result],
    was_interrupted: Callable[[Result], bool],
) -> Tour[Result]:
    """Fleets take turns, and share the budget evenly. One that fails does not stop the others."""
    if not options.asks_for_many:
        one = on_a_working_device(options, lambda x: work(Visit(Fleet.of_one(x), options, began)))
        return Tour([one])
    done = Tour[Result]()
    with _fleets(options) as fleets:
        if len(fleets) == 1:
            return Tour([work(Visit(fleets[0], options, began))])
        for index, fleet in enumerate(fleets):
            try:
                done.results.append(work(_visit(fleet, options, began, len(fleets) - index)))
            except TunerError as error:
                _LOG.warning("%s: %s", fleet, error)
                done.failures.append((fleet, error))
            if done.results and was_interrupted(done.results[-1]):
                break
    if not done.results:
        raise done.failures[0][1]
    return done


def distinct_devices(platform: int | None) -> list[Attached]:
    """Those of this machine that work, each once. Raises DeviceError if there is none."""
    found: dict[object, Attached] = {}
    errors = {}
    for one in devices_at(platform, None):
        if (key := (one.hardware, one.device.identity)) not in found:
            if log := fault_in_worker(one):
                errors[key] = cannot_build(one, log)
            else:
                found[key] = one
    if not found:
        raise next(iter(errors.values()))
    for key in errors.keys() - found.keys():
        _LOG.warning("going on without a device: %s", errors[key])
    return list(found.values())


@contextlib.contextmanager
def _fleets(options: Options) -> Iterator[list[Fleet]]:
    kinds = [] if options.scheduler else by_likeness(distinct_devices(options.platform))
    if kinds and all(len(alike) == 1 for alike in kinds):
        yield [Fleet.of_one(one) for (one,) in kinds]
        return
    if not importlib.util.find_spec("distributed"):
        raise TunerError("tuning on many devices needs Dask; pip install 'clgemm_tuner[cluster]'")
    from clgemm_tuner.tuning.cluster import fleets

    with contextlib.ExitStack() as stack:
        found = stack.enter_context(fleets.at(options.scheduler)) if options.scheduler else []
        for first, *others in kinds:
            alike = fleets.of_this_machine([with_features(first), *others]) if others else None
            found.append(stack.enter_context(alike) if alike else Fleet.of_one(first))
        yield found


def _visit(fleet: Fleet, options: Options, began: float, fleets_left: int) -> Visit:
    now, budget = time.monotonic(), options.budget
    label = f"{readable_name(fleet.attached.device)}-{digest(fleet.attached.likeness)[:8]}"
    share = budget and max((began + budget - now) / fleets_left, _LEAST_BUDGET_S)
    csv, t4 = (x and x.with_stem(f"{x.stem}-{label}") for x in (options.csv, options.t4))
    return Visit(fleet, replace(options, budget=share, csv=csv, t4=t4), now, label)
