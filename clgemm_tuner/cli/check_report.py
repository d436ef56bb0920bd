"""What `check` found: as a table, as JSON and as JUnit XML."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from clgemm_tuner.checking.findings import Finding
from clgemm_tuner.checking.inspection import Results
from clgemm_tuner.checking.speed import Speed
from clgemm_tuner.cli import fault_report
from clgemm_tuner.cli.output import aligned
from clgemm_tuner.formats import junit
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.element import element_from
from clgemm_tuner.model.fault import Fault
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.survey import PROBING
from clgemm_tuner.report.dossier import in_reading_order, type_name
from clgemm_tuner.store.vetting import described
from clgemm_tuner.tuning.progress import ms_text


@dataclass(frozen=True)
class CheckReport:
    device: Device
    results: Results
    faults: Sequence[Fault]
    faults_in_tuning: Sequence[Fault]
    reproducers: Mapping[str, Path]

    def verdict(self) -> str:
        """Empty if all is well."""
        failed, slower = len(self.results.failures), len(self.results.slower)
        parts = [f"{failed:,} of {len(self.results.findings):,} checks failed"] * bool(failed)
        parts += [f"{slower:,} of {len(self.results.speeds):,} entries are slower"] * bool(slower)
        return ", and ".join(parts)

    def lines(self) -> list[str]:
        results, rows = self.results, [("routine", "type", "kernels", "calls", "result")]
        slower = {_group(one.entry.problem) for one in results.slower}
        for (routine, kind), findings in self._groups().items():
            kernels = {x for one in findings for x in one.duty.request.kernels}
            calls = sum(len(one.duty.request.cases) for one in findings)
            statuses = dict.fromkeys(one.trial.status for one in findings if one.trial)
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
        earlier = "Failures in tuning under this driver, which were not run again:"
        said += fault_report.lines(earlier, self.faults_in_tuning, self.reproducers)
        timed = f" None of {len(results.speeds):,} entries is slower." * bool(results.speeds)
        passed = f"All {len(results.findings):,} checks passed.{timed}"
        return [*said, ""] + [passed] * (not self.verdict())

    def document(self) -> dict[str, Any]:
        return {
            "device": self.device.name,
            "driver": self.device.driver,
            "ok": not self.verdict(),
            "checks": [
                {
                    "problem": one.duty.problem.to_json(),
                    "variant": one.duty.request.candidate.variant,
                    "parameters": one.duty.request.candidate.parameters,
                    "calls": len(one.duty.request.cases),
                    "status": one.trial.status if one.trial else "ok",
                    "log": one.trial.log if one.trial else "",
                }
                for one in self.results.findings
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
        """A test for each routine and type, so that their names outlast a new tuning."""
        tests = [self._test(*group, findings) for group, findings in self._groups().items()]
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

    def _test(self, routine: str, kind: str, findings: Sequence[Finding]) -> junit.Test:
        failures = [one.failure for one in findings if one.failure]
        faults = [x for x in self.faults if any(one in x.failures for one in failures)]
        logs = [f"{one.trial.candidate}\n{one.trial.log}" for one in failures]
        logs += [
            f"Reproducer: {self.reproducers[x.name]}" for x in faults if x.name in self.reproducers
        ]
        message = "; ".join(f"{fault.status}: {fault.title}" for fault in faults)
        return junit.Test(routine, kind, "failure" * bool(failures), message, "\n\n".join(logs))

    def _groups(self) -> dict[tuple[str, str], list[Finding]]:
        def order(finding: Finding) -> tuple[object, ...]:
            problem = finding.duty.problem
            return () if problem == PROBING else (problem.routine, in_reading_order(problem)[0])

        groups = defaultdict(list)
        for finding in sorted(self.results.findings, key=order):
            groups[_group(finding.duty.problem)].append(finding)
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
