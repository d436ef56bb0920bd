"""Which variants and configurations a run searches, given its pins."""

from collections.abc import Mapping
from typing import Any

from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.listing import Listing
from clgemm_tuner.model.pins import Pins
from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.model.unlikely import few_of, is_small_enough
from clgemm_tuner.tuning.target import Target


class Scope:
    """The variants that are searched have `listings` and `starts`.

    Those that are not expected to win have their listings in `unlikely`, and the candidates with
    which that is tested in `unlikely_samples`. The `stored_variant`, which has won before, counts
    as likely.
    """

    def __init__(
        self,
        target: Target,
        variant: str | None,
        pins: Mapping[str, Any],
        stored_variant: str | None,
    ) -> None:
        routine, device, problem = target.routine, target.device, target.problem
        self.pinned = bool(variant or pins)
        self.listings: dict[str, Listing] = {}
        self.unlikely: dict[str, Listing] = {}
        self.starts: list[Candidate] = []
        self.unlikely_samples: list[Candidate] = []
        call = routine, device, problem, target.cases[0].values
        likely = {one.variant for one in Pins(variant, pins).applied(*call)}
        tries_all = is_small_enough(routine, device, problem)
        for one, space, values in Pins(variant, pins).applied(*call, only_likely=False):
            is_likely = one in likely or one.name == stored_variant
            if not (is_likely or tries_all) or not len(listing := space.listing(values)):
                continue
            fixed = {name: x[0] for name, x in space.searched.items() if len(x) == 1} | {**values}
            starts = [
                {**start, **fixed} for start in routine.starting_configs(one, device, problem)
            ]
            if is_likely:
                self.listings[one.name] = listing
                self.starts += [Candidate.of(one.name, start) for start in starts]
            else:
                self.unlikely[one.name] = listing
                valid = [start for start in starts if listing.index(start) is not None]
                self.unlikely_samples += few_of(
                    one.name, valid or [listing.config(len(listing) // 2)]
                )
        if not self.listings:
            raise UsageError(
                f"no configuration meets all the constraints on {device.name}; "
                + (
                    "fix fewer parameters with --set, or give them other values"
                    if self.pinned
                    else "loosen them"
                )
            )
