"""Tunes one of the package's routines, and stores the winner."""

import time
from collections.abc import Callable, Mapping
from typing import Any

from clgemm_tuner import catalog
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.flag import read_flags, refuse_unknown
from clgemm_tuner.store.database import DatabaseFolder
from clgemm_tuner.tuning.clblast.tune import prepare_clblast_search
from clgemm_tuner.tuning.device_groups import DeviceRun, with_features
from clgemm_tuner.tuning.options import LIBRARY_FLAG, LIBRARY_FLAGS, TUNING_FLAGS, Options
from clgemm_tuner.tuning.result import Result
from clgemm_tuner.tuning.search_task import run_search, search_everywhere
from clgemm_tuner.tuning.target import Target
from clgemm_tuner.tuning.winner_store import WinnerStore


def tune(routine: str, *, progress: bool | None = None, **flags: Any) -> Result:
    """Search for the fastest kernel of a problem, and store it in the database.

    `flags` are those of the routine's command, such as `m=1024` or `fraction=2048`. Progress is
    shown on a terminal unless `progress` says otherwise. On Ctrl-C, the best kernel so far is
    checked and stored, and then `KeyboardInterrupt` is raised.

    With `library="clblast"`, `xgemm` tunes the installed CLBlast instead, and stores no winner.
    The result then also has `override`, `files` and `beats_stock`.

    With `device="all"` or a `scheduler`, the result is that of the best kind of device, and its
    `others` are those of the other kinds.
    """
    began = time.monotonic()
    options, search = prepare_search(routine, flags, progress)
    return search_everywhere(options, began, search)


def prepare_search(
    name: str, flags: Mapping[str, Any], show_progress: bool | None
) -> tuple[Options, Callable[[DeviceRun], Result]]:
    """Check the flags, and return the options and a function that searches on one device."""
    routine, libraries = catalog.routine(name), catalog.in_libraries(name)
    known = [*routine.problem_flags, *routine.scalar_flags, *TUNING_FLAGS]
    refuse_unknown([*known, *LIBRARY_FLAGS] if libraries else known, flags)
    if library := LIBRARY_FLAG.read(flags.get("library")):
        return prepare_clblast_search(libraries[library], flags, show_progress)
    if flags.get("output") is not None:
        raise UsageError("--output needs --library clblast; give that too, or leave it out")
    options = Options.read(flags, routine.default_fraction)
    problem = routine.read_problem(flags)
    cases = routine.cases(problem, **read_flags(routine.scalar_flags, flags))

    def search(run: DeviceRun) -> Result:
        routine.require(run.group.attached.device, problem)
        database = DatabaseFolder(options.database)
        target = Target(routine, with_features(run.group.attached), problem, cases, database)
        target.require_memory()
        store = WinnerStore(database, target.device)
        return run_search(target, run, routine.describe(problem), show_progress, store)

    return options, search
