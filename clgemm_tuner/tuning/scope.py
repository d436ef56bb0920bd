"""Which variants and configurations a run searches, given its pins."""

from collections.abc import Mapping
from typing import Any

from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.listing import Listing
from clgemm_tuner.model.pins import Pins
from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.tuning.subject import Subject


class Scope:
    def __init__(self, subject: Subject, variant: str | None, pins: Mapping[str, Any]) -> None:
        device, problem = subject.device, subject.problem
        self.pinned = bool(variant or pins)
        self.listings: dict[str, Listing] = {}
        self.starts: list[Candidate] = []
        arguments = subject.cases[0].values
        for one, space, values in Pins(variant, pins).applied(
            subject.routine, device, problem, arguments
        ):
            if len(listing := space.listing(values)):
                self.listings[one.name] = listing
                starts = one.starts(device, problem)
                self.starts += [Candidate.of(one.name, {**start, **values}) for start in starts]
        if not self.listings:
            raise UsageError(
                f"no configuration meets all the constraints on {device.name}; "
                + ("pin less, or other values" if self.pinned else "loosen them")
            )
