"""Finds plugins in installed packages and in the files that `CLGEMM_TUNER_PLUGINS` lists."""

import functools
import importlib.metadata
import importlib.util
import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from clgemm_tuner.model.digest import digest
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.routine import LibraryRoutine
from clgemm_tuner.plugin.formulation import Formulation, attach, reporting_errors

ENTRY_POINTS = "clgemm_tuner.formulations"
VARIABLE = "CLGEMM_TUNER_PLUGINS"
_IN_A_FOLDER = "formulations.py"


def add_plugins(routines: Mapping[str, LibraryRoutine]) -> None:
    """Add the plugins' variants to the routines. If one is invalid, raise and add none."""
    variants = {name: dict(routine.variants) for name, routine in routines.items()}
    for origin, module in _modules():
        listed = getattr(module, "FORMULATIONS", None)
        if not isinstance(listed, list | tuple) or not all(
            isinstance(one, Formulation) for one in listed
        ):
            raise UsageError(f"{origin} adds nothing; end it with FORMULATIONS = [YourClass()]")
        for formulation in listed:
            with reporting_errors(origin):
                name, routine = formulation.name, formulation.routine
            if routine not in routines:
                known = ", ".join(routines)
                raise UsageError(f"{origin} is for the routine {routine!r}; give one of {known}")
            if name in variants[routine]:
                raise UsageError(
                    f"{origin} adds {name}, which {routine} already has; rename it, or load it once"
                )
            variants[routine][name] = attach(formulation, routines[routine])
    for name, routine in routines.items():
        routine.variants = variants[name]


@functools.cache
def installed_plugins() -> list[importlib.metadata.EntryPoint]:
    return sorted(importlib.metadata.entry_points(group=ENTRY_POINTS), key=lambda one: one.value)


def _modules() -> Iterator[tuple[str, object]]:
    for point in installed_plugins():
        with reporting_errors(origin := f"the installed plugin {point.value}"):
            module = point.load()
        yield origin, module
    places = filter(None, os.environ.get(VARIABLE, "").split(os.pathsep))
    for path in dict.fromkeys(map(_file_at, places)):
        with reporting_errors(origin := f"the plugin {path}", path.parent):
            module = _imported(path)
        yield origin, module


def _file_at(place: str) -> Path:
    path = Path(place).expanduser().resolve()
    path = path / _IN_A_FOLDER if path.is_dir() else path
    if path.suffix != ".py" or not path.is_file():
        raise UsageError(
            f"{VARIABLE} names {path}, which is not a Python file; "
            f"name one, or a folder with a {_IN_A_FOLDER}"
        )
    return path


def _imported(path: Path) -> object:
    """Import the file as its own package, so that it can import its neighbours without clashes."""
    name, folder = f"clgemm_tuner_plugin_{digest(str(path))[:8]}", [os.fspath(path.parent)]
    spec = importlib.util.spec_from_file_location(name, path, submodule_search_locations=folder)
    assert spec and spec.loader
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
