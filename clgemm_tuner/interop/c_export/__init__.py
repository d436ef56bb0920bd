"""Exports the database as C: one header, or the CMake project of the native library.

The C code is in `native/`. The templates here generate the tables and entry points that it needs.
"""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from clgemm_tuner import __version__
from clgemm_tuner.interop.c_export.built_in import BuiltIn
from clgemm_tuner.interop.c_export.entry_points import entry_points
from clgemm_tuner.interop.c_export.own_kernels import OwnKernelRows
from clgemm_tuner.model.template import package_folder, render_from
from clgemm_tuner.store.device_file import DeviceFile
from clgemm_tuner.store.selection import Selection

_FOR_THE_LOOKUP = ("call.h", "definitions.h", "built_in.h")
_FOR_THE_LIBRARY = ("library.h", "clblast_c.c", "clblast.cpp", "blas.c")
_SOURCE_SUFFIXES = (".c", ".h", ".txt")
_INCLUDE = re.compile(r'^#include "(.+)"\n\n?', re.MULTILINE)


def header(files: Sequence[DeviceFile], selection: Selection) -> str:
    """Return the header's text. `files` must be in the database's order, which breaks ties."""
    sources = _sources() | _generated(_FOR_THE_LOOKUP, **_tables(files, selection))

    def included(name: str) -> str:
        """Return a file with its includes replaced by their text, or nothing the second time."""
        text = sources.pop(name, "").replace("#pragma once\n\n", "")
        return _INCLUDE.sub(lambda found: included(found[1]), text) + "\n" * bool(text)

    parts = {"interface": included("lookup/interface.h"), "rest": included("lookup/lookup.h")}
    return _rendered("header.h", **parts)


def library(files: Sequence[DeviceFile], selection: Selection) -> dict[str, str]:
    """Return the files of the native library's project, by their paths in it."""
    lookup = _generated(_FOR_THE_LOOKUP, **_tables(files, selection))
    return _sources() | lookup | _generated(_FOR_THE_LIBRARY, entry_points=entry_points())


def _tables(files: Sequence[DeviceFile], selection: Selection) -> dict[str, Any]:
    built_in = BuiltIn(files, selection)
    return {"built_in": built_in, "own": OwnKernelRows(files, built_in.entries.file_numbers)}


def _sources() -> dict[str, str]:
    folder = package_folder("native")
    paths = sorted(one for one in folder.rglob("*") if one.suffix in _SOURCE_SUFFIXES)
    return {one.relative_to(folder).as_posix(): one.read_text("utf-8") for one in paths}


def _generated(names: Sequence[str], **values: Any) -> dict[str, str]:
    return {f"generated/{name}": _rendered(name, **values) for name in names}


def _rendered(name: str, **values: Any) -> str:
    return render_from(Path(__file__).with_name(f"{name}.mako"), version=__version__, **values)
