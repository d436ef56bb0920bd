"""Makes the search that the options ask for."""

from collections.abc import Sequence

from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.tuning.options import Options
from clgemm_tuner.tuning.searches.exhaustive import Exhaustive
from clgemm_tuner.tuning.searches.sampled import Sampled
from clgemm_tuner.tuning.searches.search import Listings, Search

_UNLIMITED_GUIDED_TRIALS = 100


def make_search(options: Options, listings: Listings, opening: Sequence[Candidate]) -> Search:
    if options.strategy == "full":
        return Exhaustive(listings, opening, options.trials)
    sampled = Sampled(listings, opening, options.trials, options.fraction or 1, options.seed)
    if options.strategy == "random":
        return sampled

    from clgemm_tuner.tuning.searches.guided import Guided  # SciPy is slow to import

    limit = sampled.length if options.fraction else options.trials
    if limit is None and options.budget is None:
        limit = _UNLIMITED_GUIDED_TRIALS
    return Guided(listings, opening, limit, options.seed)
