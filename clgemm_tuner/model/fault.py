"""Failed trials, grouped by their likely cause."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from clgemm_tuner.model.digest import digest
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.trial import Status, Trial

_WRAPPER = re.compile(r"^cl[A-Z]\w+ failed|^Build on ")  # PyOpenCL's lines around a compiler's
_PLACE = re.compile(r"\S+:\d+(:\d+)?\S*:\s")
_LONGEST_TITLE = 160


class Failure(NamedTuple):
    problem: Problem
    trial: Trial


@dataclass(frozen=True)
class Fault:
    """One kind of failure."""

    name: str  # of its reproducer's folder; the same in every run
    title: str
    failures: list[Failure]

    @property
    def status(self) -> Status:
        return self.failures[0].trial.status

    @property
    def variants(self) -> list[str]:
        """The routines and variants that have failed in this way, such as "xgemm tiled"."""
        return list(dict.fromkeys(map(_variant, self.failures)))


def faults_among(failures: Iterable[Failure]) -> list[Fault]:
    """Group the failures, with wrong results first. Rejected kernels are left out."""
    faults: dict[str, Fault] = {}
    for failure in failures:
        if (status := failure.trial.status).is_fault:
            title = _title(failure)[:_LONGEST_TITLE]
            kind = re.sub(r"\b(0x\w+|\d[\d.]*)\b|'\w+'", "", title)
            name = f"{status}-{digest(kind)[:8]}"
            faults.setdefault(name, Fault(name, title, [])).failures.append(failure)
    return sorted(faults.values(), key=lambda one: (one.status != Status.WRONG, -len(one.failures)))


def _title(failure: Failure) -> str:
    """Return a line that names the cause, or the variant if the log does not show the cause."""
    status, variant = failure.trial.status, _variant(failure)
    lines = [line.strip() for line in failure.trial.log.splitlines() if line.strip()] or [""]
    if status is Status.WRONG:
        damage = re.match(r"it (wrote outside|changed its input) \w+", lines[0])
        return f"{variant} {damage[0][3:] if damage else 'gives wrong results'}"
    if status in (Status.TIMEOUT, Status.CRASH):
        return f"{variant}: {lines[0]}"
    errors = (line for line in lines if "error" in line.lower() and not _WRAPPER.match(line))
    return _PLACE.sub("", next(errors, lines[0].partition(" - ")[0]))


def _variant(failure: Failure) -> str:
    return f"{failure.problem.routine} {failure.trial.candidate.variant}"
