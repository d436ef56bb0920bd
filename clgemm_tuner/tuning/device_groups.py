"""Finds the devices that a command's flags name, and runs the command once for each kind."""

import contextlib
import functools
import importlib.util
import logging
import math
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

from clgemm_tuner.model.digest import digest
from clgemm_tuner.model.errors import DeviceError, TunerError, TuningError
from clgemm_tuner.model.printable import printable
from clgemm_tuner.model.steps import Deadline
from clgemm_tuner.runtime.devices import AttachedDevice, cannot_build, choose_device, devices_at
from clgemm_tuner.runtime.features import probed
from clgemm_tuner.store.file_names import readable_name
from clgemm_tuner.tuning.evaluator import Resources
from clgemm_tuner.tuning.executor import Executor, LocalExecutor
from clgemm_tuner.tuning.options import USUAL_TIMEOUT_S, Options
from clgemm_tuner.tuning.workers.worker import fault_in_worker

T = TypeVar("T")
_LEAST_BUDGET_S = 1.0
_SHARE_FOR_THE_WORK = 0.96  # of a budget; the rest is for ending the workers and the command
_LIKELY_TRIALS_A_SECOND = 10  # allowing for the start, which takes longer with more workers
_LOG = logging.getLogger("clgemm_tuner")


@dataclass(frozen=True)
class DeviceGroup:
    """Devices of one kind, which share a search."""

    attached: AttachedDevice  # stands for all of them
    count: int
    executor: Callable[[Resources], Executor]

    @classmethod
    def of_one(cls, attached: AttachedDevice) -> Self:
        return cls(attached, 1, functools.partial(LocalExecutor, attached))

    def __str__(self) -> str:
        return printable(self.attached.device.name) + f" ({self.count} devices)" * (self.count > 1)


@dataclass(frozen=True)
class DeviceRun:
    """One group's part of a command."""

    group: DeviceGroup
    options: Options  # with the group's share of the budget, and its own file names
    began: float  # when that share started, on the monotonic clock
    label: str = ""  # tells its files from those of the other groups, if there are any

    @property
    def budget_s(self) -> float:
        return self.options.budget or math.inf

    @property
    def ends_at(self) -> Deadline:
        """The time by which the work must end, for the command to keep its budget."""
        return Deadline(self.began + self.budget_s * _SHARE_FOR_THE_WORK)

    @property
    def final_timeout_s(self) -> float:
        """The timeout while a winner is selected. A short `--timeout` must not fail an entry."""
        return max(self.options.timeout, USUAL_TIMEOUT_S)

    def own_folder(self, folder: Path) -> Path:
        return folder / self.label

    def executor(self, most_trials: float, **changes: Any) -> Executor:
        """Return an executor with enough workers for the trials that the budget allows.

        `changes` are fields of `Resources`.
        """
        in_the_budget = self.budget_s * _LIKELY_TRIALS_A_SECOND * self.group.count
        trials, options = math.ceil(min(most_trials, in_the_budget)), self.options
        usual = Resources(trials, options.timeout, options.jobs, None, self.budget_s, self.ends_at)
        return self.group.executor(replace(usual, **changes))


@dataclass
class GroupResults(Generic[T]):
    """What a command gave on each kind of device. There is at least one result."""

    results: list[T] = field(default_factory=list)
    failures: list[tuple[DeviceGroup, TunerError]] = field(default_factory=list)
    interrupted: bool = False

    def raise_failures(self) -> None:
        if self.failures:
            names = ", ".join(str(group) for group, _ in self.failures)
            error = self.failures[0][1]
            raise TuningError(f"nothing was tuned on {names}: {error}", error.log)


def run_on_each_kind(
    options: Options,
    began: float,
    work: Callable[[DeviceRun], T],
    was_interrupted: Callable[[T], bool],
) -> GroupResults[T]:
    """Call `work` for each kind in turn. They share the budget evenly, and may fail separately."""
    if not options.asks_for_many:
        result = _run_on_a_working_device(options, began, work)
        return GroupResults([result], interrupted=was_interrupted(result))
    done = GroupResults[T]()
    with _device_groups(options) as groups:
        for group, run in zip(groups, _runs(groups, options, began), strict=True):
            try:
                done.results.append(work(run))
                done.interrupted = was_interrupted(done.results[-1])
            except TunerError as error:
                if len(groups) > 1:
                    _LOG.warning("%s: %s", group, error)
                done.failures.append((group, error))
            except KeyboardInterrupt:
                if not done.results:
                    raise
                done.interrupted = True
            if done.interrupted:
                break
    if not done.results:
        raise done.failures[0][1]
    return done


