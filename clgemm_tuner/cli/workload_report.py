"""What `workload` says at its end: each shape before and after, and the total."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from rich.console import Console

from clgemm_tuner.cli.output import aligned, unrunnable_lines
from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.tuning.progress import ms_text, rate_text
from clgemm_tuner.tuning.result import count_by_status
from clgemm_tuner.tuning.workload.shape_tuning import ShapeTuning
from clgemm_tuner.tuning.workload.tune import Tuned

_HEADINGS = ("shape", "calls", "before ms", "after ms", "speed-up", "GFLOPS", "winner")
_FOR_THE_START = 1.2


def show(tuned: Tuned, path: Path, console: Console) -> None:
    done = [one for one in tuned.tunings if one.winner]
    if done:
        calls, (before, after) = sum(one.subject.shape.count for one in done), _totals(done)
        total = ("total", f"{calls:,}", *_times(before, after), "", "")
        console.print("\n" + aligned([_HEADINGS, *map(_row, done), total], "<>>>>><"))
        trials = [trial for one in done for trial in one.trials.values()]
        tally = ", ".join(
            f"{count:,} {status}" for status, count in count_by_status(trials).items()
        )
        reused = sum(trial.reused for trial in trials)
        console.print(
            f"\nTried {len(trials):,}: {tally}" + f"; {reused:,} from the journal" * bool(reused)
        )
        console.print(f"Stored in {path}")
    if tuned.kept:
        console.print(f"{len(tuned.kept):,} more keep their entries from an earlier run.")
    if tuned.interrupted:
        console.print(
            f"\nInterrupted with {len(tuned.untuned):,} untuned. Run the command again to go on."
        )
    elif tuned.untuned:
        console.print(
            f"\nThe budget was too short for {len(tuned.untuned):,} of the shapes. Run the "
            "command again to go on; the dearest needs a budget of over "
            f"{math.ceil(tuned.least_budget * _FOR_THE_START):,} s."
        )
    for line in unrunnable_lines(tuned.unrunnable):
        console.print(line)


def document(tuned: Tuned) -> dict[str, Any]:
    done = [one for one in tuned.tunings if one.winner]
    before, after = _totals(done)
    return {
        "shapes": [_record(one) for one in done],
        "total": {"before_ms": before, "after_ms": after},
        "untuned": [one.subject.problem.to_json() for one in tuned.untuned],
        "kept": [one.subject.problem.to_json() for one in tuned.kept],
        "unrunnable": [asdict(one) for one in tuned.unrunnable],
        "interrupted": tuned.interrupted,
    }


def _totals(tunings: Sequence[ShapeTuning]) -> tuple[float, float]:
    """Over all the calls. A kernel that failed before counts as no slower than the winner."""
    before = after = 0.0
    for one in tunings:
        assert one.winner
        before += one.subject.shape.count * (one.before_ms or one.winner.time_ms)
        after += one.subject.shape.count * one.winner.time_ms
    return before, after


def _times(before: float | None, after: float) -> tuple[str, str, str]:
    if not before:
        return "failed", ms_text(after), ""
    return ms_text(before), ms_text(after), f"{before / after:.2f}x"


def _row(tuning: ShapeTuning) -> tuple[str, ...]:
    subject, winner = tuning.subject, tuning.winner
    assert winner
    gflops = subject.rates(winner.time_ms).get("gflops")
    split = winner.candidate.parameters.get("split_k", 1)
    return (
        subject.routine.describe(subject.problem),
        f"{subject.shape.count:,}",
        *_times(tuning.before_ms, winner.time_ms),
        rate_text(gflops) if gflops else "",
        winner.candidate.variant + f", split_k={split}" * (split not in (0, 1)),
    )


def _record(tuning: ShapeTuning) -> dict[str, Any]:
    subject, trials = tuning.subject, list(tuning.trials.values())

    def timed(candidate: Candidate, ms: float | None) -> dict[str, Any]:
        kernel = {"variant": candidate.variant, "parameters": candidate.parameters, "time_ms": ms}
        return kernel | (subject.rates(ms) if ms else {})

    assert tuning.winner
    return {
        "problem": subject.problem.to_json(),
        "count": subject.shape.count,
        "before": timed(tuning.before.candidate, tuning.before_ms) | {"match": tuning.before.match},
        "best": timed(tuning.winner.candidate, tuning.winner.time_ms),
        "trials": count_by_status(trials),
        "reused": sum(trial.reused for trial in trials),
    }
