"""Reads the journal's trials of the same routine on other sizes, drivers and devices.

The work does not grow with the number of trials in the journal. Each setting is read once, and
only the nearest few have their trials read, up to a limit.
"""

import json
import math
import sqlite3
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.trial import Trial
from clgemm_tuner.store import journal

_MOST_SETTINGS = 20_000  # the latest of a routine, among which the nearest are found
_MOST_EXAMINED = 32  # the nearest settings, of which some may have too few trials
_LEAST_SUCCESSES = 2  # a single time does not say which configurations are better
_RANKED_FOR_EACH_READ = 20  # the fastest trials are sought among so many times as many
# Distances are counted in doublings of a size.
_OTHER_OPTION, _OTHER_DEVICE, _OTHER_DRIVER = 2.0, 3.0, 0.5

_SETTINGS = """SELECT rowid, setting, problem, device, platform, compute_units, driver
    FROM settings WHERE rowid > ? AND instr(problem, ?) ORDER BY rowid DESC LIMIT ?"""
# The cast reads a trial's first sample, which is enough to tell the fast ones.
_TRIALS = """WITH latest AS (
        SELECT rowid AS id FROM trials WHERE setting = :setting
        AND variant IN (SELECT value FROM json_each(:variants)) ORDER BY rowid DESC LIMIT :ranked
    ), fastest AS (
        SELECT rowid AS id FROM trials WHERE rowid IN latest AND status = 'ok'
        ORDER BY CAST(substr(samples_ms, 2) AS REAL) LIMIT :most / 2
    )
    SELECT variant, parameters, status, samples_ms FROM trials WHERE rowid IN (
        SELECT id FROM latest ORDER BY id IN fastest DESC, id DESC LIMIT :most
    ) ORDER BY rowid"""


class RelatedTrials:
    """Finds the settings of one routine that are nearest to a given one, and reads their trials.

    It sees what is added to the journal between calls, so one instance serves a whole workload.
    """

    def __init__(self, folder: Path, routine: str) -> None:
        self._folder, self._routine = folder, routine
        self._last_row = 0
        self._keys: dict[str, None] = {}  # of the settings, in the order of the arrays below
        self._kinds: dict[tuple[Any, ...], int] = {}  # numbers each device with its options
        self._kind_of = np.zeros(0, np.int64)
        self._log_sizes = np.zeros((0, 0))

    def nearest(
        self,
        setting: journal.Setting,
        problem: Problem,
        variants: Collection[str],
        most_settings: int,
        most_trials: int,
    ) -> list[list[Trial]]:
        """Return the variants' trials for each of the nearest other settings, nearest first.

        A setting with over `most_trials` gives its fastest and its latest. Every call must be for
        a problem with the same names of sizes.
        """
        path, found = journal.path_to_read(self._folder), list[list[Trial]]()
        if not path.exists():
            return found
        limits = {"most": most_trials, "ranked": most_trials * _RANKED_FOR_EACH_READ}
        query = {"variants": json.dumps(list(variants)), **limits}
        with journal.reporting_errors(path, "read"), journal.open_existing(path) as sql:
            if not journal.version_of(sql, path):  # another process is making its tables
                return found
            self._read_new_settings(sql, list(problem.sizes))
            for key in self._nearest_keys(setting, problem):
                rows = sql.execute(_TRIALS, {"setting": key, **query})
                read = (journal.trial_from(*row) for row in rows)
                trials = list({one.candidate: one for one in read}.values())
                if sum(one.ok for one in trials) >= _LEAST_SUCCESSES:
                    found.append(trials)
                if len(found) == most_settings:
                    break
        return found

    def _read_new_settings(self, sql: sqlite3.Connection, size_names: list[str]) -> None:
        arguments = self._last_row, json.dumps(self._routine), _MOST_SETTINGS
        kinds, log_sizes = [], []
        for row, key, text, *device in sql.execute(_SETTINGS, arguments).fetchall():
            self._last_row = max(self._last_row, row)
            if key not in self._keys and (fields := json.loads(text))["routine"] == self._routine:
                self._keys[key] = None
                log_sizes.append([_log_size(fields.pop(name, None)) for name in size_names])
                kind = *device, json.dumps(fields, sort_keys=True)
                kinds.append(self._kinds.setdefault(kind, len(self._kinds)))
        if kinds:
            earlier = self._log_sizes.reshape(len(self._kind_of), len(size_names))
            self._log_sizes = np.vstack([earlier, log_sizes])
            self._kind_of = np.append(self._kind_of, kinds)

    def _nearest_keys(self, setting: journal.Setting, problem: Problem) -> list[str]:
        if not self._keys:
            return []
        *own_device, own_driver = journal.device_columns(setting.device)
        own_options, of_kinds = problem.sizeless.to_json(), []
        for *device, driver, text in self._kinds:
            options = json.loads(text)
            differing = sum(options.get(x) != own_options.get(x) for x in {*options, *own_options})
            elsewhere = _OTHER_DRIVER * (driver != own_driver)
            elsewhere = elsewhere if device == own_device else _OTHER_DEVICE
            of_kinds.append(elsewhere + _OTHER_OPTION * differing)
        doublings = abs(self._log_sizes - [_log_size(x) for x in problem.sizes.values()]).sum(1)
        order = np.argsort(doublings + np.array(of_kinds)[self._kind_of], kind="stable")
        keys = list(self._keys)
        return [keys[x] for x in order[:_MOST_EXAMINED] if keys[x] != setting.key]


def _log_size(size: object) -> float:
    """Return the logarithm of a size. One that is missing, or is not a number, counts as 1."""
    return math.log2(max(size, 1)) if isinstance(size, int | float) else 0.0
