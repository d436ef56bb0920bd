"""Tunes the routines of the catalog, and stores their winners."""

import time
from collections.abc import Mapping
from typing import Any

from clgemm_tuner import catalog
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.flag import read_flags, refuse_unknown
from clgemm_tuner.store.database import DatabaseFolder
from clgemm_tuner.tuning.clblast.tune import clblast_job
from clgemm_tuner.tuning.device_choice import with_features
from clgemm_tuner.tuning.job import Job
from clgemm_tuner.tuning.keeper import DatabaseKeeper
from clgemm_tuner.tuning.options import LIBRARY_FLAG, LIBRARY_FLAGS, TUNING_FLAGS, Options
from clgemm_tuner.tuning.result import Result
from clgemm_tuner.tuning.run import Run
from clgemm_tuner.tuning.subject import Subject
from clgemm_tuner.tuning.tour import Visit


def tune(routine: str, *, progress: bool | None = None, **flags: Any) -> Result:
    """Searches for the fastest kernel of a problem, and stores it in the database.

    `flags` are those of the routine's command, such as `m=1024` or `fraction=2048`. Progress is
    shown on a terminal unless `progress` says otherwise. On Ctrl-C the best kernel so far is
    checked and stored before `KeyboardInterrupt` goes on.

    With `library="clblast"`, `xgemm` tunes the installed CLBlast instead, and stores no winner.
    The result then also has `override`, `files` and `beats_stock`.

    With `device="all"` or a `scheduler`, the result is of the best kind of device, and its
    `others` are those of the other kinds.
    """
    began = time.monotonic()
    return job_of(routine, flags, progress).everywhere(began)


def job_of(name: str, flags: Mapping[str, Any], show_progress: bool | None) -> Job:
    routine, libraries = catalog.routine(name), catalog.in_libraries(name)
    known = [*routine.problem_flags, *routine.scalar_flags, *TUNING_FLAGS]
    refuse_unknown([*known, *LIBRARY_FLAGS] if libraries else known, flags)
    if library := LIBRARY_FLAG.read(flags.get("library")):
        return clblast_job(libraries[library], flags, show_progress)
    if flags.get("output") is not None:
        raise UsageError("output is for a library's result files; give a library, or leave it out")
    options = Options.read(flags, routine.default_fraction)
    problem = routine.read_problem(flags)
    cases = routine.cases(problem, **read_flags(routine.scalar_flags, flags))

    def tune_on(visit: Visit) -> Result:
        attached = visit.fleet.attached
        routine.require(attached.device, problem)
        subject = Subject(routine, with_features(attached), problem, cases)
        subject.require_memory()
        keeper = DatabaseKeeper(DatabaseFolder(options.database), routine, subject)
        return Run(subject, keeper, visit).finish(routine.describe(problem), show_progress)

    return Job(options, tune_on)
