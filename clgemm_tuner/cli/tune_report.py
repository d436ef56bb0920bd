"""What a search of one problem prints, and its JSON."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from rich.console import Console

from clgemm_tuner.model.printable import printable
from clgemm_tuner.model.trial import ENERGY, Candidate, trade_offs
from clgemm_tuner.store.database import DatabaseFolder
from clgemm_tuner.store.validation import is_known
from clgemm_tuner.tuning.options import Options
from clgemm_tuner.tuning.progress import ms_text, speed_text
from clgemm_tuner.tuning.result import Result, Timed, count_by_status, status_tally

if TYPE_CHECKING:
    from clgemm_tuner.tuning.clblast.tune import ClblastResult

_ORIGINS = {
    "search": "found by the search",
    "start": "a starting configuration",
    "stored": "the stored entry, which nothing beat by more than the noise",
}


def report(
    result: Result, console: Console, options: Options, is_stored: bool = True
) -> dict[str, Any]:
    """Print the result, and return its JSON."""
    from clgemm_tuner.tuning.clblast.tune import ClblastResult

    _summarise(result, console)
    outputs: dict[str, Any] = {}
    if isinstance(result, ClblastResult):
        outputs = _report_override(result, console)
    elif is_stored:
        outputs = {"file": str(DatabaseFolder(options.database).path(result.device))}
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
    tally = status_tally(result.records)
    reused = f"; {result.reused} from the journal" if result.reused else ""
    console.print(f"\nTried {len(result.records):,} of {result.space_size:,}: {tally}{reused}")
    for status in [status for status in count_by_status(result.records) if status != "ok"]:
        first = next(trial for trial in result.records if trial.status == status)
        lines = first.log.splitlines() or [""]
        console.print(f"  first {status}: {next((x for x in lines if 'error:' in x), lines[0])}")

    if len(result.by_variant) > 1:
        _list(console, "The best of each variant in the search:", result.by_variant)
    _list(console, "The best, timed again side by side:", result.finalists, result.best)
    if front := trade_offs(result.records):
        console.print("\nNo candidate beats these in both time and energy:")
        for one in front:
            figures = f"{ms_text(one.time_ms)} ms, {one.energy_mj:#.4g} mJ"
            console.print(printable(f"  {figures}  {one.candidate}"))

    best, before = result.best, result.before
    winner = f"\nWinner: {_figures(best)} ({_ORIGINS[best.origin]})"
    console.print(winner, style="bold")
    if before is None:
        if is_known(result.problem):  # a user's own kernel may have had no earlier choice
            console.print("Before: a kernel that failed")
    elif before == best:
        console.print(f"Before: {speed_text(before.time_ms, before.rates)} (the same kernel)")
    else:
        ratio = before.time_ms / best.time_ms
        gain = f"the winner is {ratio:.2f}x as fast"
        if ratio < 1:  # it was excluded, or is a stock library, or the objective is not the time
            gain = f"{1 / ratio:.2f}x as fast as the winner"
        console.print(f"Before: {speed_text(before.time_ms, before.rates)} ({gain})")


def _figures(timed: Timed) -> str:
    energy = f", {timed.metrics[ENERGY]:#.4g} mJ" if ENERGY in timed.metrics else ""
    return speed_text(timed.time_ms, timed.rates) + energy


def _list(
    console: Console, title: str, timed: Sequence[Timed], marked: Timed | None = None
) -> None:
    console.print(f"\n{title}")
    speeds = list(map(_figures, timed))
    for speed, one in zip(speeds, timed, strict=True):
        mark, kernel = "*" if one == marked else " ", Candidate.of(one.variant, one.parameters)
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
