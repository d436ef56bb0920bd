"""Does a command's work on one device, or once for each kind of device that its flags name."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Generic, TypeVar

from clgemm_tuner.model.digest import digest
from clgemm_tuner.model.errors import TunerError, TuningError
from clgemm_tuner.store.file_names import readable_name
from clgemm_tuner.tuning.device_choice import on_a_working_device
from clgemm_tuner.tuning.fleet import Fleet
from clgemm_tuner.tuning.muster import muster
from clgemm_tuner.tuning.options import Options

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
    interrupted: bool = False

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
    done = Tour[Result]()

    def visited(visit: Visit) -> None:
        done.results.append(result := work(visit))
        done.interrupted = was_interrupted(result)

    if not options.asks_for_many:
        on_a_working_device(options, lambda x: visited(Visit(Fleet.of_one(x), options, began)))
        return done
    with muster(options) as fleets:
        if len(fleets) == 1:
            visited(Visit(fleets[0], options, began))
            return done
        for index, fleet in enumerate(fleets):
            try:
                visited(_visit(fleet, options, began, len(fleets) - index))
            except TunerError as error:
                _LOG.warning("%s: %s", fleet, error)
                done.failures.append((fleet, error))
            except KeyboardInterrupt:
                if not done.results:
                    raise
                done.interrupted = True
            if done.interrupted:
                break
    if not done.results:
        raise done.failures[0][1]
    return done


def _visit(fleet: Fleet, options: Options, began: float, fleets_left: int) -> Visit:
    now, budget = time.monotonic(), options.budget
    label = f"{readable_name(fleet.attached.device)}-{digest(fleet.attached.likeness)[:8]}"
    share = budget and max((began + budget - now) / fleets_left, _LEAST_BUDGET_S)
    csv, t4 = (x and x.with_stem(f"{x.stem}-{label}") for x in (options.csv, options.t4))
    return Visit(fleet, replace(options, budget=share, csv=csv, t4=t4), now, label)
