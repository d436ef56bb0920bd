"""What `bench` prints: hipblaslt-bench's log, and for a file the table of its tests."""

import sys
from collections.abc import Iterable, Sequence
from typing import Any

from clgemm_tuner.cli.output import aligned, print_json, unrunnable_lines
from clgemm_tuner.interop.hipblaslt import bench_log
from clgemm_tuner.interop.hipblaslt.bench_command import BenchCommand
from clgemm_tuner.interop.hipblaslt.bench_log import Solution
from clgemm_tuner.interop.shapes import GEMM
from clgemm_tuner.model.workload import Unrunnable
from clgemm_tuner.tuning.shape_target import ShapeTarget

_HEADINGS = ("test name", "batch", "result", "Gflops")


class BenchReport:
    def __init__(
        self, command: BenchCommand, device_name: str, unrunnable: Iterable[Unrunnable]
    ) -> None:
        self._command, self._device_name = command, device_name
        self._stream = sys.stderr if command.json else sys.stdout
        self._tests: list[dict[str, Any]] = []
        self._unrunnable: list[Unrunnable] = []
        self.failures = 0
        for one in unrunnable:
            self.leave_out(one, None)

    def add(self, target: ShapeTarget, outcomes: Sequence[tuple[Solution, str]]) -> None:
        command, solutions = self._command, [solution for solution, _ in outcomes]
        if target.problem.routine == GEMM:
            shown = command.for_shape(target.shape) if command.file else command
            is_first = len(self._tests) == len(self._unrunnable)
            print(
                bench_log.render(shown, solutions, self._device_name * is_first),
                end="",
                file=self._stream,
            )
        faults = [f"{solution.candidate}: {fault}" for solution, fault in outcomes if fault]
        for fault in faults:
            print(fault, file=sys.stderr)
        self.failures += bool(faults) if command.file else len(faults)
        test = _test(target.routine.describe(target.problem), target.problem.sizes.get("batch", 1))
        test |= {"problem": target.problem.to_json(), "line": target.shape.line}
        if faults:
            self._tests.append(test | {"reason": faults[0]})
            return
        best = min(solutions, key=lambda one: one.us)
        test |= {"status": "PASS", "us": best.us, "gflops": None, **target.rates(best.us / 1e3)}
        test |= {"variant": best.candidate.variant, "parameters": best.candidate.parameters}
        self._tests.append(test | ({"norm_error": best.check.norm_error} if best.check else {}))

    def leave_out(self, shape: Unrunnable, batch: int | None) -> None:
        self._unrunnable.append(shape)
        self._tests.append(
            _test(shape.description, batch) | {"line": shape.line, "reason": shape.reason}
        )
        self.failures += 1

    def finish(self) -> None:
        tests = sorted(self._tests, key=lambda test: test["line"])
        passed = sum(test["status"] == "PASS" for test in tests)
        if self._command.file:
            rows = [
                (x["name"], str(x["batch"] or ""), x["status"], _gflops_text(x["gflops"]))
                for x in tests
            ]
            lines = [*unrunnable_lines(self._unrunnable), "", aligned([_HEADINGS, *rows], "<><>")]
            print(*lines, f"\n{passed} of {len(tests)} passed", sep="\n", file=self._stream)
        if self._command.json:
            counts = {"passed": passed, "failed": len(tests) - passed}
            print_json({"device": self._device_name, "tests": tests, **counts})


def _gflops_text(gflops: float | None) -> str:
    """Return "-" for a routine that only moves memory."""
    if gflops is None:
        return "-"
    return f"{gflops:.2g}" if 0 < gflops < 0.1 else f"{gflops:.2f}"


def _test(description: str, batch: int | None) -> dict[str, Any]:
    """Return a failed test. Its name has no spaces or commas, since scripts split at those."""
    name = "_".join(description.replace(",", " ").split())
    return {"name": name, "batch": batch, "status": "FAIL", "gflops": 0.0}
