"""Builds the tables that the header's look-up reads: devices, entries and the usable kernels."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from clgemm_tuner import catalog
from clgemm_tuner.interop.c_header.call_forms import CallFields, CallForm, forms_for
from clgemm_tuner.interop.c_header.cost_tables import CostTables
from clgemm_tuner.interop.c_header.device_classes import DeviceClass, classes_for, group_shape
from clgemm_tuner.interop.c_header.plan_tables import PlanTables
from clgemm_tuner.interop.c_header.tables import RowTable
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.entry import Entry
from clgemm_tuner.model.naming import model_key, vendor_key
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import LibraryRoutine
from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.store.device_file import DeviceFile
from clgemm_tuner.store.nearest import options_factor, ratio_bound
from clgemm_tuner.store.selection import Selection
from clgemm_tuner.store.sources import architecture
from clgemm_tuner.store.validation import can_be_fallback

_Winners = dict[tuple[Device, int], Candidate]  # keyed by the device it won on, and its number


class ChoiceTables:
    """The rows of the look-up's tables, with the fields that `tables.h.mako` declares."""

    def __init__(
        self, files: Sequence[DeviceFile], selection: Selection, fields: CallFields
    ) -> None:
        self.plans, self._fields = PlanTables(), fields
        self.costs, self.max_defaults = CostTables(self.plans, self._candidate), 1
        self.candidates, self.choices, self.defaults = RowTable(), RowTable(), RowTable()
        self.related, self.assignments, self._kinds, self._planned = (
            RowTable(),
            RowTable(),
            RowTable(),
            RowTable(),
        )
        routines = list(catalog.routines().values())
        features = catalog.features().values()
        self._features = [one.name for one in features]
        self.probes = [(one.extension, self.plans.kernel(one.probe())) for one in features]

        entries = [[one for one in file.entries if can_be_fallback(one.problem)] for file in files]
        self.entries = [
            self._entry(at, one) for at, file_entries in enumerate(entries) for one in file_entries
        ]
        forms = forms_for(self._kinds.rows, selection)
        self._extensions = {form.routine.extension(form.problem) for form in forms}
        self._extensions |= {one.extension for one in features}
        self.files = [self._file(file) for file in files]
        self.routines = [self._routine(routine) for routine in routines]
        self._fallbacks: dict[Problem, _Winners] = defaultdict(dict)
        by_kind: dict[Problem, _Winners] = defaultdict(dict)
        for file, file_entries in zip(files, entries, strict=True):
            for entry in file_entries:
                number = self._candidate(entry.candidate)
                by_kind[entry.problem.sizeless][file.device, number] = entry.candidate
        self.forms = [self._form(form, routines.index(form.routine), by_kind) for form in forms]

        classes = classes_for([*(x.device for x in files), *selection.attached], self._features)
        self.classes = [self._class(one) for one in classes]
        self.kernel_sets = [self._kernel_set(one, x) for one in classes for x in self._planned.rows]
        self.kernel_sets_per_class = len(self._planned.rows)
        for number, file in enumerate(files):
            self.costs.add_calibrations(number, file.calibrations)

    def device(self, device: Device) -> tuple[Any, ...]:
        """Return the fields of a `clgt_device`."""
        extensions = " ".join(one for one in device.extensions if one in self._extensions)
        names = (device.name, device.vendor, device.platform, device.driver, device.version)
        group = (device.max_group_size, group_shape(device))
        memory = (device.local_bytes, device.global_bytes, device.max_buffer_bytes)
        limits = (device.compute_units, *group, *memory, device.vector_bytes)
        features = self._mask(device.features)
        return *names, device.kind, extensions, device.architecture, *limits, features, False

    def _file(self, file: DeviceFile) -> tuple[Any, ...]:
        device = file.device
        model, platform, _ = device.identity
        keys = (model, model_key(device.name), platform, vendor_key(device.vendor, device.name))
        target = "" if device.is_cpu else architecture(device)
        return self.device(device), file.shipped, *(key.encode("latin-1") for key in keys), target

    def _entry(self, file: int, entry: Entry) -> tuple[Any, ...]:
        sizes = tuple(entry.problem.sizes.get(name, 0) for name in self._fields.sizes)
        kind = self._kinds.add(entry.problem.sizeless)
        measured = entry.time_ms, entry.driver, self.costs.timings.add(entry.timing)
        return file, kind, self._candidate(entry.candidate), sizes, *measured

    def _candidate(self, candidate: Candidate) -> int:
        """Return the candidate's number.

        As in a search space, 8, 8.0 and "8" are different values.
        """
        texts = ((name, x if str(x).isidentifier() else repr(x)) for name, x in candidate.items)
        parameters = " ".join(f"{name}={value}" for name, value in texts)
        return self.candidates.add((candidate.variant, parameters))

    def _routine(self, routine: LibraryRoutine) -> tuple[Any, ...]:
        limits = {flag.name: flag.most for flag in routine.problem_flags}
        needs = self._mask(variant.needs for variant in routine.variants.values())
        sizes = tuple(limits.get(name, 0) for name in self._fields.sizes)
        interface = routine.interface({})
        size, is_skipped = interface.zeroed_without_alpha, interface.skipped_without_alpha
        without_alpha = self.plans.variables.add(size) if size else -1, is_skipped
        return routine.name, sizes, ratio_bound(routine), needs, *without_alpha

    def _form(
        self, form: CallForm, number: int, by_kind: dict[Problem, _Winners]
    ) -> tuple[Any, ...]:
        routine, problem, plans = form.routine, form.problem, self.plans
        planned, related = routine.planned_as(problem), []
        for other, kind in self._kinds.rows.items():
            if other.routine == routine.name and (x := options_factor(routine, problem, other)):
                related.append(self.related.add((kind, float(x))))
                self._fallbacks[planned] |= by_kind[other]
        terms = routine.call_terms(problem)
        assignments = [
            self.assignments.add((plans.variables.add(name), plans.term(term)))
            for name, term in terms.values.items()
        ]
        texts = (
            form.options_given.get(name, usual) for name, usual in self._fields.options.items()
        )
        lists = map(plans.lists.add, (related, map(plans.term, terms.requirements), assignments))
        kernel_set, cost_kind = self._planned.add(planned), self.costs.kind(routine, problem)
        return number, *texts, routine.extension(problem), *lists, kernel_set, cost_kind

    def _class(self, one: DeviceClass) -> tuple[Any, ...]:
        limits = (one.vector_bytes, one.local_bytes, one.max_group_size, one.max_group_shape)
        return one.vendor.encode("latin-1"), one.is_cpu, self._mask(one.features), *limits

    def _kernel_set(self, device_class: DeviceClass, problem: Problem) -> tuple[int, int]:
        """Return the lists of the kernels that fit the class, and of its defaults."""
        routine, device, plans = catalog.routine(problem.routine), device_class.device, self.plans
        choices: dict[int, int | None] = {}

        def choice(candidate: Candidate) -> int | None:
            if (number := self._candidate(candidate)) not in choices:
                choices[number] = None
                if (fit := routine.usable_when(device, problem, candidate)) is not False:
                    plan = plans.plan(routine.plan(device, problem, candidate))
                    cost = self.costs.cost(routine.cost(device, problem, candidate))
                    choices[number] = self.choices.add((number, plans.term(fit), plan, *cost))
            return choices[number]

        defaults = []
        for condition, candidate in routine.defaults(device, problem):
            if (chosen := choice(candidate)) is not None:
                defaults.append(self.defaults.add((plans.term(condition), chosen)))
                is_first_enough = condition is True and not routine.cost_kind(problem)
                if is_first_enough and routine.usable_when(device, problem, candidate) is True:
                    break  # it suits every call, so no later default is used
        for (source, _), candidate in self._fallbacks[problem].items():
            if device_class.may_use(source):
                choice(candidate)
        self.max_defaults = max(self.max_defaults, len(defaults))
        fitting = (one for one in choices.values() if one is not None)
        return plans.lists.add(fitting), plans.lists.add(defaults)

    def _mask(self, features: Iterable[str | None]) -> int:
        """Return the features as bits, in the order of the probes."""
        wanted = set(features)
        return sum(1 << bit for bit, name in enumerate(self._features) if name in wanted)
