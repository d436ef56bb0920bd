"""The environment variables that pin a routine's variant, its parameters, or both."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.pins import Pinned, Pins
from clgemm_tuner.model.routine import Routine
from clgemm_tuner.model.trial import Candidate, Config
from clgemm_tuner.store.fallback import EntryLookup

_MOST_DRAWN = 6  # of a variant, if none of its starting configurations is allowed


@dataclass(frozen=True)
class Pin:
    """The text of the two variables. They mean what `--variant` and `--set` do."""

    routine: Routine
    variant: str
    settings: str

    @classmethod
    def from_environment(cls, routine: Routine) -> Self | None:
        variant, settings = (os.environ.get(name, "").strip() for name in _variables(routine))
        return cls(routine, variant, settings) if variant or settings else None

    @property
    def is_whole(self) -> bool:
        """Whether it names a single kernel, so that nothing needs timing."""
        return bool(self.variant and self.settings)

    def __str__(self) -> str:
        pairs = zip(_variables(self.routine), (self.variant, self.settings), strict=True)
        return " ".join(f"{name}={text!r}" for name, text in pairs if text)

    def narrow(self, lookup: EntryLookup, known: Sequence[Candidate]) -> list[Candidate]:
        """Return the known candidates with the pinned values. Raise UsageError if none can run."""
        device, pins, refusal, found = lookup.device, Pins(self.variant, self._given()), None, []
        for pinned in pins.applied(self.routine, device, lookup.problem, lookup.values):
            name = pinned.variant.name
            try:
                configs = _configs(
                    pinned, device, [x.parameters for x in known if x.variant == name]
                )
            except UsageError as error:  # another variant may take the values
                refusal = refusal or error
            else:
                found += [Candidate.of(name, config) for config in configs]
        if refusal and not found:
            raise refusal
        return list(dict.fromkeys(found))

    def _given(self) -> dict[str, str]:
        tight = re.sub(r"\s*=\s*", "=", self.settings)
        pairs = [word.partition("=") for word in re.findall(r"[^\s,;]+", tight)]
        if not all(name and value for name, _, value in pairs):
            raise UsageError("give PARAM=VALUE, with commas between several")
        return {name: value for name, _, value in pairs}


def _variables(routine: Routine) -> tuple[str, ...]:
    return tuple(f"CLGEMM_TUNER_{routine.name.upper()}_{flag}" for flag in ("VARIANT", "SET"))


def _configs(pinned: Pinned, device: Device, known: Sequence[Config]) -> list[Config]:
    variant, space, values = pinned
    configs: list[Config] = [{**config, **values} for config in known]
    if valid := [config for config in configs if not space.violation(config)]:
        return valid
    if not len(listing := space.listing(values)):
        first_values = {name: its_values[0] for name, its_values in space.parameters.items()}
        reason = space.violation(configs[0] if configs else {**first_values, **values})
        raise UsageError(f"{device.name} can run no such {variant.name} kernel: {reason}")
    return [listing.config(n * len(listing) // _MOST_DRAWN) for n in range(_MOST_DRAWN)]
