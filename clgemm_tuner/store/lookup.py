"""The public `Database`, through which a program looks up tuned kernels."""

import contextlib
import os
import time
from pathlib import Path
from typing import Any

from clgemm_tuner import catalog
from clgemm_tuner.model.entry import Answer
from clgemm_tuner.model.flag import read_flags, refuse_unknown
from clgemm_tuner.store.database import RECHECK_S, DatabaseFolder
from clgemm_tuner.store.fallback import EntryLookup

_MAX_CACHED_ANSWERS = 1 << 16

catalog.warm_up()  # so that a program pays for this at import, and not in its first call


class Database:
    """The stored winners of each device.

    `folder` defaults to `CLGEMM_TUNER_DATABASE`, or else to the user's data folder. A missing
    folder is an empty database.
    """

    def __init__(self, folder: str | os.PathLike[str] | None = None) -> None:
        self._files = DatabaseFolder(folder)
        self._answers: dict[tuple[Any, ...], Answer] = {}
        self._answered_from: object = None
        self._writes, self._recheck_at = 0, 0.0

    @property
    def folder(self) -> Path:
        return self._files.folder

    def lookup(self, device: Any, routine: str, **flags: Any) -> Answer:
        """Return the kernel that the runtime would launch for a problem.

        `device` is a `pyopencl.Device`, a device's name, PLATFORM:DEVICE, "gpu" or "cpu". `flags`
        are those of the routine's command, such as `m=1024`. The answer has the attributes
        `variant`, `parameters` and `match`. An entry that another process stores is seen within a
        tenth of a second.
        """
        if time.monotonic() >= self._recheck_at or DatabaseFolder.writes != self._writes:
            self._forget_if_changed()
        answers = self._answers
        key = (device, routine, *flags, *flags.values(), *map(type, flags.values()))
        try:
            return answers[key]
        except (KeyError, TypeError):  # an argument that cannot be hashed is refused below
            pass
        found = catalog.routine(routine)
        refuse_unknown([*found.problem_flags, *found.scalar_flags], flags)
        read_flags(found.scalar_flags, flags)  # they do not change the answer, but must be valid
        problem = found.read_problem(flags)
        described, sources = self._files.find(device, found)
        found.require(described, problem)
        answer = EntryLookup(found, described, problem, found.dense_values(problem)).answer(sources)
        with contextlib.suppress(TypeError):
            answers[key] = answer
        return answer

    def _forget_if_changed(self) -> None:
        """Empty the cache of answers if a file has changed, or if the cache is too large."""
        writes, (files, errors) = DatabaseFolder.writes, self._files.contents()
        if (files, list(errors)) != self._answered_from or len(self._answers) > _MAX_CACHED_ANSWERS:
            self._answers, self._answered_from = {}, (files, list(errors))
        self._writes, self._recheck_at = writes, time.monotonic() + RECHECK_S
