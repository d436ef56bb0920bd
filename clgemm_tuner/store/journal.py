"""Records every finished trial in SQLite, so that an interrupted run can resume."""

import contextlib
import datetime
import json
import os
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.errors import DatabaseError
from clgemm_tuner.model.survey import Survey
from clgemm_tuner.model.trial import Candidate, Status, Trial
from clgemm_tuner.store import replacement, sharing

FORMAT_VERSION = 1
FILE_NAME = "journal.sqlite"
LOCK_TIMEOUT_S = 60

# Every statement names its columns, so that this release can still use a journal to which a later
# release has added a column.
COLUMNS = {
    "settings": "setting, device, platform, compute_units, driver, problem",
    "trials": "setting, variant, parameters, plan, status, samples_ms, log, "
    "runs, timeout_s, finished",
    "powers": "setting, variant, parameters, plan, power_w",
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
    """CREATE TABLE IF NOT EXISTS powers (
        setting TEXT NOT NULL, variant TEXT NOT NULL, parameters TEXT NOT NULL, plan TEXT NOT NULL,
        power_w REAL NOT NULL, PRIMARY KEY (setting, variant, parameters, plan)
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
    """A device and a problem, under which trials are filed.

    `key` is a hash of everything that a trial's result depends on, except for its plan.
    """

    key: str
    device: Device
    problem: str  # as JSON


@dataclass(frozen=True)
class Effort:
    """The timed runs and the time limit that a trial is given.

    A recorded success is reused only if it had at least as many runs, and a recorded timeout only
    if it had at least as long.
    """

    runs: int
    timeout_s: float
    with_power: bool = False  # if so, a success is reused only if its power was measured too


class Journal:
    """A connection to the journal, which reads and writes the trials of one `Setting`."""

    def __init__(self, folder: Path, setting: Setting) -> None:
        self.path = path_to_write(folder)
        self._key = setting.key
        # The setting is written with the first other row, since each commit waits for the disk.
        self._unwritten: Setting | None = setting
        with self._reporting_errors():
            self._sql = sqlite3.connect(self.path, LOCK_TIMEOUT_S, isolation_level="IMMEDIATE")
        try:
            self._open()
        except BaseException:
            self.close()
            raise

    def _open(self) -> None:
        with self._reporting_errors(), self._sql:
            self._sql.execute("BEGIN IMMEDIATE")
            make_tables(self._sql, self.path)

    def close(self) -> None:
        self._sql.close()

    def find(self, candidate: Candidate, plan_key: str, effort: Effort) -> Trial | None:
        """Return the recorded trial of this candidate and plan, or None if it must run again."""
        with self._reporting_errors():
            row = self._sql.execute(
                """SELECT status, samples_ms, log, power_w
                FROM trials LEFT JOIN powers USING (setting, variant, parameters, plan)
                WHERE setting = ? AND variant = ? AND parameters = ? AND plan = ?
                AND (status != 'ok' OR runs >= ?) AND (status != 'timeout' OR timeout_s >= ?)""",
                (self._key, *_columns(candidate), plan_key, effort.runs, effort.timeout_s),
            ).fetchone()
            if not row or (effort.with_power and row[0] == Status.OK and row[3] is None):
                return None
            samples, power_w = tuple(json.loads(row[1])), row[3] if effort.with_power else None
            return Trial(candidate, Status(row[0]), samples, row[2], True, power_w)

    def record(self, trial: Trial, plan_key: str, effort: Effort) -> None:
        outcome = (trial.status.value, json.dumps(trial.samples_ms), trial.log)
        given = (effort.runs, effort.timeout_s)
        with self._reporting_errors(), self._sql:
            self._insert("trials", *_columns(trial.candidate), plan_key, *outcome, *given, _now())
            if trial.power_w is not None:
                self._insert("powers", *_columns(trial.candidate), plan_key, trial.power_w)

    def survey(self) -> Survey | None:
        """Return the recorded results of the device's probe kernels, if there are any."""
        with self._reporting_errors():
            query = "SELECT survey FROM surveys WHERE setting = ?"
            row = self._sql.execute(query, (self._key,)).fetchone()
            return msgspec.json.decode(row[0], type=Survey) if row else None

    def record_survey(self, survey: Survey) -> None:
        with self._reporting_errors(), self._sql:
            self._insert("surveys", msgspec.json.encode(survey).decode(), _now())

    def candidates(self, most: int) -> list[Candidate]:
        """Return up to `most` candidates that were tried with any plan, most recent first."""
        query = (
            "SELECT variant, parameters FROM trials WHERE setting = ? ORDER BY rowid DESC LIMIT ?"
        )
        return self._candidates(query, most)

    def path_of(self, search: str) -> list[Candidate]:
        """Return the candidates that an adaptive search has chosen so far, in order.

        They depend on measured times, so a resumed search could not choose them again by itself.
        """
        query = (
            "SELECT variant, parameters FROM paths WHERE setting = ? AND search = ? ORDER BY rowid"
        )
        return self._candidates(query, search)

    def extend_path(self, search: str, candidate: Candidate) -> None:
        """Append a candidate to those that `path_of` returns."""
        with self._reporting_errors(), self._sql:
            self._insert("paths", search, *_columns(candidate), on_conflict="IGNORE")

    def forget_path(self, search: str) -> None:
        with self._reporting_errors(), self._sql:
            query = "DELETE FROM paths WHERE setting = ? AND search = ?"
            self._sql.execute(query, (self._key, search))

    def _insert(self, table: str, *values: object, on_conflict: str = "REPLACE") -> None:
        if setting := self._unwritten:
            self._unwritten = None
            self._insert("settings", *device_columns(setting.device), setting.problem)
        marks = ", ?" * len(values)
        query = f"INSERT OR {on_conflict} INTO {table} ({COLUMNS[table]}) VALUES (?{marks})"
        self._sql.execute(query, (self._key, *values))

    def _candidates(self, query: str, argument: int | str) -> list[Candidate]:
        with self._reporting_errors():
            rows = self._sql.execute(query, (self._key, argument)).fetchall()
            return [Candidate.of(variant, json.loads(parameters)) for variant, parameters in rows]

    def _reporting_errors(self) -> contextlib.AbstractContextManager[None]:
        return reporting_errors(self.path, "write")


def path_to_read(folder: Path) -> Path:
    """Return this user's own journal if there is one, and otherwise the folder's."""
    own = _own_path(folder)
    return own if os.path.exists(own) else folder / FILE_NAME


def path_to_write(folder: Path) -> Path:
    """Return a journal that this user can write, and make it if it is missing.

    If the folder's journal is another user's and cannot be shared, this user gets a copy. It cannot
    be shared in a sticky folder, where SQLite could not remove what a killed process has left.
    """
    path = path_to_read(folder)
    with reporting_errors(path, "write"):
        folder.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(FileExistsError):  # so that two users cannot both think it theirs
            path.touch(0o644, exist_ok=False)
            sharing.make_readable(path)
        is_read_only = sharing.is_foreign(path) and not os.access(path, os.W_OK)
        if not (is_read_only or sharing.is_protected(path)):
            return path
    own = _own_path(folder)
    with reporting_errors(own, "write"), sharing.locked(own.with_suffix(".lock"), LOCK_TIMEOUT_S):
        if not own.exists():
            _copy(path, own)
    return own


def open_existing(path: Path) -> contextlib.AbstractContextManager[sqlite3.Connection]:
    """Open an existing journal. It is writable, so that SQLite can roll back a killed run."""
    address = f"{path.absolute().as_uri()}?mode=rw"
    return contextlib.closing(sqlite3.connect(address, LOCK_TIMEOUT_S, uri=True))


def trial_from(variant: str, parameters: str, status: str, samples_ms: str, log: str = "") -> Trial:
    """Return the trial that these columns of the table `trials` hold."""
    candidate = Candidate.of(variant, json.loads(parameters))
    return Trial(candidate, Status(status), tuple(json.loads(samples_ms)), log)


def _own_path(folder: Path) -> Path:
    return (folder / FILE_NAME).with_stem(f"journal-{sharing.user_tag()}")


def _copy(source: Path, target: Path) -> None:
    """Copy a journal. If the source cannot be read the copy is empty, which loses only trials."""
    address = f"{source.absolute().as_uri()}?mode=ro"
    with replacement.replacing(target, is_locked=True) as draft:
        draft.write_bytes(b"")
        with (
            contextlib.suppress(sqlite3.Error),
            contextlib.closing(sqlite3.connect(address, LOCK_TIMEOUT_S, uri=True)) as original,
            contextlib.closing(sqlite3.connect(draft)) as copy,
        ):
            original.backup(copy)


def device_columns(device: Device) -> tuple[str, str, int, str]:
    """Return the values that identify the device in the `settings` table."""
    return device.name, device.platform, device.compute_units, device.driver


def version_of(sql: sqlite3.Connection, path: Path) -> int:
    """Return the format version, or 0 for a new journal. Raise DatabaseError if too new."""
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
def reporting_errors(path: Path, verb: str) -> Iterator[None]:
    """Turn the errors of SQLite and of the file system into a DatabaseError."""
    try:
        yield
    except (OSError, sqlite3.OperationalError) as error:
        raise DatabaseError(
            f"cannot {verb} the journal {path}: {error}; "
            "fix that, or name another folder with --database"
        ) from error
    except (sqlite3.DatabaseError, ValueError) as error:
        raise DatabaseError(
            f"the journal {path} is damaged ({error}); move it away; the winners are not in it"
        ) from error


def _now() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")


def _columns(candidate: Candidate) -> tuple[str, str]:
    return candidate.variant, json.dumps(candidate.parameters)
