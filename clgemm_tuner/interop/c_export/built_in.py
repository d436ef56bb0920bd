"""Builds the section that is compiled into a header or the library, and the rows of its routines.

`native/lookup/catalog.h` declares those rows.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from clgemm_tuner import catalog
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.element import element_from
from clgemm_tuner.model.feature import Feature
from clgemm_tuner.model.interface import Intent, OperandSpec
from clgemm_tuner.model.plan import SCALARS
from clgemm_tuner.model.problem import Options, Problem
from clgemm_tuner.model.routine import LibraryRoutine
from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.store.compiled.device_classes import classes_for
from clgemm_tuner.store.compiled.entries import EntryRows, file_row
from clgemm_tuner.store.compiled.forms import call_fields, forms_for
from clgemm_tuner.store.compiled.kernel_sets import KernelSetRows, candidate_id
from clgemm_tuner.store.compiled.tables import Row, RowTable, Section, id_of, name_of
from clgemm_tuner.store.device_file import DeviceFile
from clgemm_tuner.store.nearest import ratio_bound
from clgemm_tuner.store.selection import Selection
from clgemm_tuner.store.sources import GENERIC_CPU, GENERIC_GPU

_Winners = dict[tuple[Device, int], Candidate]  # by the device that it won on, and its id
_NUMBERS, _VECTOR, _MATRIX, _PACKED = range(4)  # the kinds of operand, as C numbers them


class BuiltIn:
    def __init__(self, files: Sequence[DeviceFile], selection: Selection) -> None:
        self.section, self.fields = Section(), call_fields()
        self.kernel_sets = KernelSetRows(self.section)
        self.plans, self.entries = self.kernel_sets.plans, EntryRows(self.section, files)
        self.generic_files = [file_row(self.section, one) for one in (GENERIC_GPU, GENERIC_CPU)]
        self.probes = [self._probe(one) for one in catalog.features().values()]
        self.routines = [self._routine(one) for one in catalog.routines().values()]
        self.forms, self.operands = RowTable(), RowTable()
        self.form_ids: dict[int, int] = {}
        # The planned forms whose kernels are still to be added, each with its winners.
        self._pending: dict[Problem, _Winners] = {}

        numbers = defaultdict[str, list[int]](list)  # of each operation's forms
        for form in forms_for(self.entries.by_kind, selection):
            numbers[form.operation].append(self._form(form.problem, form.options_given))
        self.operations = [
            (name, self.section.lists.add(numbers[full]))
            for name, full in catalog.spellings().items()
        ]
        self._add_kernel_sets([*(file.device for file in files), *selection.attached])

    def _add_kernel_sets(self, devices: Sequence[Device]) -> None:
        """Add the kernels of the forms so far, and then the forms that their plans call."""
        done = set[Problem]()
        while self._pending:
            pending, self._pending = self._pending, {}
            for planned in (one for one in pending if one not in done):
                # The classes share many sources, which are still in the templates' cache here.
                routine = catalog.routine(planned.routine)
                for one in classes_for([*devices, *routine.family_devices], routine.feature_names):
                    winners = (x for (at, _), x in pending[planned].items() if one.may_use(at))
                    self.kernel_sets.add(one, planned, winners, with_defaults=True)
            done.update(pending)
            for called in list(self.plans.called):
                if id_of(called) not in self.form_ids:
                    self._form(called, {})

    def _form(self, problem: Problem, given: Options) -> int:
        section, plans, routine = self.section, self.plans, catalog.routine(problem.routine)
        stored, planned = routine.stored_and_implied(problem)[0], routine.planned_as(problem)
        winners = self._pending.setdefault(planned, {})
        for entry in self.entries.relate(stored):
            assert entry.device
            winners[entry.device, candidate_id(entry.candidate)] = entry.candidate
        options = ((given.get(x, usual), usual) for x, usual in self.fields.options.items())
        values = (
            int(x or 0) if isinstance(y, int) else section.text.add(str(x or ""))
            for x, y in options
        )
        terms, interface = routine.call_terms(problem), routine.interface(problem.options)
        operands = [self._operand(problem, one) for one in interface.operands.values()]
        input_size = interface.zeroed_without_alpha
        number = self.forms.add(
            (
                list(catalog.routines()).index(routine.name),
                section.lists.add(values),
                *(id_of(stored), id_of(planned), id_of(routine.name, routine.cost_kind(stored))),
                " ".join(f"{name}={value}" for name, value in stored.option_items),
                routine.extension(problem),
                *map(section.lists.add, (operands, plans.each_term(terms.requirements))),
                plans.assigned(terms.values.items()),
                input_size and name_of(input_size),
                interface.skipped_without_alpha,
                "beta" in interface.scalars,
                tuple(name in interface.real_scalars for name in SCALARS),
            )
        )
        self.form_ids.setdefault(id_of(problem), number)
        return number

    def _operand(self, problem: Problem, spec: OperandSpec) -> int:
        shape, layout = spec.array_shape[-spec.rank :] if spec.rank else (), self.fields.layout
        kind = _PACKED if spec.storage.form == "packed" else len(shape)
        if spec.contiguous or spec.broadcast:
            kind, shape = _NUMBERS, ()
        names = ("offset", {_VECTOR: "inc", _MATRIX: "ld"}.get(kind), "stride", "conjugate")
        fields = (f"{spec.name}_{name}" for name in names)
        return self.operands.add(
            (
                spec.name,
                kind,
                *self.plans.each_term((*shape, 1, 1)[:2]),
                spec.dtype(element_from(problem.options)).itemsize,
                *(spec.intent is not Intent.OUT, spec.is_output),
                ord(spec.storage.uplo) if spec.storage.uplo and spec.storage.form == "dense" else 0,
                *(layout.index(one) if one in layout else -1 for one in fields),
            )
        )

    def _routine(self, routine: LibraryRoutine) -> Row:
        ranges = {size.name: (size.minimum, size.maximum) for size in routine.sizes}
        limits = zip(*(ranges.get(name, (0, 0)) for name in self.fields.sizes), strict=True)
        needs = _feature_bits(variant.needs for variant in routine.variants.values())
        return routine.name, *limits, ratio_bound(routine), needs

    def _probe(self, feature: Feature) -> Row:
        numbers = feature.initial, feature.expected
        before, after = (np.array(one, feature.dtype).tobytes() for one in numbers)
        sizes = feature.work_items * feature.work_groups, feature.work_items, len(before)
        kernel = self.plans.kernel(feature.probe())
        return name_of(feature.name), feature.extension, kernel, (*sizes, before, after)


def _feature_bits(features: Iterable[str | None]) -> int:
    wanted = set(features)
    return sum(1 << bit for bit, name in enumerate(catalog.features()) if name in wanted)