def with_features(attached: AttachedDevice) -> AttachedDevice:
    """Return the device with all its features probed, as its file in the database records them."""
    if attached.handle is None:  # it is on another machine, which has probed it
        return attached
    return replace(attached, device=probed(attached.handle))


def by_kind(devices: Iterable[AttachedDevice]) -> list[list[AttachedDevice]]:
    """Return the devices in groups that are alike, the best group first."""
    kinds: dict[object, list[AttachedDevice]] = {}
    for one in sorted(devices, key=lambda one: one.rank):
        kinds.setdefault(one.kind_key, []).append(one)
    return list(kinds.values())


def distinct_devices(platform: int | None) -> list[AttachedDevice]:
    """Return this machine's working devices, each once. Raise DeviceError if there is none."""
    listed, found, errors = devices_at(platform, None), dict[object, AttachedDevice](), {}
    with ThreadPoolExecutor(len(listed)) as threads:
        for one, log in zip(listed, threads.map(fault_in_worker, listed), strict=True):
            key = one.hardware, one.device.identity
            if log is None:
                found.setdefault(key, one)
            else:
                errors[key] = cannot_build(one, log)
    if not found:
        raise next(iter(errors.values()))
    for key in errors.keys() - found.keys():
        _LOG.warning("going on without a device: %s", errors[key])
    return list(found.values())


def _run_on_a_working_device(options: Options, began: float, work: Callable[[DeviceRun], T]) -> T:
    """Try the best device first. Testing the devices in advance would take seconds on a GPU."""
    indices = options.platform, options.device_index
    best = choose_device(*indices, fault=lambda _: None)
    try:
        return work(DeviceRun(DeviceGroup.of_one(best), options, began))
    except DeviceError:
        working = choose_device(*indices, fault_in_worker)
        if working.indices == best.indices:
            raise
    _LOG.warning("%s does not work, so going on with %s; `devices` says why", best, working)
    return work(DeviceRun(DeviceGroup.of_one(working), options, began))


@contextlib.contextmanager
def _device_groups(options: Options) -> Iterator[list[DeviceGroup]]:
    """Find the groups for `--device all` or `--scheduler`. Groups of one need no Dask."""
    kinds = [] if options.scheduler else by_kind(distinct_devices(options.platform))
    if kinds and all(len(alike) == 1 for alike in kinds):
        yield [DeviceGroup.of_one(one) for (one,) in kinds]
        return
    if not importlib.util.find_spec("distributed"):
        raise TunerError("tuning on many devices needs Dask; pip install 'clgemm_tuner[cluster]'")
    from clgemm_tuner.tuning.cluster.executor import groups_at, local_group

    with contextlib.ExitStack() as stack:
        found = []
        if options.scheduler:
            found = stack.enter_context(groups_at(options.scheduler, options.budget or math.inf))
        for first, *others in kinds:
            alike = local_group([with_features(first), *others]) if others else None
            found.append(stack.enter_context(alike) if alike else DeviceGroup.of_one(first))
        yield found


def _runs(groups: list[DeviceGroup], options: Options, began: float) -> Iterator[DeviceRun]:
    """Yield each group's run. Its budget is a share of what the earlier ones have left."""
    if len(groups) == 1:
        yield DeviceRun(groups[0], options, began)
        return
    for index, group in enumerate(groups):
        now, budget, attached = time.monotonic(), options.budget, group.attached
        label = f"{readable_name(attached.device)}-{digest(attached.kind_key)[:8]}"
        share = budget and max((began + budget - now) / (len(groups) - index), _LEAST_BUDGET_S)
        csv, t4 = (x and x.with_stem(f"{x.stem}-{label}") for x in (options.csv, options.t4))
        yield DeviceRun(group, replace(options, budget=share, csv=csv, t4=t4), now, label)
