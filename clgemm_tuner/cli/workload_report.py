"""What `workload` prints at its end: each shape before and after, and the total."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from rich.console import Console

from clgemm_tuner.cli.output import aligned, unrunnable_lines
from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.store.validation import described
from clgemm_tuner.tuning.progress import ms_text, rate_text
from clgemm_tuner.tuning.result import count_by_status, status_tally
from clgemm_tuner.tuning.shape_task import ShapeTask
from clgemm_tuner.tuning.workload import WorkloadResult

_HEADINGS = ("shape", "calls", "before ms", "after ms", "speed-up", "GFLOPS", "winner")
_MARGIN = 1.2


def show(tuned: WorkloadResult, path: Path, console: Console) -> None:
    done = [one for one in tuned.tasks if one.winner]
    if done:
        calls, (before, after) = sum(one.target.shape.count for one in done), _totals(done)
        total = ("total", f"{calls:,}", *_times(before, after), "", "")
        console.print("\n" + aligned([_HEADINGS, *map(_row, done), total], "<>>>>><"))
        trials = [trial for one in done for trial in one.trials.values()]
        tally = status_tally(trials)
        reused = sum(trial.reused for trial in trials)
        console.print(
            f"\nTried {len(trials):,}: {tally}" + f"; {reused:,} from the journal" * bool(reused)
        )
        console.print(f"Stored in {path}")
    if tuned.kept:
        console.print(f"{len(tuned.kept):,} more keep their entries from an earlier run.")
    for entry in tuned.withdrawn:
        console.print(f"Removed the entry for {described(entry.problem)}: its kernel was wrong.")
    if tuned.interrupted:
        console.print(
            f"\nInterrupted with {len(tuned.untuned):,} untuned. Run the command again to go on."
        )
    elif tuned.untuned:
        console.print(
            f"\nThe budget was too short for {len(tuned.untuned):,} of the shapes. Run the "
            "command again to go on; tuning all of those needs a budget of about "
            f"{math.ceil(tuned.seconds_for_the_rest * _MARGIN):,} s."
        )
    if grouped := tuned.grouped:
        console.print(
            f"{len(grouped):,} of those are similar to a tuned shape, and can use its winner."
        )
    for line in unrunnable_lines(tuned.unrunnable):
        console.print(line)


def document(tuned: WorkloadResult) -> dict[str, Any]:
    done = [one for one in tuned.tasks if one.winner]
    before, after = _totals(done)
    return {
        "shapes": [_record(one) for one in done],
        "total": {"before_ms": before, "after_ms": after},
        "untuned": [one.target.problem.to_json() for one in tuned.untuned],
        "grouped": [one.target.problem.to_json() for one in tuned.grouped],
        "kept": [one.target.problem.to_json() for one in tuned.kept],
        "withdrawn": [one.problem.to_json() for one in tuned.withdrawn],
        "unrunnable": [asdict(one) for one in tuned.unrunnable],
        "interrupted": tuned.interrupted,
    }


def _totals(tasks: Sequence[ShapeTask]) -> tuple[float, float]:
    """Return all the calls' time before and after. A kernel that failed counts as the winner."""
    before = after = 0.0
    for one in tasks:
        assert one.winner
        before += one.target.shape.count * (one.before_ms or one.winner.time_ms)
        after += one.target.shape.count * one.winner.time_ms
    return before, after


def _times(before: float | None, after: float) -> tuple[str, str, str]:
    if not before:
        return "failed", ms_text(after), ""
    return ms_text(before), ms_text(after), f"{before / after:.2f}x"


def _row(task: ShapeTask) -> tuple[str, ...]:
    target, winner = task.target, task.winner
    assert winner
    gflops = target.rates(winner.time_ms).get("gflops")
    split = winner.candidate.parameters.get("split_k", 1)
    return (
        target.routine.describe(target.problem),
        f"{target.shape.count:,}",
        *_times(task.before_ms, winner.time_ms),
        rate_text(gflops) if gflops else "",
        winner.candidate.variant + f", split_k={split}" * (split not in (0, 1)),
    )


def _record(task: ShapeTask) -> dict[str, Any]:
    target, trials = task.target, list(task.trials.values())

    def timed(candidate: Candidate, ms: float | None) -> dict[str, Any]:
        kernel = {"variant": candidate.variant, "parameters": candidate.parameters, "time_ms": ms}
        return kernel | (target.rates(ms) if ms else {})

    assert task.winner
    return {
        "problem": target.problem.to_json(),
        "count": target.shape.count,
        "before": timed(task.before.candidate, task.before_ms) | {"match": task.before.match},
        "best": timed(task.winner.candidate, task.winner.time_ms),
        "trials": count_by_status(trials),
        "reused": sum(trial.reused for trial in trials),
    }
