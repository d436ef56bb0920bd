"""Collects the earlier measurements from which a guided search starts: files and the journal."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from clgemm_tuner.interop.trials import recording
from clgemm_tuner.interop.trials.recording import Recording
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.store.database import DatabaseFolder
from clgemm_tuner.store.related_trials import RelatedTrials
from clgemm_tuner.tuning.options import Options
from clgemm_tuner.tuning.searches.matching import match, paired_variants, shared_parameters
from clgemm_tuner.tuning.searches.search import Listings

if TYPE_CHECKING:  # it loads OpenCL, which `replay` does not need
    from clgemm_tuner.tuning.target import Target

_MOST_SETTINGS = 4
_MOST_TRIALS = 2000  # of each setting
_MOST_NAMES = 16  # in a message


def find_priors(target: "Target", options: Options, listings: Listings) -> list[Recording]:
    """Return the priors for a search of one problem: the files, and then the journal's trials."""
    priors = file_priors(options.prior or (), listings)
    if options.strategy != "guided" or options.fresh:
        return priors
    related = RelatedTrials(DatabaseFolder(options.database).folder, target.problem.routine)
    return priors + journal_priors(related, target, listings, _MOST_TRIALS)


def file_priors(paths: Iterable[Path], listings: Listings) -> list[Recording]:
    """Read the files. Raise UsageError if one of them says nothing about the listings."""
    priors = []
    for path in paths:
        priors.append(recorded := recording.read(path))
        if not match(recorded, listings):
            raise UsageError(
                f"the prior {path} {_why_unmatched(recorded, listings)}; "
                "give measurements of the same kernel, or leave it out"
            )
    return priors


def journal_priors(
    related: RelatedTrials, target: "Target", variants: Collection[str], most_trials: int
) -> list[Recording]:
    """Return a prior for each of the journal's settings that are nearest to the target's."""
    found = related.nearest(target.setting, target.problem, variants, _MOST_SETTINGS, most_trials)
    return [recording.from_trials(trials) for trials in found]


def _why_unmatched(recorded: Recording, listings: Listings) -> str:
    if not (pairs := paired_variants(recorded, listings)):
        return (
            f"shares no variant with the search: it has {_listed(recorded.listings)}, "
            f"and the search has {_listed(listings)}"
        )
    paired = [(recorded.listings[source], listings[name]) for name, source in pairs.items()]
    if shared := [name for pair in paired for name in shared_parameters(*pair)]:
        return f"has no working configuration with the search's values of {_listed(shared)}"
    theirs = (name for measured, _ in paired for name in measured.parameters)
    ours = (name for _, listing in paired for name in listing.parameters)
    return (
        f"shares no parameter with the search: it has {_listed(theirs)}, "
        f"and the search has {_listed(ours)}"
    )


def _listed(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    more = len(distinct) - _MOST_NAMES
    return ", ".join(distinct[:_MOST_NAMES]) + (f" and {more} more" if more > 0 else "")
