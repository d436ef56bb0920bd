"""The database as a host library sees it."""

import contextlib
import os
import time
from pathlib import Path
from typing import Any

from clgemm_tuner import catalog
from clgemm_tuner.model.entry import Answer
from clgemm_tuner.model.flag import read_flags, refuse_unknown
from clgemm_tuner.store.database import RECHECK_S, DatabaseFolder
from clgemm_tuner.store.fallback import Question

_MOST_REMEMBERED = 1 << 16

catalog.warm_up()  # a host pays for this at its start, not in its first call


class Database:
    """The winners of each device. `folder` defaults to `CLGEMM_TUNER_DATABASE`, else the user's
    data folder. A missing folder is an empty database."""

    def __init__(self, folder: str | os.PathLike[str] | None = None) -> None:
        self._files = DatabaseFolder(folder)
        self._answers: dict[tuple[Any, ...], Answer] = {}
        self._answered_from: object = None
        self._writes, self._recheck_at = 0, 0.0

    @property
    def folder(self) -> Path:
        return self._files.folder

    def lookup(self, device: Any, routine: str, **flags: Any) -> Answer:
        """What the runtime would launch on `device`: a `pyopencl.Device` or a device's name.

        `flags` are those of the routine's command. The answer has `variant`, `parameters` and
        `match`. What other processes store is seen within a tenth of a second.
        """
        if time.monotonic() >= self._recheck_at or DatabaseFolder.writes != self._writes:
            self._forget_if_changed()
        answers, key = (
            self._answers,
            (device, routine, *flags, *flags.values(), *map(type, flags.values())),
        )
        try:
            return answers[key]
        except (KeyError, TypeError):  # what cannot be hashed is refused below
            pass
        found = catalog.routine(routine)
        refuse_unknown([*found.problem_flags, *found.scalar_flags], flags)
        read_flags(found.scalar_flags, flags)  # they bear on no answer, but must be right
        problem = found.read_problem(flags)
        described, sources = self._files.find(device, found)
        found.require(described, problem)
        answer = Question(found, described, problem, found.dense_values(problem)).answer(sources)
        with contextlib.suppress(TypeError):
            answers[key] = answer
        return answer

    def _forget_if_changed(self) -> None:
        writes, (files, faults) = DatabaseFolder.writes, self._files.contents()
        if (files, list(faults)) != self._answered_from or len(self._answers) > _MOST_REMEMBERED:
            self._answers, self._answered_from = {}, (files, list(faults))
        self._writes, self._recheck_at = writes, time.monotonic() + RECHECK_S
