"""Converts the variants' costs and the devices' calibrations to tables."""

from collections.abc import Callable, Iterable

from clgemm_tuner.interop.c_header.plan_tables import PlanTables
from clgemm_tuner.interop.c_header.tables import RowTable
from clgemm_tuner.model.cost import Calibration, Cost, scopes_of
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import Routine
from clgemm_tuner.model.trial import Candidate


class CostTables:
    """A *scope* is what a calibration's row is for: one kernel, one variant, or as -1 all."""

    def __init__(self, plans: PlanTables, number_of: Callable[[Candidate], int]) -> None:
        self._plans, self._number_of = plans, number_of
        self.names, self.terms, self.scopes, self.factors = (RowTable() for _ in range(4))
        self.calibrations: list[tuple[int, ...]] = []
        self.timings = RowTable()
        self._kinds, self._used = RowTable(), {Candidate("", ()): -1}

    def kind(self, routine: Routine, problem: Problem) -> int:
        return self._kinds.add((routine.name, routine.cost_kind(problem)))

    def cost(self, cost: Cost | None) -> tuple[int, ...]:
        """Return the list of its terms, and the scopes of its variant and its kernel."""
        if cost is None:
            return -1, -1, -1
        amounts = self._plans.each_term([term.amount for term in cost.terms])
        terms = self._plans.lists.add(
            self.terms.add((self.names.add(term.name), term.resource, amount, float(term.ns)))
            for term, amount in zip(cost.terms, amounts, strict=True)
        )
        own = scopes_of(cost.kernel)[1:]
        return terms, *(self._used.setdefault(one, self._number_of(one)) for one in own)

    def add_calibrations(self, file: int, calibrations: Iterable[Calibration]) -> None:
        """Add what applies to the kinds and costs so far, with the general scopes first."""
        lists = self._plans.lists
        for one in calibrations:
            if (kind := self._kinds.rows.get((one.routine, one.kind))) is not None:
                used = sorted(
                    filter(self._used.__contains__, one.by_scope), key=lambda x: len(scopes_of(x))
                )
                scopes = [(self._used[x], self._factors(one.by_scope[x])) for x in used]
                listed = lists.add(map(self.scopes.add, scopes))
                self.calibrations.append((file, kind, self.timings.add(one.timing), listed))

    def _factors(self, factors: dict[str, float]) -> int:
        names = self.names.rows
        rows = ((names[name], float(x)) for name, x in factors.items() if name in names)
        return self._plans.lists.add(map(self.factors.add, rows))
