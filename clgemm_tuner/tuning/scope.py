"""Which variants and configurations a run searches, given its pins."""

from collections.abc import Mapping
from typing import Any

from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.listing import Listing
from clgemm_tuner.model.routine import Variant
from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.tuning.subject import Subject


class Scope:
    def __init__(self, subject: Subject, variant: str | None, pins: Mapping[str, Any]) -> None:
        device, problem = subject.device, subject.problem
        self.pinned = bool(variant or pins)
        self.listings: dict[str, Listing] = {}
        self.starts: list[Candidate] = []
        spaces = {one: one.space(device, problem) for one in _named_variants(subject, variant)}
        able = [one for one, space in spaces.items() if pins.keys() <= space.parameters.keys()]
        if not able:
            known = "; ".join(f"{v.name} has {', '.join(s.parameters)}" for v, s in spaces.items())
            raise UsageError(f"no variant has the parameters {', '.join(pins)}: {known}")
        refusal = None
        for one in [one for one in able if one.suits(device, problem)] or able:
            try:
                values = spaces[one].pinned_values(pins, one.name)
            except UsageError as error:  # another variant may have the value
                refusal = refusal or error
                continue
            if len(listing := spaces[one].listing(values)):
                self.listings[one.name] = listing
                starts = one.starts(device, problem)
                self.starts += [Candidate.of(one.name, {**start, **values}) for start in starts]
        if not self.listings:
            raise refusal or UsageError(
                f"no configuration meets all the constraints on {device.name}; "
                + ("pin less, or other values" if self.pinned else "loosen them")
            )


def _named_variants(subject: Subject, name: str | None) -> list[Variant]:
    variants = subject.routine.variants
    if name is not None and name not in variants:
        raise UsageError(f"there is no variant {name!r}; the variants are {', '.join(variants)}")
    values = subject.cases[0].values
    applying = [
        variant
        for variant in variants.values()
        if name in (None, variant.name)
        and not variant.refusal(subject.device, subject.problem, values)
    ]
    if not applying:
        raise UsageError(f"{name} does not apply to this problem or device; choose another variant")
    return applying
