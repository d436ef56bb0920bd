"""Checks the folders that an OpenCL compiler writes to.

A driver that cannot write there reports a failed build, or no device at all, without the cause.
"""

import os
import tempfile
from pathlib import Path

from clgemm_tuner.model.device import POCL
from clgemm_tuner.model.errors import MachineError

_BYTES_FOR_A_BUILD = 4 << 20  # PoCL writes about 1 MiB for the largest kernels


def require_writable_folders(platform: str) -> None:
    """Raise MachineError, which names the folder, if this platform's compiler cannot write."""
    folders = {"TMPDIR": _temporary_folder()}
    if platform == POCL:
        folders = {"POCL_CACHE_DIR": _pocl_cache()} | folders
    for variable, folder in folders.items():
        if error := write_error(folder, _BYTES_FOR_A_BUILD):
            raise MachineError(
                f"the OpenCL compiler cannot write to its folder {folder}: {error.strerror}; "
                f"make that disk writable and free some space, or set {variable} to another folder"
            )


def write_error(folder: Path, size: int) -> OSError | None:
    """Write a temporary file of `size` bytes in the folder, and return the error if that fails."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder) as file:
            file.write(bytes(size))
    except OSError as error:
        return error
    return None


def _temporary_folder() -> Path:
    try:
        return Path(os.environ.get("TMPDIR") or tempfile.gettempdir())
    except OSError:  # Python found none that it can write to
        return Path("/tmp")


def _pocl_cache() -> Path:
    """Return the folder that `pocl_cache_init_topdir` chooses."""
    if given := os.environ.get("POCL_CACHE_DIR"):
        return Path(given)
    if caches := os.environ.get("XDG_CACHE_HOME"):
        return Path(caches, "pocl", "kcache")
    if home := os.environ.get("HOME"):
        return Path(home, ".cache", "pocl", "kcache")
    return Path("/tmp/pocl/kcache")
