"""Runs the probes in workers, since any of them may hang or crash a new driver."""

import math
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from clgemm_tuner.diagnostics.checking import probes
from clgemm_tuner.diagnostics.checking.checks import as_fault, check_the_compiler, set_up_failure
from clgemm_tuner.diagnostics.checking.probes import Probe
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.element import ELEMENTS
from clgemm_tuner.model.errors import TuningError
from clgemm_tuner.model.survey import Limit, Survey
from clgemm_tuner.model.trial import CandidateFailure, Status
from clgemm_tuner.model.workload import Timing
from clgemm_tuner.runtime.timing import Burst
from clgemm_tuner.tuning.evaluator import Evaluator
from clgemm_tuner.tuning.executor import Executor
from clgemm_tuner.tuning.request import Request

_MOST_HALVINGS = 8
_LOCAL_SLACK, _BUFFER_SLACK = 128, 64 << 10  # for the driver's own use, and for the guards
_CPU_BUFFER, _GPU_BUFFER = 1 << 30, 8 << 30  # the most that is tried; the second passes 32 bits
_USUAL_GROUP, _ITEMS_OF_A_UNIT, _TASKS_OF_A_CORE = 256, 4096, 16
_FIRST_TURNS, _PEAK_MS = 64, 20
_FEW, _MANY = Timing(cold=2, timed=7), Timing(cold=20, timed=100)


