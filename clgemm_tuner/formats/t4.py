"""Trials in T4, the results format that auto-tuners share."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from clgemm_tuner.formats.files import write_text
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.trial import Candidate, Status, Trial

_INVALIDITY = {
    Status.OK: "correct",
    Status.REJECTED: "constraints",
    Status.BUILD_ERROR: "compile",
    Status.CRASH: "runtime",
    Status.LAUNCH_ERROR: "runtime",
    Status.WRONG: "correctness",
    Status.TIMEOUT: "timeout",
}
_STATUS = {invalidity: status for status, invalidity in _INVALIDITY.items()}


def write(path: Path, trials: Sequence[Trial]) -> None:
    results = [_result(trial) for trial in trials]
    document = {"schema_version": "1.0.0", "metadata": {"timeunit": "milliseconds"}}
    write_text(path, json.dumps({**document, "results": results}, indent=1) + "\n")


def parse(text: str, path: Path, default_variant: str) -> list[Trial]:
    try:
        return [_trial(result, default_variant) for result in json.loads(text)["results"]]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise UsageError(
            f"{path} is not a T4 results file ({error!r}); give one that --t4 wrote, or a CSV"
        ) from error


def _result(trial: Trial) -> dict[str, Any]:
    measurements = [{"name": "time", "value": trial.time_ms, "unit": "ms"}] if trial.ok else []
    return {
        "configuration": {"variant": trial.candidate.variant, **trial.candidate.parameters},
        "times": {"runtimes": trial.samples_ms},
        "invalidity": _INVALIDITY[trial.status],
        "correctness": int(trial.ok),
        "objectives": ["time"],
        "measurements": measurements,
    }


def _trial(result: Any, default_variant: str) -> Trial:
    config = {
        name: value if isinstance(value, int | float) else str(value)
        for name, value in result["configuration"].items()
    }
    candidate = Candidate.of(str(config.pop("variant", default_variant)), config)
    status = _STATUS[result["invalidity"]]
    samples = tuple(map(float, result["times"]["runtimes"])) if status is Status.OK else ()
    if status is Status.OK and not (samples and all(0 < ms < float("inf") for ms in samples)):
        raise ValueError(f"{candidate} is correct, but its runtimes are {samples}")
    return Trial(candidate, status, samples)
