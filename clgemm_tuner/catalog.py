"""Finds the routines in `tuners/` by name."""

import functools
import importlib
import pkgutil

from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.routine import LibraryRoutine


@functools.cache
def routines() -> dict[str, LibraryRoutine]:
    package = importlib.import_module("clgemm_tuner.tuners")
    modules = [
        importlib.import_module(f"{package.__name__}.{found.name}")
        for found in pkgutil.iter_modules(package.__path__)
    ]
    return {one.name: one for module in modules for one in getattr(module, "ROUTINES", ())}


def routine(name: str) -> LibraryRoutine:
    if name not in routines():
        raise UsageError(f"there is no routine {name!r}; the routines are {', '.join(routines())}")
    return routines()[name]
