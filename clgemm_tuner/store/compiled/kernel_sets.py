"""Converts the candidates that a class of device may run to rows, with their plans and costs."""

from collections.abc import Iterable

from clgemm_tuner import catalog
from clgemm_tuner.model.cost import Cost
from clgemm_tuner.model.plan import Plan
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.store.compiled.device_classes import DeviceClass
from clgemm_tuner.store.compiled.plans import PlanRows
from clgemm_tuner.store.compiled.tables import Section, id_of, name_of


def parameters_text(candidate: Candidate) -> str:
    """Return the parameters as words. As in a search space, 8, 8.0 and "8" differ."""
    texts = ((name, x if str(x).isidentifier() else repr(x)) for name, x in candidate.items)
    return " ".join(f"{name}={value}" for name, value in texts)


def candidate_id(candidate: Candidate) -> int:
    return id_of(candidate.variant, parameters_text(candidate))


class KernelSetRows:
    """Adds kernel sets to a section. Those of one form must come in the order of their classes."""

    def __init__(self, section: Section) -> None:
        self._section, self.plans = section, PlanRows(section)
        self.most_defaults = 1

    def add(
        self,
        device_class: DeviceClass,
        planned: Problem,
        winners: Iterable[Candidate],
        with_defaults: bool,
    ) -> None:
        """Add those of the winners that fit the class, for the forms that `planned` stands for."""
        section, routine = self._section, catalog.routine(planned.routine)
        device, stored = device_class.device, routine.stored_and_implied(planned)[0]
        choices: dict[int, int | None] = {}

        def choice(candidate: Candidate) -> int | None:
            if (key := candidate_id(candidate)) not in choices:
                choices[key] = self._choice(device_class, planned, candidate)
            return choices[key]

        defaults = []
        for condition, candidate in routine.defaults(device, stored) if with_defaults else ():
            if (chosen := choice(candidate)) is not None:
                defaults.append(section.defaults.add((self.plans.term(condition), chosen)))
                is_first_enough = condition is True and not routine.cost_kind(planned)
                if is_first_enough and routine.usable_when(device, planned, candidate) is True:
                    break  # it suits every call, so no later default is used
        self.most_defaults = max(self.most_defaults, len(defaults))
        fitting = (one for one in map(choice, winners) if one is not None)
        lists = map(section.lists.add, (dict.fromkeys(fitting), defaults))
        section.kernel_sets.add((id_of(planned), self._class(device_class), *lists))

    def _choice(self, device_class: DeviceClass, form: Problem, candidate: Candidate) -> int | None:
        routine, device = catalog.routine(form.routine), device_class.device
        if (fits := routine.usable_when(device, form, candidate)) is False:
            return None
        plan, cost = routine.plan(device, form, candidate), routine.cost(device, form, candidate)
        is_plain = isinstance(plan, Plan) and not routine.variants[candidate.variant].is_plugin
        scopes = (Candidate(cost.kernel.variant, ()), cost.kernel) if cost else ()
        return self._section.choices.add(
            (
                candidate_id(candidate),
                *(tuple(map(candidate_id, scopes)) or (0, 0)),
                *map(self._section.text.add, (candidate.variant, parameters_text(candidate))),
                self.plans.term(fits),
                self.plans.plan(form, plan, writes_output_last=is_plain),
                self._cost_terms(cost),
            )
        )

    def _cost_terms(self, cost: Cost | None) -> int:
        terms = cost.terms if cost else ()
        amounts = self.plans.each_term([term.amount for term in terms])
        return self._section.lists.add(
            self._section.cost_terms.add((id_of(term.name), float(term.ns), term.resource, amount))
            for term, amount in zip(terms, amounts, strict=True)
        )

    def _class(self, one: DeviceClass) -> int:
        section = self._section
        if one.is_met_by_all:
            return section.classes.add((0, 0, 0, (0, 0, 0), 0, -1, section.lists.add(())))
        limits = (one.vector_bytes, one.local_bytes, one.max_group_size, one.max_group_shape)
        vendor = section.text.add(one.vendor.encode("latin-1"))
        features = section.lists.add(map(name_of, one.features))
        return section.classes.add((*limits, vendor, one.is_cpu, features))
