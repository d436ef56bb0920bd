"""Reads and edits the journal as a whole: the trials and probe results of every device."""

import contextlib
import functools
import json
import sqlite3
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import msgspec

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.fault import Failure
from clgemm_tuner.model.naming import platform_key
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.survey import PROBING, Survey
from clgemm_tuner.model.trial import Candidate, Trial
from clgemm_tuner.store import journal
from clgemm_tuner.store.sources import has_name
from clgemm_tuner.store.validation import own_problem_from, problem_from

_DEVICE = "device, platform, compute_units, driver"
_TRIALS = f"""SELECT {_DEVICE}, problem, setting, variant, parameters, plan, status, samples_ms,
    log, finished FROM trials JOIN settings USING (setting) ORDER BY finished, trials.rowid"""
_POWERS = "SELECT setting, variant, parameters, plan, power_w FROM powers"
_FORGET_FAILURES = "DELETE FROM main.trials WHERE setting = ? AND status != 'ok'"
_SURVEYS = f"""SELECT {_DEVICE}, survey, finished
    FROM surveys JOIN settings USING (setting) ORDER BY finished"""


@dataclass
class History:
    """What the journal has for one device under one driver."""

    device: str
    platform: str
    compute_units: int
    driver: str
    trials: dict[Problem, list[Trial]] = field(default_factory=dict)  # in order of finishing
    # The digest of each candidate's latest plan.
    plans: dict[tuple[Problem, Candidate], str] = field(default_factory=dict)
    # Those of users' own kernels: each candidate's latest, with the latest source and arguments.
    kernel_trials: dict[Problem, list[Trial]] = field(default_factory=dict)
    survey: Survey | None = None
    latest: str = ""  # the time of the last trial or probe, in ISO 8601

    @classmethod
    def empty(cls, device: Device) -> Self:
        return cls(*journal.device_columns(device))

    def is_of(self, device: Device) -> bool:
        """Return whether this history belongs to the device, under any driver."""
        is_same_kind = (platform_key(self.platform), self.compute_units) == device.identity[1:]
        return is_same_kind and has_name(device, self.device)

    @property
    def failures(self) -> list[Failure]:
        """Return the failed probes, and the candidates whose latest trial failed."""
        probes = {PROBING: self.survey.failures} if self.survey else {}
        return [
            Failure(problem, trial)
            for problem, trials in {**probes, **self.trials}.items()
            for trial in {one.candidate: one for one in trials}.values()
            if not trial.ok
        ]


def histories(folder: Path) -> list[History]:
    """Return the history of each device and driver, most recent first.

    A missing journal counts as empty.
    """
    path, found = journal.path_to_read(folder), dict[tuple[Any, ...], History]()
    problem_of = functools.cache(lambda text: problem_from(json.loads(text)))
    own_problem_of = functools.cache(lambda text: own_problem_from(json.loads(text)))
    by_setting = defaultdict[str, dict[Candidate, Trial]](dict)  # of users' own kernels
    latest_settings: dict[tuple[tuple[Any, ...], Problem], str] = {}

    def history_until(device: list[Any], finished: str) -> History:
        history = found.setdefault(tuple(device), History(*device))
        history.latest = max(history.latest, finished)
        return history

    if not path.exists():
        return []
    with journal.reporting_errors(path, "read"), journal.open_existing(path) as sql:
        journal.version_of(sql, path)
        tables = {name for (name,) in sql.execute("SELECT name FROM sqlite_master")}
        powers = {row[:-1]: row[-1] for row in (sql.execute(_POWERS) if "powers" in tables else ())}
        for row in sql.execute(_TRIALS) if "trials" in tables else ():
            *device, text, setting, variant, parameters, plan, status, samples, log, finished = row
            trial = journal.trial_from(variant, parameters, status, samples, log)
            if problem := problem_of(text):
                history = history_until(device, finished)
                history.trials.setdefault(problem, []).append(trial)
                history.plans[problem, trial.candidate] = plan
            elif problem := own_problem_of(text):
                history_until(device, finished)
                latest_settings[tuple(device), problem] = setting
                power_w = powers.get((setting, variant, parameters, plan))
                by_setting[setting][trial.candidate] = replace(trial, power_w=power_w)
        for (key, problem), setting in latest_settings.items():
            found[key].kernel_trials[problem] = list(by_setting[setting].values())
        for *device, text, finished in sql.execute(_SURVEYS) if "surveys" in tables else ():
            history_until(device, finished).survey = msgspec.json.decode(text, type=Survey)
    return sorted(found.values(), key=lambda one: one.latest, reverse=True)


def history_of(folder: Path, device: Device) -> History:
    """Return the history of the device under its current driver."""
    own = (one for one in histories(folder) if one.is_of(device) and one.driver == device.driver)
    return next(own, History.empty(device))


def forget_failures(folder: Path, device: Device, of: Callable[[Problem], bool]) -> None:
    """Delete the failed trials of the problems that `of` accepts.

    This is for a driver that has changed without changing its version.
    """
    path = journal.path_to_write(folder)
    with journal.reporting_errors(path, "write"), journal.open_existing(path) as sql, sql:
        query = f"SELECT setting, problem FROM settings WHERE ({_DEVICE}) = (?, ?, ?, ?)"
        for setting, problem_json in sql.execute(query, journal.device_columns(device)).fetchall():
            if (problem := problem_from(json.loads(problem_json))) and of(problem):
                sql.execute(_FORGET_FAILURES, (setting,))


def copy_history(source: Path, target: Path, device: Device) -> None:
    """Add the device's part of one folder's journal to the journal of another folder."""
    path = journal.path_to_write(target)
    with journal.reporting_errors(path, "write"), contextlib.closing(sqlite3.connect(path)) as sql:
        journal.make_tables(sql, path)
        sql.execute("ATTACH DATABASE ? AS source", (str(journal.path_to_read(source)),))
        query = (
            f"SELECT setting, problem FROM source.settings WHERE ({_DEVICE}) = (?, ?, ?, driver)"
        )
        settings = sql.execute(query, journal.device_columns(device)[:3])
        own = [
            (setting,)
            for setting, problem_json in settings.fetchall()
            if (named := json.loads(problem_json)) == PROBING.to_json() or problem_from(named)
        ]
        with sql:
            sql.executemany(_FORGET_FAILURES, own)
            for table in ("settings", "trials", "surveys"):
                columns = journal.COLUMNS[table]
                rows = f"SELECT {columns} FROM source.{table} WHERE setting = ? ORDER BY rowid"
                sql.executemany(f"INSERT OR REPLACE INTO main.{table} ({columns}) {rows}", own)