class Prober:
    """Fills in `survey`, which is usable even if the time runs out between two probes."""

    def __init__(self, device: Device, executor: Executor, known: Survey | None = None) -> None:
        self._device, self._executor, self._deadline = device, executor, math.inf
        listed = (code for code, x in ELEMENTS.items() if x.extension in (None, *device.extensions))
        self.survey = known if known and known.is_whole else Survey(device, precisions=(*listed,))

    def probe_compiler(self, seconds: float, deadline: float) -> None:
        """Test the compiler, whatever an earlier survey has found. It fails after `seconds`."""
        left = max(deadline - time.monotonic(), 0)
        trial = check_the_compiler(self._executor, min(seconds, left)).trial
        if trial and not (trial.status is Status.TIMEOUT and time.monotonic() >= deadline):
            self._found(compiler_works=False, precisions=(), failures=(trial,), is_whole=False)

    def probe_the_rest(self, deadline: float = math.inf) -> Iterator[str]:
        """Run the other probes until the deadline. Yield the name of each before it starts."""
        if self.survey.is_whole or not self.survey.compiler_works:
            return
        self._deadline = deadline
        for subject, step in (
            ("work-groups", self._groups),
            ("arithmetic", self._arithmetic),
            ("half precision", self._half),
            ("the copy rate", self._copy_rate),
            ("the launch cost", self._launch_cost),
            ("memory", self._memory),
            # A machine that is busy for a moment must not set the roofline.
            ("arithmetic again", self._arithmetic),
            ("the copy rate again", self._copy_rate),
        ):
            yield subject
            try:
                step()
            except TimeoutError:
                return
        self._found(is_whole=True)

    def _groups(self) -> None:
        across, down = self._device.max_group_shape[:2]
        reported = self._device.max_group_size
        tried = min(reported, across * down)
        self._limit(reported, tried, lambda x: probes.Group(min(x, across), max(x // across, 1)))

    def _memory(self) -> None:
        device = self._device
        if (local := device.local_bytes) > _LOCAL_SLACK:
            self._limit(local, local - _LOCAL_SLACK, probes.LocalMemory)
        most = min(_CPU_BUFFER if device.is_cpu else _GPU_BUFFER, device.global_bytes // 4)
        largest = device.max_buffer_bytes
        self._limit(largest, min(largest - _BUFFER_SLACK, most), probes.LargeBuffer)

    def _limit(self, reported: int, tried: int, probe_at: Callable[[int], Probe]) -> None:
        """Halve a size until its probe works. Only the first failure is reported as a fault."""
        worked, before = 0, self.survey.failures
        for size in filter(None, (tried >> halvings for halvings in range(_MOST_HALVINGS + 1))):
            if self._time(probe_at(size)) is not None:
                worked = size
                break
            if self.survey.failures[-1].status is Status.TIMEOUT:
                break
        limits = self.survey.limits | {probe_at(tried).name: Limit(reported, tried, worked)}
        self._found(limits=limits, failures=self.survey.failures[: len(before) + 1])

    def _arithmetic(self) -> None:
        for real, size in (("float", 4), ("double", 8)):
            if real == "double" and 64 not in self.survey.precisions:
                return
            rates = [self._gflops(one) for one in self._compiled(list(self._peaks(real, size)))]
            if best := max(*rates, self.survey.peak_gflops.get(real, 0)):
                self._found(peak_gflops=self.survey.peak_gflops | {real: best})
            elif real == "double":
                self._rule_out(64, 6464)

    def _peaks(self, real: str, size: int) -> Iterator[probes.Peak]:
        device, group = self._device, self._group
        if device.is_cpu:
            items, group = device.compute_units * _TASKS_OF_A_CORE, 1
            widths = {1, min(max(device.vector_bytes // size, 1), 16)}
        else:
            items, widths = device.compute_units * _ITEMS_OF_A_UNIT, {1, 2}
        for width in sorted(widths):
            yield probes.Peak(real, items, group, width, chains=12, turns=_FIRST_TURNS)

    def _gflops(self, probe: probes.Peak) -> float:
        for _ in range(2):  # the first run is mostly its launch
            if not (times := self._time(probe, Timing(cold=1, timed=1))):
                return 0
            turns = int(probe.turns * _PEAK_MS / times.samples_ms[0])
            probe = replace(probe, turns=min(max(turns, 1), probe.most_turns))
        times = self._time(probe, _FEW)
        return probe.flops / min(times.samples_ms) / 1e6 if times else 0

    def _half(self) -> None:
        if all(self._time(probes.Half(width)) is None for width in (1, 4)):
            self._rule_out(16)

    def _copy_rate(self) -> None:
        size, group = self._device.stream_bytes, self._group
        ways = [probes.Copy(size, group, width, run=1) for width in (1, 4)]
        ways += [probes.Copy(size, 1, width=16, run=1024)] if self._device.is_cpu else []
        for times in filter(None, (self._time(one, _FEW) for one in self._compiled(ways))):
            gbps = 2 * size / statistics.median(times.samples_ms) / 1e6
            self._found(copy_gbps=max(gbps, self.survey.copy_gbps))

    def _launch_cost(self) -> None:
        if times := self._time(probes.OneLine(), _MANY, by_the_device=False):
            self._found(launch_us=times.host_ms * 1e3, timer_works=times.has_device_times)
        if times := self._time(probes.OneLine(), _MANY):
            self._found(empty_us=statistics.median(times.samples_ms) * 1e3)

    @property
    def _group(self) -> int:
        most = self.survey.limits["group"].worked or 1
        return min(_USUAL_GROUP, 1 << min(most, self._device.max_group_shape[0]).bit_length() - 1)

    def _compiled(self, some: Sequence[Any]) -> Sequence[Any]:
        """Compile the probes in parallel, before any is timed, and return them."""
        kernels = [kernel for one in some for kernel in one.request.kernels]
        self._wait([self._executor.submit(Evaluator.compile, one) for one in kernels])
        return some

    def _time(
        self, probe: Probe, timing: Timing | None = None, by_the_device: bool = True
    ) -> Burst | None:
        """Check a probe and time it. Return None if it fails."""
        request = probe.request
        if any(one.candidate == request.candidate for one in self.survey.failures):
            return None
        timing = timing or Timing(cold=0, timed=0)
        self._wait([job := self._executor.submit(_burst, request, timing, by_the_device)])
        try:
            return job.result()
        except CandidateFailure as failure:
            trial = as_fault(failure.trial(request.candidate))
        except TuningError as error:
            trial = set_up_failure(request.candidate, error)
        self._found(failures=(*self.survey.failures, trial))
        return None

    def _wait(self, jobs: Sequence[Any]) -> None:
        if not self._executor.wait(jobs, self._deadline):
            raise TimeoutError

    def _rule_out(self, *codes: int) -> None:
        self._found(precisions=tuple(x for x in self.survey.precisions if x not in codes))

    def _found(self, **findings: Any) -> None:
        self.survey = replace(self.survey, **findings)


def _burst(evaluator: Evaluator, request: Request, timing: Timing, by_the_device: bool) -> Burst:
    with evaluator.built(request) as plan:
        return plan.burst(timing, by_the_device)
