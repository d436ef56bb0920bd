"""Reads and writes trials in T4, the JSON format for results that auto-tuners share."""

import json
import math
import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from clgemm_tuner.interop.files import read_text, warn, write_text
from clgemm_tuner.interop.values import ms_per, parameter_value, to_ms
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.trial import ENERGY, POWER, TIME, Candidate, Status, Trial

_INVALIDITY = {
    Status.OK: "correct",
    Status.REJECTED: "constraints",
    Status.BUILD_ERROR: "compile",
    Status.CRASH: "runtime",
    Status.LAUNCH_ERROR: "runtime",
    Status.WRONG: "correctness",
    Status.TIMEOUT: "timeout",
}
STATUS_OF_INVALIDITY = {invalidity: status for status, invalidity in _INVALIDITY.items()}
_UNITS = {POWER: "W", ENERGY: "mJ"}
_SAME_UNIT_FACTOR = 30  # times within this factor have the same unit, since units differ by 1000
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError)


def write(
    path: Path, trials: Sequence[Trial], objective: str = "", with_variant: bool = True
) -> None:
    """Write the trials. With `with_variant`, a configuration has its variant as a parameter."""
    results = [_result(trial, objective, with_variant) for trial in trials]
    document = {"schema_version": "1.0.0", "metadata": {"timeunit": "milliseconds"}}
    write_text(path, json.dumps({**document, "results": results}, indent=1) + "\n")


def is_results_file(path: Path) -> bool:
    """Return whether the file is T4, whichever tuner wrote it."""
    try:
        return {"schema_version", "results"} <= set(json.loads(read_text(path)).keys())
    except (ValueError, AttributeError, RecursionError):
        return False


def parse(text: str, path: Path, default_variant: str) -> list[Trial]:
    """Return the trials, with their times in milliseconds."""
    try:
        document = json.loads(text)
        unit, notes = _file_unit(document), set[str]()
        trials = [_trial(one, default_variant, unit, notes) for one in document["results"]]
    except json.JSONDecodeError as error:
        raise UsageError(
            f"{path}, line {error.lineno}: this is not JSON ({error.msg}); fix it"
        ) from None
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None
    except _MALFORMED as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise UsageError(
            f"{path} is not a T4 results file ({cause}); give one that --t4 wrote, or a CSV"
        ) from error
    for note in sorted(notes):
        warn(path, note)
    return trials


def _result(trial: Trial, objective: str, with_variant: bool) -> dict[str, Any]:
    measurements = [{"name": "time", "value": trial.time_ms, "unit": "ms"}] if trial.ok else []
    measurements += [
        {"name": name, "value": value, "unit": _UNITS.get(name, "")}
        for name, value in trial.metrics
        if math.isfinite(value)  # JSON has no other numbers
    ]
    variant = {"variant": trial.candidate.variant} if with_variant else {}
    return {
        "configuration": variant | trial.candidate.parameters,
        "times": {"runtimes": trial.samples_ms},
        "invalidity": _INVALIDITY[trial.status],
        "correctness": int(trial.ok),
        "objectives": ["time" if objective in ("", TIME) else objective],
        "measurements": measurements,
    }


def _file_unit(document: Mapping[str, Any]) -> str:
    members = {**document, **(document.get("metadata") or {})}
    units = (x for key, x in members.items() if key.replace("_", "").casefold() == "timeunit")
    return str(next(units, None) or "")


def _trial(result: Any, default_variant: str, file_unit: str, notes: set[str]) -> Trial:
    config = {  # KTT writes numbers as text
        name: value if isinstance(value, int | float) else parameter_value(str(value))
        for name, value in result["configuration"].items()
    }
    candidate = Candidate.of(str(config.pop("variant", default_variant)), config)
    status = STATUS_OF_INVALIDITY[result["invalidity"]]
    if status is Status.OK and result.get("correctness") == 0:
        status = Status.WRONG
    if status is not Status.OK:
        return Trial(candidate, status)
    if others := [str(name) for name in result.get("objectives") or () if name != "time"]:
        notes.add(f"the objective {', '.join(others)} was ignored; replay minimises the time")
    samples = _samples_ms(result, file_unit, notes)
    if not (samples and all(0 < ms < math.inf for ms in samples)):
        raise ValueError(f"{candidate} is correct, but its runtimes are {samples}")
    return Trial(candidate, status, samples)


def _samples_ms(result: Any, file_unit: str, notes: set[str]) -> tuple[float, ...]:
    """Return a result's times in milliseconds.

    The file's unit applies to `runtimes`. A measurement named `time` may have its own unit.
    """
    times = [float(time) for time in result["times"].get("runtimes") or ()]
    measurements = result.get("measurements") or ()
    measured: Mapping[str, Any] = next((x for x in measurements if x.get("name") == "time"), {})
    value, own_unit, unit = measured.get("value"), measured.get("unit"), file_unit
    if isinstance(value, int | float) and not times:
        times, unit = [value], own_unit or file_unit
    elif own_unit and times and _ms_per(own_unit) != _ms_per(file_unit):
        middle = statistics.median(times)
        if (
            not isinstance(value, int | float)
            or middle / _SAME_UNIT_FACTOR < value < middle * _SAME_UNIT_FACTOR
        ):
            # The same numbers are given two units. Trust the one that is not "ms", since tools
            # write that by default.
            unit = own_unit if _ms_per(file_unit) == 1 else file_unit
            if file_unit:
                notes.add(f"times are stated in both {file_unit} and {own_unit}; {unit} was used")
    return tuple(to_ms(time, _ms_per(unit)) for time in times)


def _ms_per(unit: str) -> float:
    if (ms := ms_per(unit or "ms")) is None:
        raise UsageError(f"the time unit {unit!r} is not known; give s, ms, us or ns")
    return ms
