"""Two dossiers' problems and faults, side by side."""

import statistics
from dataclasses import dataclass

from clgemm_tuner.model.fault import Fault
from clgemm_tuner.report.dossier import Dossier, Standing


@dataclass(frozen=True)
class Pair:
    a: Standing
    b: Standing

    @property
    def speed_up(self) -> float:
        """Of B over A."""
        return self.a.time_ms / self.b.time_ms


class Comparison:
    def __init__(self, a: Dossier, b: Dossier) -> None:
        theirs = {one.problem: one for one in b.standings}
        self.pairs = [
            Pair(one, theirs[one.problem]) for one in a.standings if one.problem in theirs
        ]
        self.speed_up = statistics.geometric_mean([one.speed_up for one in self.pairs] or [1])
        counts = [{one.name: len(one.failures) for one in side.faults} for side in (a, b)]
        kinds = {one.name: one for one in (*a.faults, *b.faults)}
        self.faults: list[tuple[Fault, list[int]]] = [
            (fault, [side.get(name, 0) for side in counts]) for name, fault in kinds.items()
        ]
        # Devices of different sizes are tuned at different sizes, and still have these in common.
        shares = [_shares(side) for side in (a, b)]
        self.shares = {x: [side.get(x) for side in shares] for x in shares[0] | shares[1]}


def _shares(dossier: Dossier) -> dict[str, float]:
    """Each routine's best share of the roofline, in the first type that it has."""
    bests: dict[str, Standing] = {}
    for one in dossier.standings:
        best = bests.setdefault(one.problem.routine, one)
        if one.demand.element == best.demand.element and one.share > best.share:
            bests[one.problem.routine] = one
    return {routine: one.share for routine, one in bests.items()}
