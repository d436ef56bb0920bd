"""A driver's faults, as `bringup` and `check` list them."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from clgemm_tuner.model.fault import Fault


def lines(heading: str, faults: Sequence[Fault], reproducers: Mapping[str, Path]) -> list[str]:
    listed = ["", heading] if faults else []
    for fault in faults:
        times = f"{len(fault.failures):,} times" if fault.failures[1:] else "once"
        listed.append(f"  {fault.status}, {times}: {fault.title}")
        listed += [f"    {reproducers[fault.name]}"] if fault.name in reproducers else []
    return listed


def records(faults: Sequence[Fault], reproducers: Mapping[str, Path]) -> list[dict[str, Any]]:
    return [
        {
            "status": fault.status,
            "cause": fault.title,
            "failures": len(fault.failures),
            "formulations": fault.formulations,
            "reproducer": str(reproducers[fault.name]) if fault.name in reproducers else None,
        }
        for fault in faults
    ]
