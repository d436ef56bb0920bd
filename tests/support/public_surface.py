"""What programs may rely on, as data. For a release, run this into its `surface.json`."""

import argparse
import importlib
import inspect
import json

from clgemm_tuner.cli import commands
from clgemm_tuner.interop.hipblaslt import bench_flags

MODULES = ("clgemm_tuner", "clgemm_tuner.blas", "clgemm_tuner.helmholtz", "clgemm_tuner.plugin")
METHODS = ("Database.lookup", "plugin.Formulation.applies", "plugin.Formulation.plan")


def public_names():
    """Each by its path within the package."""
    found = {}
    for module in map(importlib.import_module, MODULES):
        prefix = f"{module.__name__}.".removeprefix("clgemm_tuner.")
        found |= {prefix + name: getattr(module, name) for name in module.__all__}
    for path in METHODS:
        owner, _, name = path.rpartition(".")
        found[path] = getattr(found[owner], name)
    return found


def parameters_of(thing):
    """Those that can be given by position come first, in order."""
    if not callable(thing):
        return []
    return [
        f"{one.kind.name.lower()} {one.replace(annotation=one.empty)}"
        for one in inspect.signature(thing).parameters.values()
    ]


def flags_by_command(parser=None, path=()):
    found = {} if parser else flags_by_command(bench_flags._parser(), ("clgemm-bench",))
    parser = parser or commands.parser()
    found[" ".join(path)] = " ".join(sorted(parser._option_string_actions))
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, inner in action.choices.items():
                found |= flags_by_command(inner, (*path, name))
    return found


if __name__ == "__main__":
    names = {name: parameters_of(thing) for name, thing in public_names().items()}
    print(json.dumps({"names": names, "flags": flags_by_command()}, indent=1))
