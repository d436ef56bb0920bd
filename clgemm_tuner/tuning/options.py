"""The flags of a search, which every tuning command and function shares."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.flag import Flag, one_of, read_flags, real_number, whole_number


def _path(given: Any) -> Path:
    if not isinstance(given, str | os.PathLike):
        raise ValueError("a path")
    return Path(given).expanduser()


def _output_path(given: Any) -> Path:
    path = _path(given)
    if path.is_dir() or not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise ValueError("a file in a folder that exists and can be written")
    return path


def _pins(given: Any) -> dict[str, Any]:
    if isinstance(given, Mapping):
        return dict(given)
    pairs = [str(pin).partition("=") for pin in ([given] if isinstance(given, str) else given)]
    if not all(name.strip() and value.strip() for name, _, value in pairs):
        raise ValueError("PARAM=VALUE")
    return {name.strip(): value.strip() for name, _, value in pairs}


def _index_or_all(given: Any) -> int | str:
    if str(given).strip().casefold() == _ALL:
        return _ALL
    try:
        return whole_number(0)(given)
    except ValueError:
        raise ValueError(f"an index from the `devices` command, or {_ALL}") from None


def _address(given: Any) -> str:
    if not isinstance(given, str) or not given.strip():
        raise ValueError("an address, such as tcp://node1:8786")
    return given.strip()


_ALL = "all"
_SECONDS = real_number("a number of seconds above 0", lambda seconds: seconds > 0)
_FRACTION = real_number(
    "1 or more, since N means one configuration in N (1 tries them all, 200 tries 0.5%)",
    lambda fraction: fraction >= 1,
)

USUAL_TIMEOUT_S = 60.0
DEVICE_FLAGS = (
    Flag("platform", None, whole_number(0), "the platform's index, as `devices` shows it"),
    Flag("device", None, whole_number(0), "the device's index (default: the best that works)"),
)
PLACE_FLAGS = (
    DEVICE_FLAGS[0],
    Flag("device", None, _index_or_all, f"{DEVICE_FLAGS[1].help}, or {_ALL}"),
    Flag("scheduler", None, _address, "tune on the devices of this Dask cluster"),
)
DATABASE_FLAG = Flag(
    "database",
    None,
    _path,
    "the folder of winners and the journal (default: CLGEMM_TUNER_DATABASE, else your data folder)",
)
LIBRARY_FLAG = Flag(
    "library", None, one_of("clblast"), "clblast: tune its GEMM, by default in 100 guided trials"
)
OUTPUT_FLAG = Flag("output", None, _path, "the folder for its result files (default: this one)")
LIBRARY_FLAGS = (LIBRARY_FLAG, OUTPUT_FLAG)
STRATEGY_FLAGS = (
    Flag("strategy", None, one_of("full", "random", "guided"), "full, random or guided"),
    Flag("fraction", None, _FRACTION, "try one in so many configurations, drawn at random"),
    Flag("trials", None, whole_number(1), "the most candidates to try; alone, it means guided"),
    Flag("seed", 0, whole_number(0), "of the random draws"),
)
TUNING_FLAGS = (
    *STRATEGY_FLAGS,
    Flag("budget", None, _SECONDS, "seconds for the whole run; alone, it means guided"),
    Flag("variant", None, str, "search this formulation only"),
    Flag("set", None, _pins, "pin a parameter, as PARAM=VALUE; may be repeated"),
    Flag("runs", 10, whole_number(1), "timed samples of each candidate"),
    Flag(
        "timeout", USUAL_TIMEOUT_S, _SECONDS, "seconds for a candidate to build, and as many to run"
    ),
    Flag("jobs", None, whole_number(1, 1024), "processes that compile, for each device"),
    Flag("fresh", False, bool, "ignore the trials in the journal"),
    Flag("csv", None, _output_path, "write the trials to this CSV file"),
    Flag("t4", None, _output_path, "write the trials to this file in the T4 format"),
    *PLACE_FLAGS,
    DATABASE_FLAG,
)


def tuning_flag(name: str) -> Flag:
    return next(flag for flag in TUNING_FLAGS if flag.name == name)


@dataclass(frozen=True)
class Options:
    """The values of `TUNING_FLAGS`."""

    strategy: str
    fraction: float | None  # for guided, another way to give the number of trials
    trials: int | None
    seed: int
    budget: float | None
    variant: str | None
    set: Mapping[str, Any] | None
    runs: int
    timeout: float
    jobs: int | None
    fresh: bool
    csv: Path | None
    t4: Path | None
    platform: int | None
    device: int | str | None
    scheduler: str | None
    database: Path | None

    @property
    def asks_for_many(self) -> bool:
        return self.device == _ALL or self.scheduler is not None

    @property
    def device_index(self) -> int | None:
        return self.device if isinstance(self.device, int) else None

    @classmethod
    def read(cls, given: Mapping[str, Any], default_fraction: float = 1) -> Self:
        """Also settles the strategy that the flags imply."""
        values = read_flags(TUNING_FLAGS, given)
        has_an_index = values["platform"] is not None or values["device"] not in (None, _ALL)
        if values["scheduler"] and has_an_index:
            raise UsageError(
                "each of a scheduler's workers serves its default device; leave out the platform "
                "and device, and set CLGEMM_TUNER_DEVICE where a worker starts"
            )
        limited = values["trials"] is not None or values["budget"] is not None
        if values["strategy"] == "full" and values["fraction"] not in (None, 1):
            raise UsageError("strategy full tries every configuration; leave out the fraction")
        if values["fraction"] is None and not limited and default_fraction > 1:
            values["fraction"] = default_fraction
        if values["strategy"] is None:
            unsampled = "guided" if limited else "full"
            values["strategy"] = "random" if values["fraction"] else unsampled
        return cls(**values)
