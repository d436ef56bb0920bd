"""Collects the earlier measurements from which a guided search starts: files and the journal."""

from collections.abc import Collection

from clgemm_tuner.interop.trials import recording
from clgemm_tuner.interop.trials.recording import Recording
from clgemm_tuner.store.database import DatabaseFolder
from clgemm_tuner.store.related_trials import RelatedTrials
from clgemm_tuner.tuning.options import Options
from clgemm_tuner.tuning.searches.search import Listings
from clgemm_tuner.tuning.target import Target

_MOST_SETTINGS = 4
_MOST_TRIALS = 2000  # of each setting


def find_priors(target: Target, options: Options, listings: Listings) -> list[Recording]:
    """Return the priors for a search of one problem: the files, and then the journal's trials."""
    if options.strategy != "guided" or options.fresh:
        return []
    related = RelatedTrials(DatabaseFolder(options.database).folder, target.problem.routine)
    return journal_priors(related, target, listings, _MOST_TRIALS)


def journal_priors(
    related: RelatedTrials, target: Target, variants: Collection[str], most_trials: int
) -> list[Recording]:
    """Return a prior for each of the journal's settings that are nearest to the target's."""
    found = related.nearest(target.setting, target.problem, variants, _MOST_SETTINGS, most_trials)
    return [recording.from_trials(trials) for trials in found]
