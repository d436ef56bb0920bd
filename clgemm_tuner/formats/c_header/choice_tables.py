"""What the fallback reads, as tables: devices, entries, and the kernels of each class and form."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from clgemm_tuner import catalog
from clgemm_tuner.formats.c_header.call_forms import CallFields, Form, forms_for
from clgemm_tuner.formats.c_header.device_classes import DeviceClass, classes_for, group_shape
from clgemm_tuner.formats.c_header.plan_tables import PlanTables
from clgemm_tuner.formats.c_header.tables import Table
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.entry import Entry
from clgemm_tuner.model.naming import model_key, vendor_key
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import LibraryRoutine
from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.store.device_file import DeviceFile
from clgemm_tuner.store.kinship import architecture
from clgemm_tuner.store.neighbours import options_factor, ratio_bound
from clgemm_tuner.store.selection import Selection
from clgemm_tuner.store.vetting import can_serve

_Offers = dict[tuple[Device, int], Candidate]  # by where each won, and its number


class ChoiceTables:
    """The rows are as `tables.h.mako` declares them."""

    def __init__(
        self, files: Sequence[DeviceFile], selection: Selection, fields: CallFields
    ) -> None:
        self.plans, self._fields = PlanTables(), fields
        self.candidates, self.choices, self.defaults = Table(), Table(), Table()
        self.kin, self.assignments, self._kinds, self._planned = Table(), Table(), Table(), Table()
        routines = list(catalog.routines().values())
        probes = {x: (one, probe) for one in routines for x, probe in one.probes().items()}
        self._features = list(probes)
        self.probes = [(one.probed_with, self.plans.kernel(x)) for one, x in probes.values()]

        entries = [[one for one in file.entries if can_serve(one.problem)] for file in files]
        self.entries = [self._entry(at, one) for at, some in enumerate(entries) for one in some]
        forms = forms_for(self._kinds.rows, selection)
        self._extensions = {form.routine.extension(form.problem) for form in forms}
        self._extensions |= {routine.probed_with for routine in routines}
        self.files = [self._file(file) for file in files]
        self.routines = [self._routine(routine) for routine in routines]
        self._offers: dict[Problem, _Offers] = defaultdict(dict)
        by_kind: dict[Problem, _Offers] = defaultdict(dict)
        for file, some in zip(files, entries, strict=True):
            for entry in some:
                number = self._candidate(entry.candidate)
                by_kind[entry.problem.sizeless][file.device, number] = entry.candidate
        self.forms = [self._form(form, routines.index(form.routine), by_kind) for form in forms]

        classes = classes_for([*(x.device for x in files), *selection.attached], self._features)
        self.classes = [self._class(one) for one in classes]
        self.menus = [self._menu(one, x) for one in classes for x in self._planned.rows]
        self.menus_of_a_class = len(self._planned.rows)

    def device(self, device: Device) -> tuple[Any, ...]:
        """As a `clgt_device`."""
        extensions = " ".join(one for one in device.extensions if one in self._extensions)
        said = (device.name, device.vendor, device.platform, device.driver, device.version)
        group = (device.max_group_size, group_shape(device))
        memory = (device.local_bytes, device.global_bytes, device.max_buffer_bytes)
        limits = (device.compute_units, *group, *memory, device.vector_bytes)
        features = self._mask(device.features)
        return *said, device.kind, extensions, device.architecture, *limits, features, False

    def _file(self, file: DeviceFile) -> tuple[Any, ...]:
        device = file.device
        model, platform, _ = device.identity
        keys = (model, model_key(device.name), platform, vendor_key(device.vendor, device.name))
        design = "" if device.is_cpu else architecture(device)
        return self.device(device), file.shipped, *(key.encode("latin-1") for key in keys), design

    def _entry(self, file: int, entry: Entry) -> tuple[Any, ...]:
        sizes = tuple(entry.problem.sizes.get(name, 0) for name in self._fields.sizes)
        kind = self._kinds.add(entry.problem.sizeless)
        return file, kind, self._candidate(entry.candidate), sizes, entry.time_ms, entry.driver

    def _candidate(self, candidate: Candidate) -> int:
        """Tells 8 from 8.0 and from "8", as a space does."""
        spelt = ((name, x if str(x).isidentifier() else repr(x)) for name, x in candidate.items)
        parameters = " ".join(f"{name}={value}" for name, value in spelt)
        return self.candidates.add((candidate.variant, parameters))

    def _routine(self, routine: LibraryRoutine) -> tuple[Any, ...]:
        most = {flag.name: flag.most for flag in routine.problem_flags}
        needs = self._mask(variant.needs for variant in routine.variants.values())
        sizes = tuple(most.get(name, 0) for name in self._fields.sizes)
        return routine.name, sizes, ratio_bound(routine), needs

    def _form(self, form: Form, number: int, by_kind: dict[Problem, _Offers]) -> tuple[Any, ...]:
        routine, problem, plans = form.routine, form.problem, self.plans
        planned, kin = routine.planned_as(problem), []
        for other, kind in self._kinds.rows.items():
            if other.routine == routine.name and (x := options_factor(routine, problem, other)):
                kin.append(self.kin.add((kind, float(x))))
                self._offers[planned] |= by_kind[other]
        terms = routine.call_terms(problem)
        assignments = [
            self.assignments.add((plans.variables.add(name), plans.term(term)))
            for name, term in terms.values.items()
        ]
        spelt = (form.spelt.get(name, usual) for name, usual in self._fields.options.items())
        lists = map(plans.lists.add, (kin, map(plans.term, terms.demands), assignments))
        return number, *spelt, routine.extension(problem), *lists, self._planned.add(planned)

    def _class(self, one: DeviceClass) -> tuple[Any, ...]:
        limits = (one.vector_bytes, one.local_bytes, one.max_group_size, one.max_group_shape)
        return one.vendor.encode("latin-1"), one.is_cpu, self._mask(one.features), *limits

    def _menu(self, of: DeviceClass, problem: Problem) -> tuple[int, int]:
        """The kernels that fit, and which of them are defaults."""
        routine, device, plans = catalog.routine(problem.routine), of.device, self.plans
        choices: dict[int, int | None] = {}

        def choice(candidate: Candidate) -> int | None:
            if (number := self._candidate(candidate)) not in choices:
                choices[number] = None
                if (fit := routine.fit(device, problem, candidate)) is not False:
                    plan = plans.plan(routine.plan(device, problem, candidate))
                    choices[number] = self.choices.add((number, plans.term(fit), plan))
            return choices[number]

        defaults = []
        for condition, candidate in routine.defaults(device, problem):
            if (chosen := choice(candidate)) is not None:
                defaults.append(self.defaults.add((plans.term(condition), chosen)))
                if condition is True and routine.fit(device, problem, candidate) is True:
                    break  # no call gets past this one
        for (lender, _), candidate in self._offers[problem].items():
            if of.may_use(lender):
                choice(candidate)
        fitting = (one for one in choices.values() if one is not None)
        return plans.lists.add(fitting), plans.lists.add(defaults)

    def _mask(self, features: Iterable[str | None]) -> int:
        wanted = set(features)
        return sum(1 << bit for bit, name in enumerate(self._features) if name in wanted)
