"""What `check` found: as a table, as JSON and as JUnit XML."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from clgemm_tuner.cli import fault_report
from clgemm_tuner.cli.output import aligned
from clgemm_tuner.diagnostics.checking.checks import CheckResult
from clgemm_tuner.diagnostics.checking.driver_check import DriverResults
from clgemm_tuner.diagnostics.checking.speed import Speed
from clgemm_tuner.diagnostics.report.results import in_reading_order, type_name
from clgemm_tuner.interop import junit
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.element import element_from
from clgemm_tuner.model.fault import Fault
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.survey import PROBING
from clgemm_tuner.store.validation import described
from clgemm_tuner.tuning.progress import ms_text


@dataclass(frozen=True)
class CheckReport:
    device: Device
    results: DriverResults
    faults: Sequence[Fault]
    faults_in_tuning: Sequence[Fault]
    reproducers: Mapping[str, Path]

    def verdict(self) -> str:
        """Return what has failed, or an empty string."""
        failed, slower = len(self.results.failures), len(self.results.slower)
        parts = [f"{failed:,} of {len(self.results.checks):,} checks failed"] * bool(failed)
        parts += [f"{slower:,} of {len(self.results.speeds):,} entries are slower"] * bool(slower)
        return ", and ".join(parts)

    def lines(self) -> list[str]:
        results, rows = self.results, [("routine", "type", "kernels", "calls", "result")]
        slower = {_group(one.entry.problem) for one in results.slower}
        for (routine, kind), checks in self._groups().items():
            kernels = {x for one in checks for x in one.check.request.kernels}
            calls = sum(len(one.check.request.cases) for one in checks)
            statuses = dict.fromkeys(one.trial.status for one in checks if one.trial)
            result = f"FAILED: {', '.join(statuses)}" if statuses else "ok"
            if not statuses and (routine, kind) in slower:
                result = "SLOWER"
            rows.append((routine, kind, f"{len(kernels):,}", f"{calls:,}", result))
        said = ["", *aligned(rows, "<<>><").split("\n")]
        said += _listed("Left out:", [f"{described(x)}: {reason}" for x, reason in results.skipped])
        said += _listed(
            "Slower:", [f"{described(x.entry.problem)}: {_times(x)}" for x in results.slower]
        )
        said += fault_report.lines("Failures:", self.faults, self.reproducers)
        earlier = "Failures in tuning under this driver, which do not count in the result:"
        said += fault_report.lines(earlier, self.faults_in_tuning, self.reproducers)
        timed = f" None of {len(results.speeds):,} entries is slower." * bool(results.speeds)
        passed = f"All {len(results.checks):,} checks passed.{timed}"
        return [*said, ""] + [passed] * (not self.verdict())

    def document(self) -> dict[str, Any]:
        return {
            "device": self.device.name,
            "driver": self.device.driver,
            "ok": not self.verdict(),
            "checks": [
                {
                    "problem": one.check.problem.to_json(),
                    "variant": one.check.request.candidate.variant,
                    "parameters": one.check.request.candidate.parameters,
                    "calls": len(one.check.request.cases),
                    "status": one.trial.status if one.trial else "ok",
                    "log": one.trial.log if one.trial else "",
                }
                for one in self.results.checks
            ],
            "speeds": [
                {
                    "problem": one.entry.problem.to_json(),
                    "recorded_ms": one.entry.time_ms,
                    "time_ms": one.time_ms,
                    "slower": one.is_slower,
                }
                for one in self.results.speeds.values()
            ],
            "skipped": [{"problem": x.to_json(), "reason": y} for x, y in self.results.skipped],
            "faults": fault_report.records(self.faults, self.reproducers),
            "faults_in_tuning": fault_report.records(self.faults_in_tuning, self.reproducers),
        }

    def as_junit(self, seconds: float) -> str:
        """Return one test for each routine and type, so that the names survive a new tuning."""
        tests = [self._test(*group, checks) for group, checks in self._groups().items()]
        for one in self.results.speeds.values():
            problem, verdict = one.entry.problem, "failure" * one.is_slower
            tests.append(
                junit.Test(problem.routine, f"speed of {described(problem)}", verdict, _times(one))
            )
        tests += [
            junit.Test(x.routine, described(x), "skipped", y) for x, y in self.results.skipped
        ]
        properties = {"device": self.device.name, "driver": self.device.driver}
        return junit.render("clgemm_tuner check", properties, tests, seconds)

    def _test(self, routine: str, kind: str, checks: Sequence[CheckResult]) -> junit.Test:
        failures = [one.failure for one in checks if one.failure]
        faults = [x for x in self.faults if any(one in x.failures for one in failures)]
        logs = [f"{one.trial.candidate}\n{one.trial.log}" for one in failures]
        logs += [
            f"Reproducer: {self.reproducers[x.name]}" for x in faults if x.name in self.reproducers
        ]
        message = "; ".join(f"{fault.status}: {fault.title}" for fault in faults)
        return junit.Test(routine, kind, "failure" * bool(failures), message, "\n\n".join(logs))

    def _groups(self) -> dict[tuple[str, str], list[CheckResult]]:
        def order(check: CheckResult) -> tuple[object, ...]:
            problem = check.check.problem
            return () if problem == PROBING else (problem.routine, in_reading_order(problem)[0])

        groups = defaultdict(list)
        for check in sorted(self.results.checks, key=order):
            groups[_group(check.check.problem)].append(check)
        return groups


def _group(problem: Problem) -> tuple[str, str]:
    if problem == PROBING:
        return "compiler", "one line"
    return problem.routine, type_name(element_from(problem.options))


def _times(speed: Speed) -> str:
    entry = speed.entry
    recorded = f"{ms_text(entry.time_ms)} ms on {entry.date} under driver {entry.driver}"
    return f"{ms_text(speed.time_ms)} ms, against {recorded}"


def _listed(heading: str, items: Sequence[str]) -> list[str]:
    return ["", heading, *(f"  {one}" for one in items)] if items else []
