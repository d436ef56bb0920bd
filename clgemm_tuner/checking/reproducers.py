"""Finds a small call that shows each fault, and has it written out."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from clgemm_tuner.checking.duties import Duty, WarySubject
from clgemm_tuner.checking.findings import Finding, carry_out
from clgemm_tuner.checking.probes import probe_of
from clgemm_tuner.checking.reproducer_files import FOLDER, SMALL_BYTES, ReproducerFiles
from clgemm_tuner.model.case import Case
from clgemm_tuner.model.errors import DeviceError, UsageError
from clgemm_tuner.model.fault import Failure, Fault
from clgemm_tuner.model.flag import read_flags
from clgemm_tuner.model.survey import PROBING
from clgemm_tuner.model.trial import Status, Trial
from clgemm_tuner.model.workload import Shape
from clgemm_tuner.runtime.devices import Attached
from clgemm_tuner.tuning.request import Request
from clgemm_tuner.tuning.runners.site import Site

_MOST_LOOKED_AT = 3  # of a fault's failures
_NEEDS_NO_SHRINKING_BYTES = 1 << 20


@dataclass(frozen=True)
class _Example:
    trial: Trial
    request: Request  # of the one call that failed
    smaller: Sequence[Request] = ()  # other calls of the same kernels

    @property
    def case(self) -> Case:
        return self.request.cases[0]


class Reproducers:
    def __init__(self, attached: Attached, site: Site, files: ReproducerFiles) -> None:
        self._attached, self._site, self._files = attached, site, files

    def write(
        self, output: Path, faults: Sequence[Fault], findings: Sequence[Finding] = ()
    ) -> dict[str, Path]:
        """The folder of each fault, but for those whose kernels this release no longer has."""
        known = {one.failure: one.duty.request for one in findings if one.failure}
        folders = {}
        for fault in faults:
            examples = (
                self._example(one, known.get(one)) for one in fault.failures[:_MOST_LOOKED_AT]
            )
            if best := min(
                filter(None, examples), key=lambda one: _bytes(one.request), default=None
            ):
                best, folders[fault.name] = self._shrunk(best), output / FOLDER / fault.name
                self._files.write(folders[fault.name], best.trial, best.request.plan, best.case)
        return folders

    def _example(self, failure: Failure, known: Request | None) -> _Example | None:
        """The log names the call, but for that of a failed build or of the timed call."""
        calls = [
            Request(one.candidate, one.plan, [case])
            for one in ([known] if known else []) + list(self._requests(failure))
            for case in one.cases
        ]
        if not calls:
            return None
        named = (
            one for one in calls if f"{one.cases[0].description}\n" in f"{failure.trial.log}\n"
        )
        call = next(named, calls[0])
        most = min(_bytes(call) // 2, SMALL_BYTES)
        smaller = [one for one in calls if one.kernels <= call.kernels and _bytes(one) <= most]
        return _Example(failure.trial, call, sorted(smaller, key=_bytes))

    def _requests(self, failure: Failure) -> Iterator[Request]:
        """All that a tuning of its problem may have run."""
        problem, candidate = failure.problem, failure.trial.candidate
        if problem == PROBING:
            yield probe_of(candidate).request
            return
        with contextlib.suppress(UsageError):
            subject = WarySubject.for_tuning(self._attached, Shape(problem))
            if subject.fits(candidate):
                routine = subject.routine
                cases = [
                    *subject.cases,
                    *WarySubject.for_tuning(self._attached, Shape(problem, beta=1)).cases,
                    *routine.cases(problem, **read_flags(routine.scalar_flags, {})),
                ]
                yield Request(candidate, routine.plan(subject.device, problem, candidate), cases)
                yield from subject.spot_requests(candidate)

    def _shrunk(self, example: _Example) -> _Example:
        is_small = _bytes(example.request) <= _NEEDS_NO_SHRINKING_BYTES
        if example.trial.status is not Status.WRONG or is_small:
            return example
        with contextlib.suppress(DeviceError):
            for request in example.smaller:
                (finding,) = carry_out(self._site, [Duty(request.cases[0].problem, request)])
                if finding.trial:
                    is_alike = finding.trial.status is Status.WRONG
                    return _Example(finding.trial, request) if is_alike else example
        return example


def _bytes(request: Request) -> int:
    return sum(request.cases[0].buffer_bytes)
