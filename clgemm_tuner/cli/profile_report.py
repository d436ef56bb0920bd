"""What `profile` prints: rows on stdout, and on stderr why an algorithm has none or has NaN."""

from __future__ import annotations

import csv
import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from clgemm_tuner.cli import output
from clgemm_tuner.cli.profile_flags import type_text
from clgemm_tuner.interop.trials.trial_table import escape_formula
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.element import GEMM_ELEMENTS
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import LibraryRoutine
from clgemm_tuner.model.trial import Trial
from clgemm_tuner.tuning.solutions import Algorithm

if TYPE_CHECKING:
    from clgemm_tuner.tuning.profiler import Measurement

_VECTOR_BYTES = 16
_HEADINGS = {
    **{"device": "Device", "op_a": "Op(A)", "op_b": "Op(B)", "m": "M", "n": "N", "k": "K"},
    **{"compute_type": "ComputeType", "a_type": "A", "b_type": "B", "c_type": "C"},
    **{"aligned": "Aligned", "algo": "Algo", "time_ms": "Time(ms)", "gflops": "GFLOPS"},
}


class ProfileReport:
    def __init__(self, routine: LibraryRoutine, device: Device, as_json: bool) -> None:
        self._routine, self._device, self._as_json = routine, device, as_json
        self._remark = output.console(as_json=True).print
        self._rows: list[dict[str, Any]] = []
        self._left_out: list[dict[str, Any]] = []
        self.failures = 0

    def print_headings(self) -> None:
        if not self._as_json:
            _print_row(_HEADINGS)

    def leave_out_type(self, number: int, reason: Exception) -> None:
        self._left_out.append({"type": number, "algo": None, "reason": str(reason)})
        self._remark(f"type {number} is left out: {reason}")

    def list_algorithms(
        self, number: int, problem: Problem, algorithms: Sequence[Algorithm]
    ) -> None:
        say, values = output.console(self._as_json).print, self._routine.dense_values(problem)
        say(f"type {type_text(number)}")
        for one in algorithms:
            declines = self._routine.why_unusable(self._device, problem, one.candidate, values)
            say(f"  --{one}: {one.candidate}" + (f"\n      declines: {declines}" * bool(declines)))
            self._rows.append(_identity(number, one) | {"declines": declines})

    def rank(
        self,
        number: int,
        problem: Problem,
        results: Mapping[Algorithm, Measurement],
        most: int | None,
    ) -> None:
        """Print the `most` fastest, or all, and then those that failed."""
        reasons: dict[str, list[str]] = {}
        for algorithm, one in results.items():
            if not one.ran:
                self._left_out.append(_identity(number, algorithm) | {"reason": one.trial.log})
                reasons.setdefault(one.trial.log, []).append(str(algorithm))
        for reason, names in reasons.items():
            self._remark(f"type {number} leaves out {', '.join(names)}: {reason}")
        if not results:
            self._remark(f"type {number} has none of those algorithms")
        working = (x for x, one in results.items() if one.trial.ok)
        fastest = sorted(working, key=lambda x: results[x].trial.time_ms)
        failed = [x for x, one in results.items() if one.ran and not one.trial.ok]
        for algorithm in (*fastest[:most], *failed):
            self._add_row(self._row(number, problem, algorithm, results[algorithm].trial))
        for algorithm in failed:
            one = results[algorithm]
            saved = f"; the matrices are in {one.dump}" if one.dump else ""
            self._remark(f"type {number}, {algorithm} failed: {one.trial.log}{saved}")
        self.failures += len(failed)

    def finish(self) -> None:
        if self._as_json:
            rows = {"algorithms": self._rows, "left_out": self._left_out}
            output.print_json({"device": self._device.name} | rows)

    def _row(
        self, number: int, problem: Problem, algorithm: Algorithm, trial: Trial
    ) -> dict[str, Any]:
        element = GEMM_ELEMENTS[number]
        values = self._routine.dense_values(problem)
        sizes = {"a": element.size, "b": element.size, "c": element.output.itemsize}
        return {
            **_identity(number, algorithm),
            **{f"op_{name}": problem.options[f"trans_{name}"] for name in "ab"},
            **{size: problem.sizes[size] for size in "mnk"},
            **element.names,
            "b_type": element.inputs[1],
            "aligned": not any(values[f"{x}_ld"] * sizes[x] % _VECTOR_BYTES for x in sizes),
            "status": trial.status.value,
            "time_ms": trial.time_ms if trial.ok else None,
            "gflops": self._routine.rates(problem, trial.time_ms)["gflops"] if trial.ok else None,
        }

    def _add_row(self, row: dict[str, Any]) -> None:
        if not self._as_json:
            cells = row | {"device": escape_formula(self._device.name)}
            cells |= {"algo": f"{row['algo']} ({row['variant']})"}
            cells |= {"aligned": "yes" if row["aligned"] else "no"}
            cells |= {
                x: "NaN" if row[x] is None else f"{row[x]:.6g}" for x in ("time_ms", "gflops")
            }
            _print_row(cells)
        self._rows.append(row)


def _print_row(cells: Mapping[str, Any]) -> None:
    csv.writer(sys.stdout, lineterminator="\n").writerow(cells[name] for name in _HEADINGS)
    sys.stdout.flush()


def _identity(number: int, algorithm: Algorithm) -> dict[str, Any]:
    candidate = algorithm.candidate
    kernel = {"variant": candidate.variant, "parameters": candidate.parameters}
    return {"type": number, "algo": str(algorithm)} | kernel
