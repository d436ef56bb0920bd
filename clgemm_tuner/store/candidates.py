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
_CLOSE_DEFAULT = 1.25  # times the best prediction, for a default that is on no other list


def known_entries(lookup: EntryLookup, sources: Sources) -> list[Entry]:
    """Return the device's own entries, and the nearest ones, which may be another device's."""
    return sources.entries + lookup.winners(sources, _NEIGHBOURS)


def likely_candidates(
    lookup: EntryLookup, sources: Sources, cost_ratio: float = math.inf, all_variants: bool = False
) -> list[Candidate]:
    """Return candidates that can run the call, the likeliest winner first.

    The order is: what the runtime launches now, the default, the winners of nearby problems, and
    then the starting configurations and the device's other winners by their predicted time. Those
    last are left out if it is over `cost_ratio` times the shortest, or, without `all_variants`, if
    their variant does not suit the device.
    """
    routine, device, problem = lookup.routine, lookup.device, lookup.problem
    first = []
    with contextlib.suppress(NoEntryError):
        first.append(lookup.answer(sources).candidate)
        first.append(lookup.default(sources))
    first += [entry.candidate for entry in lookup.winners(sources, _NEIGHBOURS)]
    defaults = lookup.predictions(sources)
    ranks = {x: (ms, 0) for x, ms in defaults if ms <= defaults[0].time_ms * _CLOSE_DEFAULT}
    seen = Counter[str]()
    for one in candidate_list(routine, device, problem, sources.entries):
        suits = all_variants or routine.variants[one.variant].suits(device, problem)
        if suits and not lookup.why_unusable(device, one):
            # Those with no prediction come first, and their variants alternate.
            ranks[one] = lookup.predicted_ms(one, sources) or 0, seen[one.variant]
            seen[one.variant] += 1
    limit = cost_ratio * min((cost for cost, _ in ranks.values() if cost), default=math.inf)
    rest = sorted((one for one in ranks if ranks[one][0] < limit), key=ranks.__getitem__)
    return list(dict.fromkeys(first + rest))
