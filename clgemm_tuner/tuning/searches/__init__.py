"""Searches, which choose the candidates to try.

The caller asks a search for candidates and tells it the results. A search never runs anything.
"""

from collections.abc import Sequence

from clgemm_tuner.interop.trials.recording import Recording
from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.tuning.options import Options
from clgemm_tuner.tuning.searches.search import ExhaustiveSearch, Listings, RandomSearch, Search

_DEFAULT_GUIDED_TRIALS = 100  # if there is no other limit


def make_search(
    options: Options,
    listings: Listings,
    initial: Sequence[Candidate],
    priors: Sequence[Recording] = (),
) -> Search:
    """Return the search that the options ask for. It tries the `initial` candidates first.

    Only a guided search uses the `priors`, which are measurements from elsewhere.
    """
    if options.strategy == "full":
        return ExhaustiveSearch(listings, initial, options.trials)
    sampled = RandomSearch(listings, initial, options.trials, options.fraction or 1, options.seed)
    if options.strategy == "random":
        return sampled

    from clgemm_tuner.tuning.searches.guided import GuidedSearch  # SciPy is slow to import

    limit = sampled.length if options.fraction else options.trials
    if limit is None and options.budget is None:
        limit = _DEFAULT_GUIDED_TRIALS
    return GuidedSearch(listings, initial, limit, options.seed, priors)
