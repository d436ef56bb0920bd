"""Every finished trial, in SQLite, so that no run loses its work."""

import contextlib
import datetime
import json
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.errors import DatabaseError
from clgemm_tuner.model.survey import Survey
from clgemm_tuner.model.trial import Candidate, Status, Trial

FORMAT_VERSION = 1
FILE_NAME = "journal.sqlite"
LOCK_PATIENCE_S = 60

# Statements name their columns, so that one more does not lock this release out.
COLUMNS = {
    "settings": "setting, device, platform, compute_units, driver, problem",
    "trials": "setting, variant, parameters, plan, status, samples_ms, log, "
    "runs, timeout_s, finished",
    "paths": "setting, search, variant, parameters",
    "surveys": "setting, survey, finished",
}
_TABLES = (
    """CREATE TABLE IF NOT EXISTS settings (
        setting TEXT PRIMARY KEY, device TEXT NOT NULL, platform TEXT NOT NULL,
        compute_units INTEGER NOT NULL, driver TEXT NOT NULL, problem TEXT NOT NULL
    )""",
    """CREATE TABLE IF NOT EXISTS trials (
        setting TEXT NOT NULL, variant TEXT NOT NULL, parameters TEXT NOT NULL, plan TEXT NOT NULL,
        status TEXT NOT NULL, samples_ms TEXT NOT NULL, log TEXT NOT NULL,
        runs INTEGER NOT NULL, timeout_s REAL NOT NULL, finished TEXT NOT NULL,
        PRIMARY KEY (setting, variant, parameters, plan)
    )""",
    """CREATE TABLE IF NOT EXISTS paths (
        setting TEXT NOT NULL, search TEXT NOT NULL,
        variant TEXT NOT NULL, parameters TEXT NOT NULL,
        UNIQUE (setting, search, variant, parameters)
    )""",
    """CREATE TABLE IF NOT EXISTS surveys (
        setting TEXT PRIMARY KEY, survey TEXT NOT NULL, finished TEXT NOT NULL
    )""",
)


@dataclass(frozen=True)
class Setting:
    """All that a trial's result depends on, apart from its plan."""

    key: str
    device: Device
    problem: str  # as JSON


@dataclass(frozen=True)
class Effort:
    """What a trial is given. A recorded one is reused if it was given no less."""

    runs: int
    timeout_s: float


class Journal:
    """The trials of one setting."""

    def __init__(self, folder: Path, setting: Setting) -> None:
        self.path = folder / FILE_NAME
        self._key = setting.key
        with self._explained():
            folder.mkdir(parents=True, exist_ok=True)
            self._sql = sqlite3.connect(self.path, LOCK_PATIENCE_S, isolation_level="IMMEDIATE")
        try:
            self._open(setting)
        except BaseException:
            self.close()
            raise

    def _open(self, setting: Setting) -> None:
        with self._explained(), self._sql:
            self._sql.execute("BEGIN IMMEDIATE")
            make_tables(self._sql, self.path)
            self._insert("settings", *device_columns(setting.device), setting.problem)

    def close(self) -> None:
        self._sql.close()

    def find(self, candidate: Candidate, plan_key: str, effort: Effort) -> Trial | None:
        with self._explained():
            row = self._sql.execute(
                """SELECT status, samples_ms, log FROM trials
                WHERE setting = ? AND variant = ? AND parameters = ? AND plan = ?
                AND (status != 'ok' OR runs >= ?) AND (status != 'timeout' OR timeout_s >= ?)""",
                (self._key, *_columns(candidate), plan_key, effort.runs, effort.timeout_s),
            ).fetchone()
            return row and Trial(
                candidate, Status(row[0]), tuple(json.loads(row[1])), row[2], reused=True
            )

    def record(self, trial: Trial, plan_key: str, effort: Effort) -> None:
        outcome = (trial.status.value, json.dumps(trial.samples_ms), trial.log)
        given = (effort.runs, effort.timeout_s)
        with self._explained(), self._sql:
            self._insert("trials", *_columns(trial.candidate), plan_key, *outcome, *given, _now())

    def survey(self) -> Survey | None:
        with self._explained():
            query = "SELECT survey FROM surveys WHERE setting = ?"
            row = self._sql.execute(query, (self._key,)).fetchone()
            return msgspec.json.decode(row[0], type=Survey) if row else None

    def record_survey(self, survey: Survey) -> None:
        with self._explained(), self._sql:
            self._insert("surveys", msgspec.json.encode(survey).decode(), _now())

    def candidates(self, most: int) -> list[Candidate]:
        """Those tried last in this setting, under whatever plan."""
        query = (
            "SELECT variant, parameters FROM trials WHERE setting = ? ORDER BY rowid DESC LIMIT ?"
        )
        return self._candidates(query, most)

    def path_of(self, search: str) -> list[Candidate]:
        """What an adaptive search has asked for so far, which it could not work out again."""
        query = (
            "SELECT variant, parameters FROM paths WHERE setting = ? AND search = ? ORDER BY rowid"
        )
        return self._candidates(query, search)

    def extend_path(self, search: str, candidate: Candidate) -> None:
        with self._explained(), self._sql:
            self._insert("paths", search, *_columns(candidate), if_there="IGNORE")

    def forget_path(self, search: str) -> None:
        with self._explained(), self._sql:
            query = "DELETE FROM paths WHERE setting = ? AND search = ?"
            self._sql.execute(query, (self._key, search))

    def _insert(self, table: str, *values: object, if_there: str = "REPLACE") -> None:
        marks = ", ?" * len(values)
        query = f"INSERT OR {if_there} INTO {table} ({COLUMNS[table]}) VALUES (?{marks})"
        self._sql.execute(query, (self._key, *values))

    def _candidates(self, query: str, argument: int | str) -> list[Candidate]:
        with self._explained():
            rows = self._sql.execute(query, (self._key, argument)).fetchall()
            return [Candidate.of(variant, json.loads(parameters)) for variant, parameters in rows]

    def _explained(self) -> contextlib.AbstractContextManager[None]:
        return explained(self.path, "write")


def device_columns(device: Device) -> tuple[str, str, int, str]:
    return device.name, device.platform, device.compute_units, device.driver


def version_of(sql: sqlite3.Connection, path: Path) -> int:
    """0 for a new journal. Raises DatabaseError for one of a later release."""
    (version,) = sql.execute("PRAGMA user_version").fetchone()
    if version > FORMAT_VERSION:
        raise DatabaseError(
            f"{path} has format version {version}, newer than this release's "
            f"{FORMAT_VERSION}; upgrade clgemm_tuner"
        )
    return int(version)


def make_tables(sql: sqlite3.Connection, path: Path) -> None:
    if not version_of(sql, path):
        sql.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
    for table in _TABLES:
        sql.execute(table)


@contextlib.contextmanager
def explained(path: Path, verb: str) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.OperationalError) as error:
        raise DatabaseError(
            f"cannot {verb} the journal {path}: {error}; "
            "mend that, or name another folder with --database"
        ) from error
    except (sqlite3.DatabaseError, ValueError) as error:
        raise DatabaseError(
            f"the journal {path} is damaged ({error}); move it away, which loses no winner"
        ) from error


def _now() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")


def _columns(candidate: Candidate) -> tuple[str, str]:
    return candidate.variant, json.dumps(candidate.parameters)
