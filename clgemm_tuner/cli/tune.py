"""The tuning commands: one for each routine of the catalog."""

import argparse
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from rich.console import Console

from clgemm_tuner import catalog
from clgemm_tuner.cli import each_device, output
from clgemm_tuner.cli.parsing import add_flags, add_json_flag, given
from clgemm_tuner.store.database import DatabaseFolder
from clgemm_tuner.tuning.options import LIBRARY_FLAGS, TUNING_FLAGS
from clgemm_tuner.tuning.progress import speed_text
from clgemm_tuner.tuning.result import Result, Timed, count_by_status

if TYPE_CHECKING:
    from clgemm_tuner.tuning.clblast.tune import ClblastResult
    from clgemm_tuner.tuning.device_groups import DeviceRun

_ORIGINS = {
    "search": "found by the search",
    "start": "a starting configuration",
    "stored": "the stored entry, which nothing beat by more than the noise",
}


def register(commands: Any) -> None:
    for routine in catalog.routines().values():
        summary = f"tune {routine.summary}"
        share = "all" if routine.default_fraction == 1 else f"one in {routine.default_fraction:g}"
        epilog = f"Without a search flag, it tries {share} of the configurations."
        parser = commands.add_parser(routine.name, help=summary, description=summary, epilog=epilog)
        add_json_flag(parser)
        groups = {
            "the problem": (*routine.problem_flags, *routine.scalar_flags),
            "the search": TUNING_FLAGS,
            "another library": LIBRARY_FLAGS if catalog.in_libraries(routine.name) else (),
        }
        for title, flags in groups.items():
            add_flags(parser, title, flags)
        known = [flag for flags in groups.values() for flag in flags]
        parser.set_defaults(run=run, routine=routine, known=known)


def run(parsed: argparse.Namespace) -> bool:
    """Run the command, and return False if it was interrupted."""
    from clgemm_tuner.tuning.library import prepare_search  # loads OpenCL

    options, search = prepare_search(parsed.routine.name, given(parsed, parsed.known), True)
    console = output.console(parsed.json)

    def work(device_run: "DeviceRun") -> dict[str, Any]:
        return _reported(search(device_run), device_run, console)

    return each_device.run(options, parsed.began, parsed.json, work) is not None


def _reported(result: Result, device_run: "DeviceRun", console: Console) -> dict[str, Any]:
    from clgemm_tuner.tuning.clblast.tune import ClblastResult

    _summarise(result, console)
    if isinstance(result, ClblastResult):
        outputs = _report_override(result, console)
    else:
        outputs = {"file": str(DatabaseFolder(device_run.options.database).path(result.device))}
        console.print(f"Stored in {outputs['file']}")
    if result.interrupted:
        console.print("Run the same command again to resume.")
    return _document(result) | outputs


def _report_override(result: "ClblastResult", console: Console) -> dict[str, Any]:
    """Print the override and its files, and return them for the JSON."""
    advice = "Paste this before your first GEMM. It needs clblast_c.h and your cl_device_id:"
    if not result.beats_stock:
        advice = (
            "No override beat the stock library by more than the noise: keep CLBlast as it is, "
            "or search for longer.\nFor the record, the best override was:"
        )
    console.print(f"\n{advice}\n\n{result.override}\n")
    files = [str(path.absolute()) for path in result.files]
    for path in files:
        console.print(f"Wrote {path}")
    return {
        "library": "clblast",
        "beats_stock": result.beats_stock,
        "override": result.override,
        "overrides": result.overrides,
        "files": files,
    }


def _summarise(result: Result, console: Console) -> None:
    counts = count_by_status(result.records)
    tally = ", ".join(f"{count} {status}" for status, count in counts.items())
    reused = f"; {result.reused} from the journal" if result.reused else ""
    console.print(f"\nTried {len(result.records):,} of {result.space_size:,}: {tally}{reused}")
    for status in [status for status in counts if status != "ok"]:
        first = next(trial for trial in result.records if trial.status == status)
        lines = first.log.splitlines() or [""]
        console.print(f"  first {status}: {next((x for x in lines if 'error:' in x), lines[0])}")

    if len(result.by_variant) > 1:
        _list(console, "The best of each variant in the search:", result.by_variant)
    _list(console, "The best, timed again side by side:", result.finalists, result.best)

    best, before = result.best, result.before
    winner = f"\nWinner: {speed_text(best.time_ms, best.rates)} ({_ORIGINS[best.origin]})"
    console.print(winner, style="bold")
    if before is None:
        console.print("Before: a kernel that failed")
    elif before == best:
        console.print(f"Before: {speed_text(before.time_ms, before.rates)} (the same kernel)")
    else:
        ratio = before.time_ms / best.time_ms
        gain = f"the winner is {ratio:.2f}x as fast"
        if ratio < 1:  # --variant or --set excluded it, or it is a stock library
            gain = f"{1 / ratio:.2f}x as fast as the winner"
        console.print(f"Before: {speed_text(before.time_ms, before.rates)} ({gain})")


def _list(
    console: Console, title: str, timed: Sequence[Timed], marked: Timed | None = None
) -> None:
    console.print(f"\n{title}")
    speeds = [speed_text(one.time_ms, one.rates) for one in timed]
    for speed, one in zip(speeds, timed, strict=True):
        mark, kernel = (
            "*" if one == marked else " ",
            output.kernel_text(one.variant, one.parameters),
        )
        console.print(f"{mark} {speed:>{max(map(len, speeds))}}  {kernel}")


def _document(result: Result) -> dict[str, Any]:
    return {
        "routine": result.problem.routine,
        "device": result.device.name,
        "problem": result.problem.to_json(),
        "space_size": result.space_size,
        "trials": count_by_status(result.records),
        "reused": result.reused,
        "best": result.best.to_json(),
        "before": result.before and result.before.to_json(),
        "variants": {one.variant: one.to_json() for one in result.by_variant},
        "finalists": [one.to_json() for one in result.finalists],
        "interrupted": result.interrupted,
    }
