"""Keeps built programs on disk, for drivers that have no cache of their own.

PyOpenCL's cache would do this too, but it takes a lock file, which a killed worker leaves behind.
Here a file appears in one rename, so there is no lock. A file that cannot be read or written only
costs a build.
"""

import contextlib
import hashlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import platformdirs
from pyopencl.characterize import has_src_build_cache

from clgemm_tuner.model.digest import digest
from clgemm_tuner.store.replacement import replacing

_CHECKSUM_BYTES = hashlib.sha256().digest_size


def path_for(device: Any, source: str, options: Sequence[str]) -> Path | None:
    """Return the file for this build, or None if it must not be cached."""
    if has_src_build_cache(device) or os.environ.get("PYOPENCL_NO_CACHE", "0") != "0":
        return None
    # The key does not cover included files, and a binary has no information on its arguments.
    if "include" in source or "-cl-kernel-arg-info" in options:
        return None
    driver = (device.platform.version, device.name, device.version, device.driver_version)
    folder = platformdirs.user_cache_path("clgemm_tuner", appauthor=False)
    return folder / digest(driver, source, tuple(options))


def load(path: Path) -> bytes | None:
    """Return the binary, or None if the file is missing or damaged."""
    try:
        contents = path.read_bytes()
    except OSError:
        return None
    checksum, binary = contents[:_CHECKSUM_BYTES], contents[_CHECKSUM_BYTES:]
    return binary if hashlib.sha256(binary).digest() == checksum else None


def store(path: Path, binary: bytes) -> None:
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path, wait_s=0) as draft:  # a file that is in use holds this build already
            draft.write_bytes(hashlib.sha256(binary).digest() + binary)
