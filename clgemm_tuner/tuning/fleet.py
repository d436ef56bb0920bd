"""Devices that are alike, and so share a search."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Self

from clgemm_tuner.model.printable import printable
from clgemm_tuner.runtime.devices import Attached
from clgemm_tuner.tuning.runners.site import Needs, Site
from clgemm_tuner.tuning.runners.workshop import Workshop


@dataclass(frozen=True)
class Fleet:
    attached: Attached  # stands for all
    count: int
    open: Callable[[Needs], Site]

    @classmethod
    def of_one(cls, attached: Attached) -> Self:
        return cls(attached, 1, functools.partial(Workshop, attached))

    def __str__(self) -> str:
        return printable(self.attached.device.name) + f" ({self.count} devices)" * (self.count > 1)


def by_likeness(devices: Iterable[Attached]) -> list[list[Attached]]:
    """The best kind first."""
    kinds: dict[object, list[Attached]] = {}
    for one in sorted(devices, key=lambda one: one.merit):
        kinds.setdefault(one.likeness, []).append(one)
    return list(kinds.values())
