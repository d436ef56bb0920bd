"""Sets a bring-up going on one kind of device, and has its results written."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from clgemm_tuner import catalog
from clgemm_tuner.bringup.bring_up import BringUp
from clgemm_tuner.bringup.deliverables import Delivered, deliver
from clgemm_tuner.bringup.display import Display
from clgemm_tuner.bringup.orders import Orders, Outcome
from clgemm_tuner.checking.reproducer_files import ReproducerFiles
from clgemm_tuner.checking.reproducers import Reproducers
from clgemm_tuner.formats.files import require_writable
from clgemm_tuner.model.element import ELEMENTS
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.printable import printable
from clgemm_tuner.model.workload import Shape
from clgemm_tuner.store.database import DatabaseFolder
from clgemm_tuner.store.selection import Selection
from clgemm_tuner.tuning.budget import likely_trials
from clgemm_tuner.tuning.device_choice import with_features
from clgemm_tuner.tuning.options import USUAL_TIMEOUT_S
from clgemm_tuner.tuning.progress import Progress, clock_text
from clgemm_tuner.tuning.runners.site import Needs
from clgemm_tuner.tuning.tour import Visit

_SHORTEST_TIMEOUT_S, _TIMEOUTS_IN_A_BUDGET = 10, 20
_FOR_THE_FILES_S, _MOST_FOR_THE_FILES = 2, 0.15  # and a hundredth of the budget


@dataclass(frozen=True)
class Commission:
    selection: Selection
    workload: Sequence[Shape]
    timeout_s: float | None  # none: by the budget
    output: Path

    def carry_out(self, visit: Visit) -> tuple[Outcome, Delivered]:
        fleet, options, orders = visit.fleet, visit.options, self._orders(visit)
        attached, database = with_features(fleet.attached), DatabaseFolder(options.database)
        device, budget_s, folder = attached.device, orders.budget_s, visit.own_folder(self.output)
        require_writable(folder)
        usual_s = min(max(budget_s / _TIMEOUTS_IN_A_BUDGET, _SHORTEST_TIMEOUT_S), USUAL_TIMEOUT_S)
        trials = likely_trials(budget_s, fleet.count)
        site = fleet.open(Needs(trials, self.timeout_s or usual_s, options.jobs, budget_s))
        with contextlib.closing(site), Progress(shown=True) as progress:
            driver = printable(device.driver)
            progress.say(f"Bringing up {fleet}, driver {driver}, in {clock_text(budget_s)}")
            display = Display(progress, visit.began, budget_s)
            outcome = BringUp(attached, database, site, orders, display).run()
            progress.stage("writing the results")
            files = ReproducerFiles(device, site.timeout_s, attached.build_options)
            reproducers = Reproducers(attached, site, files)
            return outcome, deliver(database, device, folder, reproducers, outcome)

    def _orders(self, visit: Visit) -> Orders:
        options, device = visit.options, visit.fleet.attached.device
        names = dict.fromkeys(self.selection.routines or catalog.routines())
        precisions = list(dict.fromkeys(self.selection.precisions))
        for element in (ELEMENTS[one] for one in precisions):
            if element.extension not in (None, *device.extensions):
                raise UsageError(f"{device.name} lacks {element.extension}; leave out {element}")
        budget_s, routines = options.budget, list(map(catalog.routine, names))
        assert budget_s
        for_the_files = min(_FOR_THE_FILES_S + budget_s / 100, budget_s * _MOST_FOR_THE_FILES)
        ends_at = visit.began + budget_s - for_the_files
        return Orders(
            routines, precisions, self.workload, budget_s, ends_at, options.fresh, options.seed
        )
