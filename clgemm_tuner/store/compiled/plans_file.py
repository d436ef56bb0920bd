"""Writes a device's compiled plans beside its file, for the native library to read.

The first section has the entries. Each further one has the plans of one winner, so a write renders
only the winners that are new. docs/native.md describes the format.
"""

import contextlib
import functools
import hashlib
import os
import struct
import warnings
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import clgemm_tuner
from clgemm_tuner import catalog
from clgemm_tuner.model.entry import Entry
from clgemm_tuner.model.errors import TunerError, UsageError
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.template import package_folder
from clgemm_tuner.store import file_names, replacement, sharing
from clgemm_tuner.store.compiled.device_classes import DeviceClass
from clgemm_tuner.store.compiled.entries import EntryRows
from clgemm_tuner.store.compiled.forms import forms_served_by
from clgemm_tuner.store.compiled.kernel_sets import KernelSetRows, candidate_id
from clgemm_tuner.store.compiled.plans import MOST_ARGUMENTS, MOST_SCRATCH
from clgemm_tuner.store.compiled.tables import Section, id_of, padded
from clgemm_tuner.store.device_file import DeviceFile

FORMAT_VERSION = 1
_MAGIC = b"CLGTPLAN"
_START = struct.Struct("8s2I")  # the magic, the version, and the CRC-32 of all that follows
_RELEASE = struct.Struct("Q")
_RECORD = struct.Struct("2Q")  # a record's key, and the size of its contents
_SOURCES, _ENTRIES = 0, 1  # the keys of the first two records
_SOURCE = struct.Struct("256s2I")  # a device file's name, size and CRC-32
_WRITTEN: dict[Path, bytes] = {}  # the SHA-256 of what this process last wrote to each file


def write(path: Path, files: Sequence[DeviceFile], reuse: bool = True) -> int:
    """Compile the entries of one device's files, and return how many the library can use.

    With nothing to use, there is no file. With `reuse`, plans are taken from the old file if this
    code rendered them.
    """
    sources = _sources(path, files)
    winners = _Winners(files[0], dict(_records_in(path)) if reuse else {})
    entries = EntryRows(index := Section(), files, winners.position)
    forms = (form for kind in entries.by_kind for form in forms_served_by(kind))
    for stored in dict.fromkeys(catalog.routine(x.routine).stored_and_implied(x)[0] for x in forms):
        entries.relate(stored)
    if index.entries or index.calibrations:
        records = {_SOURCES: sources, _ENTRIES: bytes(index), **winners.sections}
        # The library would refuse a file that others may write.
        replacement.replace_durably(path, contents := _contents(records), mode=0o644)
        _WRITTEN[path] = hashlib.sha256(contents).digest()
    else:
        replacement.remove(path)
    return len(index.entries)


class _Winners:
    """The sections that hold the winners' plans, by keys that cover all that a plan depends on."""

    def __init__(self, file: DeviceFile, old: Mapping[int, bytes]) -> None:
        self._device, self._old = file.device, old
        self._setting = id_of(_code_stamp(), repr(DeviceClass.of(file.device).device))
        self.sections: dict[int, bytes] = {}
        self._positions: dict[int, int | None] = {}

    def position(self, entry: Entry) -> int | None:
        """Return the index of the winner's section, counted from that of the entries.

        Return None if the library cannot run the winner.
        """
        forms = _planned_forms(entry.problem.sizeless)
        key = id_of(self._setting, forms, candidate_id(entry.candidate))
        if key not in self._positions:
            self._positions[key] = None
            if section := self._section_for(key, entry, forms):
                self.sections[key] = section
                self._positions[key] = len(self.sections)
        return self._positions[key]

    def _section_for(self, key: int, entry: Entry, forms: Sequence[Problem]) -> bytes | None:
        """Return the old file's section, or else a new one.

        The key does not cover a plugin's code, so its winners are rendered again if it is loaded.
        """
        variant = catalog.routine(entry.problem.routine).variants.get(entry.candidate.variant)
        if key in self._old and not (variant and variant.is_plugin):
            return self._old[key]
        try:
            return self._rendered(entry, forms)
        except TunerError as error:
            warnings.warn(
                f"the native library will not run {entry.candidate}: {error}", stacklevel=1
            )
            return None

    def _rendered(self, entry: Entry, forms: Sequence[Problem]) -> bytes | None:
        rows = KernelSetRows(section := Section())
        used_features = catalog.routine(entry.problem.routine).feature_names
        device_class = DeviceClass.of(self._device, used_features)
        for form in forms:
            rows.add(device_class, form, [entry.candidate], with_defaults=False)
        if rows.plans.most_arguments > MOST_ARGUMENTS or rows.plans.most_scratch > MOST_SCRATCH:
            limits = f"{MOST_ARGUMENTS} arguments or {MOST_SCRATCH} scratch buffers"
            raise UsageError(f"its plan has more than {limits}")
        return bytes(section) if section.choices else None


