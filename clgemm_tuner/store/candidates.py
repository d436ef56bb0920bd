"""Lists the candidates that are worth trying on a call, without searching for any."""

import contextlib
import math
from collections import Counter

from clgemm_tuner.model.candidates import candidate_list
from clgemm_tuner.model.entry import Entry
from clgemm_tuner.model.errors import NoEntryError
from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.store.fallback import EntryLookup
from clgemm_tuner.store.sources import Sources

_NEIGHBOURS = 3  # nearby problems whose winners come first


def known_entries(lookup: EntryLookup, sources: Sources) -> list[Entry]:
    """Return the device's own entries, and the nearest ones, which may be another device's."""
    return sources.entries + lookup.winners(sources, _NEIGHBOURS)


def likely_candidates(
    lookup: EntryLookup, sources: Sources, cost_ratio: float = math.inf, all_variants: bool = False
) -> list[Candidate]:
    """Return candidates that can run the call, the likeliest winner first.

    The order is: what the runtime launches now, the default, the winners of nearby problems, and
    then the starting configurations and the device's other winners by their estimated cost. Those
    last are left out if they cost over `cost_ratio` times the cheapest, or, without
    `all_variants`, if their variant does not suit the device.
    """
    routine, device, problem = lookup.routine, lookup.device, lookup.problem
    near = lookup.winners(sources, _NEIGHBOURS)
    first = [entry.candidate for entry in near]
    with contextlib.suppress(NoEntryError):
        first.insert(1, lookup.default())
    seen, ranks = Counter[str](), dict[Candidate, tuple[float, int]]()
    for one in candidate_list(routine, device, problem, sources.entries):
        variant = routine.variants[one.variant]
        if (all_variants or variant.suits(device, problem)) and not lookup.why_unusable(
            device, one
        ):
            # Where the costs are equal, the variants alternate.
            ranks[one] = variant.rough_cost(device, problem, one.parameters), seen[one.variant]
            seen[one.variant] += 1
    limit = cost_ratio * min((cost for cost, _ in ranks.values() if cost), default=math.inf)
    rest = sorted((one for one in ranks if ranks[one][0] < limit), key=ranks.__getitem__)
    return list(dict.fromkeys(first + rest))
