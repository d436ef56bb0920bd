"""`bench`: times GEMMs with hipblaslt-bench's flags and output."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from clgemm_tuner import __version__
from clgemm_tuner.cli.device_flag import working_device
from clgemm_tuner.model.errors import TuningError, UsageError

if TYPE_CHECKING:
    from clgemm_tuner.formats.bench_command import BenchCommand
    from clgemm_tuner.model.workload import Shape, Workload

_TIMING_FLAGS = {"cold_iters": "cold", "iters": "timed", "rotating": "rotating_mib"}
_CHOOSING_FLAGS = {"algo_method", "requested_solution", "solution_index", "splitk"}
_RUN_FLAGS = {"file", "json", "device", "platform", "database", "verify", "use_gpu_timer"}
_RUN_FLAGS |= {"print_kernel_info", "log_function_name"}


def register(commands: Any) -> None:
    """For the list of commands alone: its flags are not argparse's to read."""
    commands.add_parser("bench", help="time GEMMs as hipblaslt-bench does", add_help=False)


def run(words: Sequence[str]) -> None:
    from clgemm_tuner.formats import bench_flags
    from clgemm_tuner.formats.bench_command import parse_bench_command

    command = parse_bench_command(words)
    if command.help or command.version:
        print(bench_flags.help_text().rstrip() if command.help else f"clgemm-bench {__version__}")
        return
    _bench(replace(command, verify=True) if command.file else command, _workload(command))


def _workload(command: BenchCommand) -> Workload:
    from clgemm_tuner.formats.bench_flags import WITHOUT_EFFECT
    from clgemm_tuner.formats.workload_file import read_workload
    from clgemm_tuner.model.workload import Workload

    if not command.file:
        return Workload((command.shape,))
    allowed = {*_RUN_FLAGS, *_TIMING_FLAGS, *_CHOOSING_FLAGS, *WITHOUT_EFFECT}
    if stray := sorted(command.given - allowed):
        dashes = "-" * min(len(stray[0]), 2)
        raise UsageError(
            f"--file gives the shapes, so {dashes}{stray[0]} has no place; leave it out"
        )
    workload = read_workload(command.file)
    return replace(workload, shapes=tuple(_overridden(one, command) for one in workload.shapes))


def _overridden(shape: Shape, command: BenchCommand) -> Shape:
    """A file's iterations stand unless flags are given. Its choice of solutions is for tuning."""
    asked = {
        x: getattr(command.shape.timing, x)
        for flag, x in _TIMING_FLAGS.items()
        if flag in command.given
    }
    return replace(shape, timing=replace(shape.timing, **asked), selection=command.shape.selection)


def _bench(command: BenchCommand, workload: Workload) -> None:
    from clgemm_tuner.cli.bench_report import Report
    from clgemm_tuner.store.database import DatabaseFolder
    from clgemm_tuner.tuning.device_choice import with_features
    from clgemm_tuner.tuning.options import USUAL_TIMEOUT_S
    from clgemm_tuner.tuning.runners.site import Needs
    from clgemm_tuner.tuning.runners.workshop import TRIALS_OF_A_POOL, Workshop
    from clgemm_tuner.tuning.workload.benching import Benching
    from clgemm_tuner.tuning.workload.shape_subject import ShapeSubject
    from clgemm_tuner.tuning.workload.tune import unrunnable

    attached = with_features(working_device(command.platform, command.device))
    sources = DatabaseFolder(command.database).sources(attached.device)
    report = Report(command, attached.device.name, workload.unrunnable)
    needs = Needs(TRIALS_OF_A_POOL, USUAL_TIMEOUT_S)
    with contextlib.closing(Workshop(attached, needs)) as workshop:
        benching = Benching(workshop, sources, command.verify, command.use_gpu_timer)
        for shape in workload.shapes:
            try:
                subject = ShapeSubject.for_timing(attached, shape, command.verify)
                report.add(subject, benching.run(subject))
            except (TuningError, UsageError) as error:
                if not command.file:
                    raise
                report.leave_out(unrunnable(shape, error), shape.problem.sizes.get("batch", 1))
            except KeyboardInterrupt:
                report.finish()
                raise
            sys.stdout.flush()
    report.finish()
    if report.failures:
        what = "shapes" if command.file else "solutions"
        raise TuningError(f"{report.failures:,} of the {what} failed; 0 Gflops marks them")
