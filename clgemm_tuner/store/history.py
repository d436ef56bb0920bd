"""The journal as a whole: every device's trials and surveys."""

import contextlib
import functools
import json
import sqlite3
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import msgspec

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.fault import Failure
from clgemm_tuner.model.naming import platform_key
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.survey import PROBING, Survey
from clgemm_tuner.model.trial import Candidate, Status, Trial
from clgemm_tuner.store import journal
from clgemm_tuner.store.kinship import has_name
from clgemm_tuner.store.vetting import problem_from

_DEVICE = "device, platform, compute_units, driver"
_TRIALS = f"""SELECT {_DEVICE}, problem, variant, parameters, plan, status, samples_ms, log,
    finished FROM trials JOIN settings USING (setting) ORDER BY finished, trials.rowid"""
_FORGET_FAILURES = "DELETE FROM main.trials WHERE setting = ? AND status != 'ok'"
_SURVEYS = f"""SELECT {_DEVICE}, survey, finished
    FROM surveys JOIN settings USING (setting) ORDER BY finished"""


@dataclass
class History:
    """Of one device under one driver. Trials of users' own kernels are left out."""

    device: str
    platform: str
    compute_units: int
    driver: str
    trials: dict[Problem, list[Trial]] = field(default_factory=dict)  # as they finished
    plans: dict[tuple[Problem, Candidate], str] = field(default_factory=dict)  # the latest's digest
    survey: Survey | None = None
    latest: str = ""  # ISO 8601

    @classmethod
    def empty(cls, device: Device) -> Self:
        return cls(*journal.device_columns(device))

    def is_of(self, device: Device) -> bool:
        """Under whatever driver."""
        is_alike = (platform_key(self.platform), self.compute_units) == device.identity[1:]
        return is_alike and has_name(device, self.device)

    @property
    def failures(self) -> list[Failure]:
        """Only a candidate's latest trial counts."""
        probes = {PROBING: self.survey.failures} if self.survey else {}
        return [
            Failure(problem, trial)
            for problem, trials in {**probes, **self.trials}.items()
            for trial in {one.candidate: one for one in trials}.values()
            if not trial.ok
        ]


def histories(folder: Path) -> list[History]:
    """The latest first. A missing journal is an empty one."""
    path, found = folder / journal.FILE_NAME, dict[tuple[Any, ...], History]()
    problem_of = functools.cache(lambda text: problem_from(json.loads(text)))

    def history_until(device: list[Any], finished: str) -> History:
        history = found.setdefault(tuple(device), History(*device))
        history.latest = max(history.latest, finished)
        return history

    if not path.exists():
        return []
    with journal.explained(path, "read"), contextlib.closing(_opened(path)) as sql:
        journal.version_of(sql, path)
        tables = {name for (name,) in sql.execute("SELECT name FROM sqlite_master")}
        for row in sql.execute(_TRIALS) if "trials" in tables else ():
            *device, spelt, variant, parameters, plan, status, samples, log, finished = row
            if problem := problem_of(spelt):
                candidate = Candidate.of(variant, json.loads(parameters))
                trial = Trial(candidate, Status(status), tuple(json.loads(samples)), log)
                history = history_until(device, finished)
                history.trials.setdefault(problem, []).append(trial)
                history.plans[problem, candidate] = plan
        for *device, text, finished in sql.execute(_SURVEYS) if "surveys" in tables else ():
            history_until(device, finished).survey = msgspec.json.decode(text, type=Survey)
    return sorted(found.values(), key=lambda one: one.latest, reverse=True)


def history_of(folder: Path, device: Device) -> History:
    """Under its present driver."""
    own = (one for one in histories(folder) if one.is_of(device) and one.driver == device.driver)
    return next(own, History.empty(device))


def forget_failures(folder: Path, device: Device, of: Callable[[Problem], bool]) -> None:
    """For a driver that has changed and kept its version."""
    path = folder / journal.FILE_NAME
    with journal.explained(path, "write"), contextlib.closing(_opened(path)) as sql, sql:
        query = f"SELECT setting, problem FROM settings WHERE ({_DEVICE}) = (?, ?, ?, ?)"
        for setting, spelt in sql.execute(query, journal.device_columns(device)).fetchall():
            if (problem := problem_from(json.loads(spelt))) and of(problem):
                sql.execute(_FORGET_FAILURES, (setting,))


def copy_history(source: Path, target: Path, device: Device) -> None:
    """Adds a device's part of one folder's journal to another's."""
    path = target / journal.FILE_NAME
    with journal.explained(path, "write"), contextlib.closing(sqlite3.connect(path)) as sql:
        journal.make_tables(sql, path)
        sql.execute("ATTACH DATABASE ? AS source", (str(source / journal.FILE_NAME),))
        query = (
            f"SELECT setting, problem FROM source.settings WHERE ({_DEVICE}) = (?, ?, ?, driver)"
        )
        settings = sql.execute(query, journal.device_columns(device)[:3])
        own = [
            (setting,)
            for setting, spelt in settings.fetchall()
            if (named := json.loads(spelt)) == PROBING.to_json() or problem_from(named)
        ]
        with sql:
            sql.executemany(_FORGET_FAILURES, own)
            for table in ("settings", "trials", "surveys"):
                columns = journal.COLUMNS[table]
                rows = f"SELECT {columns} FROM source.{table} WHERE setting = ? ORDER BY rowid"
                sql.executemany(f"INSERT OR REPLACE INTO main.{table} ({columns}) {rows}", own)


def _opened(path: Path) -> sqlite3.Connection:
    """Never creates it. It may write, to roll back what a killed run has left."""
    return sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", journal.LOCK_PATIENCE_S, uri=True)