@functools.lru_cache(maxsize=1024)
def _planned_forms(kind: Problem) -> tuple[Problem, ...]:
    return tuple(
        dict.fromkeys(map(catalog.routine(kind.routine).planned_as, forms_served_by(kind)))
    )


@functools.cache
def _code_stamp() -> int:
    """Return a number that changes with the code that makes plans.

    It is made of paths and times, so that another installation's plans are never reused.
    """
    folders = map(package_folder, ("kernels", "tuners", "model", "store"))
    paths = sorted(x for one in folders for x in one.rglob("*") if x.suffix in (".py", ".mako"))
    return id_of(clgemm_tuner.__version__, *((str(x), x.stat().st_mtime_ns) for x in paths))


def _sources(path: Path, files: Sequence[DeviceFile]) -> bytes:
    """Return what shows the library that the plans are stale: a checksum of each device file."""
    named = path.parent.glob(f"*-{file_names.fingerprint(files[0].device)}.json")
    paths = sorted({*(x for x in named if not x.name.startswith(".")), *(x.path for x in files)})
    contents = ((os.fsencode(one.name), one.read_bytes()) for one in paths)
    return b"".join(_SOURCE.pack(name, len(x), zlib.crc32(x)) for name, x in contents)


def _is_trusted(path: Path, contents: bytes) -> bool:
    """Return whether no other user can have written these contents of the file.

    Permissions cannot show that on Windows, or on a file system that has none. There, only what
    this process wrote is trusted, so that a run does not render every winner at each write.
    """
    return sharing.is_private(path) or hashlib.sha256(contents).digest() == _WRITTEN.get(path)


def _records_in(path: Path) -> Iterator[tuple[int, bytes]]:
    """Yield the records of a file that is whole, and that no other user can have changed."""
    with contextlib.suppress(OSError, struct.error):
        contents, at = path.read_bytes(), _START.size
        if not _is_trusted(path, contents):
            return
        if _START.unpack_from(contents) != (_MAGIC, FORMAT_VERSION, zlib.crc32(contents[at:])):
            return
        at += _RELEASE.size
        while at < len(contents):
            key, size = _RECORD.unpack_from(contents, at)
            at += _RECORD.size + size
            yield key, contents[at - size : at]


def _contents(records: Mapping[int, bytes]) -> bytes:
    parts = (_RECORD.pack(key, len(padded(x))) + padded(x) for key, x in records.items())
    rest = _RELEASE.pack(release_number()) + b"".join(parts)
    return _START.pack(_MAGIC, FORMAT_VERSION, zlib.crc32(rest)) + rest


def release_number() -> int:
    """Return the package's version as one number, which grows with each release."""
    major, minor, patch = map(int, clgemm_tuner.__version__.split(".")[:3])
    return (major * 1000 + minor) * 1000 + patch
