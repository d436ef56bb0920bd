"""Finds the routines in `tuners/` by name, with the variants that plugins add."""

import functools
import importlib
import pkgutil
from types import ModuleType

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.plan import Plan
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import LibraryRoutine
from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.plugin.discovery import add_plugins, installed_plugins


@functools.cache
def _modules() -> list[ModuleType]:
    package = importlib.import_module("clgemm_tuner.tuners")
    return [
        importlib.import_module(f"{package.__name__}.{found.name}")
        for found in pkgutil.iter_modules(package.__path__)
    ]


@functools.cache
def routines() -> dict[str, LibraryRoutine]:
    found = {one.name: one for module in _modules() for one in getattr(module, "ROUTINES", ())}
    add_plugins(found)
    return found


def warm_up() -> None:
    """Loads no plugin, since one may import whatever is calling this."""
    _modules()
    installed_plugins()


def in_libraries(name: str) -> dict[str, LibraryRoutine]:
    """The routine as other libraries offer it, by the library's name."""
    offers = (offer for module in _modules() for offer in getattr(module, "LIBRARIES", {}).items())
    return {library: one for library, one in offers if one.name == name}


def routine(name: str) -> LibraryRoutine:
    if name not in routines():
        raise UsageError(f"there is no routine {name!r}; the routines are {', '.join(routines())}")
    return routines()[name]


@functools.lru_cache(maxsize=1024)
def shared_plan(device: Device, sizeless: Problem, candidate: Candidate) -> Plan:
    """A plan reads no size, so all the problems with these options have this one."""
    return routine(sizeless.routine).plan(device, sizeless, candidate)
