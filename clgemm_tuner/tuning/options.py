"""The options of a search, which all tuning commands and functions share."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from clgemm_tuner.model.device_index import (
    DeviceChoice,
    DeviceType,
    parse_choice,
    platform_and_device,
)
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.flag import Flag, duration, one_of, read_flags, real_number, whole_number


def _path(given: Any) -> Path:
    if not isinstance(given, str | os.PathLike):
        raise ValueError("a path")
    return Path(given).expanduser()


def _output_path(given: Any) -> Path:
    path = _path(given)
    if path.is_dir() or not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise ValueError("a file in a folder that exists and can be written")
    return path


def _prior_paths(given: Any) -> tuple[Path, ...]:
    listed = given if isinstance(given, list | tuple) else [given]
    if not all(isinstance(one, str | os.PathLike) for one in listed):
        raise ValueError("a path, or a list of paths")
    paths = tuple(dict.fromkeys(map(_path, listed)))
    if len(paths) > _MOST_PRIORS:
        raise UsageError(f"{len(paths)} priors are too many; give at most {_MOST_PRIORS}")
    return paths


def _pins(given: Any) -> dict[str, Any]:
    if isinstance(given, Mapping):
        return dict(given)
    pairs = [str(pin).partition("=") for pin in ([given] if isinstance(given, str) else given)]
    if not all(name.strip() and value.strip() for name, _, value in pairs):
        raise ValueError("PARAM=VALUE")
    return {name.strip(): value.strip() for name, _, value in pairs}


def _choice_or_all(given: Any) -> DeviceChoice | str:
    if str(given).strip().casefold() == _ALL:
        return _ALL
    try:
        return parse_choice(given)
    except ValueError as error:
        raise ValueError(f"{_ALL}, {error}") from None


def _address(given: Any) -> str:
    if not isinstance(given, str) or not given.strip():
        raise ValueError("an address, such as tcp://node1:8786")
    return given.strip()


_ALL = "all"
_MOST_PRIORS = 16
_DEVICE_HELP = (
    "gpu, cpu, an index, or PLATFORM:DEVICE (default: CLGEMM_TUNER_DEVICE, or the best device)"
)
_FRACTION = real_number(
    "1 or more, since N means one configuration in N (1 tries them all, 200 tries 0.5%)",
    lambda fraction: fraction >= 1,
)

USUAL_TIMEOUT_S = 60.0
DEVICE_FLAGS = (
    Flag("platform", None, whole_number(0), "the index of an OpenCL platform, from `devices`"),
    Flag("device", None, parse_choice, _DEVICE_HELP),
)
PLACE_FLAGS = (
    DEVICE_FLAGS[0],
    Flag("device", None, _choice_or_all, f"{_ALL}, {_DEVICE_HELP}"),
    Flag("scheduler", None, _address, "tune on the devices of the Dask cluster at this address"),
)
DATABASE_FLAG = Flag(
    "database",
    None,
    _path,
    "the database folder (default: CLGEMM_TUNER_DATABASE, or else your user data folder)",
)
LIBRARY_FLAG = Flag(
    "library",
    None,
    one_of("clblast"),
    "clblast tunes the installed CLBlast instead of this package's kernels, by default with a "
    "guided search of 100 trials",
)
OUTPUT_FLAG = Flag(
    "output",
    None,
    _path,
    "with --library, the folder for its result files (default: the current one)",
)
LIBRARY_FLAGS = (LIBRARY_FLAG, OUTPUT_FLAG)
STRATEGY_FLAGS = (
    Flag(
        "strategy",
        None,
        one_of("full", "random", "guided"),
        "full tries every configuration, random tries a sample, and guided chooses each one "
        "from the results so far",
    ),
    Flag("fraction", None, _FRACTION, "try one in FRACTION configurations, chosen at random"),
    Flag(
        "trials",
        None,
        whole_number(1),
        "try at most this many candidates; without --fraction, the search is then guided",
    ),
    Flag("seed", 0, whole_number(0), "the seed for the search's random choices"),
    Flag(
        "prior",
        None,
        _prior_paths,
        "start from the times in this CSV or T4 file, such as another device's; may be repeated; "
        "the strategy then defaults to guided",
    ),
)
TUNING_FLAGS = (
    *STRATEGY_FLAGS,
    Flag(
        "budget",
        None,
        duration,
        "the time limit for the whole run, in seconds or as in 5m or 1h30m; without --fraction, "
        "the search is then guided",
    ),
    Flag("variant", None, str, "search only this kernel variant"),
    Flag("set", None, _pins, "fix one of the parameters that `query` shows; may be repeated"),
    Flag("runs", 10, whole_number(1), "the number of timed samples for each candidate"),
    Flag(
        "timeout",
        USUAL_TIMEOUT_S,
        duration,
        "the time limit to build, check or time one kernel, in seconds or as in 2m",
    ),
    Flag(
        "jobs",
        None,
        whole_number(1, 1024),
        "the number of worker processes for each device (default: from the cores and the memory)",
    ),
    Flag("fresh", False, bool, "measure again, and ignore the trials in the journal"),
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
    prior: tuple[Path, ...] | None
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
    device: int | DeviceType | str | None  # the only string is "all"
    scheduler: str | None
    database: Path | None

    @property
    def asks_for_many(self) -> bool:
        return self.device == _ALL or self.scheduler is not None

    @property
    def device_index(self) -> int | DeviceType | None:
        """Return the `device` argument for `choose_device`: an index, a type, or None for any."""
        return None if isinstance(self.device, str) else self.device

    @classmethod
    def read(cls, given: Mapping[str, Any], default_fraction: float = 1) -> Self:
        """Parse the given flags. If they name no strategy, choose the one that they imply."""
        values = read_flags(TUNING_FLAGS, given)
        if values["device"] != _ALL:
            place = platform_and_device(values["platform"], values["device"])
            values["platform"], values["device"] = place
        names_a_device = values["platform"] is not None or values["device"] not in (None, _ALL)
        if values["scheduler"] and names_a_device:
            raise UsageError(
                "with a scheduler, each Dask worker uses its own default device; leave out the "
                "platform and device, and set CLGEMM_TUNER_DEVICE where each worker starts"
            )
        limited = values["trials"] is not None or values["budget"] is not None
        if values["strategy"] == "full" and values["fraction"] not in (None, 1):
            raise UsageError("strategy full tries every configuration; leave out the fraction")
        if values["prior"]:
            if values["strategy"] not in (None, "guided"):
                raise UsageError(
                    f"strategy {values['strategy']} cannot use a prior; "
                    "leave out the prior, or use strategy guided"
                )
            values["strategy"] = "guided"
        elif values["fraction"] is None and not limited and default_fraction > 1:
            values["fraction"] = default_fraction
        if values["strategy"] is None:
            without_fraction = "guided" if limited else "full"
            values["strategy"] = "random" if values["fraction"] else without_fraction
        return cls(**values)
