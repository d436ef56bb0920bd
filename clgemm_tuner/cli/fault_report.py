"""Lists a driver's faults, for `bringup` and `check`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from clgemm_tuner.model.fault import Fault

_LINES = 8  # of a log


def lines(heading: str, faults: Sequence[Fault], reproducers: Mapping[str, Path]) -> list[str]:
    listed = ["", heading] if faults else []
    for fault in faults:
        times = f"{len(fault.failures):,} times" if fault.failures[1:] else "once"
        listed.append(f"  {fault.status}, {times}: {fault.title}")
        if fault.name in reproducers:
            listed.append(f"    {reproducers[fault.name]}")
        else:
            listed.append("    There is no reproducer, since it does not fail on its own. Its log:")
            log = fault.failures[0].trial.log
            listed += [f"      {line}" for line in log.splitlines()[:_LINES]]
    return listed


def records(faults: Sequence[Fault], reproducers: Mapping[str, Path]) -> list[dict[str, Any]]:
    return [
        {
            "status": fault.status,
            "cause": fault.title,
            "failures": len(fault.failures),
            "formulations": fault.variants,
            "reproducer": str(reproducers[fault.name]) if fault.name in reproducers else None,
        }
        for fault in faults
    ]
