"""Errors that a user can fix. Each message is one line: the cause, and then what to do."""

import itertools
import sys
import traceback
import warnings


class TunerError(Exception):
    """The base class of this package's errors.

    `log` holds the compiler's or the driver's own output, if any. A traceback shows it below the
    message.
    """

    def __init__(self, message: str, log: str = "") -> None:
        super().__init__(message)
        self.log = log
        if log:
            self.add_note(log.rstrip())


class UsageError(TunerError, ValueError):
    """The call, or a file that it names, is wrong."""


class NoEntryError(UsageError, LookupError):
    """A look-up has found no entry for a user's own kernel, which has no default."""


class DatabaseError(TunerError):
    """The database or its journal cannot be read or written."""


class DeviceError(TunerError, RuntimeError):
    """OpenCL has no device that can do the work."""


class MachineError(DeviceError):
    """Something other than a kernel has failed, such as a disk. No failed trial is recorded."""


class DeviceBusyError(TunerError, RuntimeError):
    """Another process has held the device's lock for longer than a run could wait."""


class ClusterError(TunerError, RuntimeError):
    """A Dask cluster cannot be reached, or has no worker that can do the work."""


class TuningError(TunerError, RuntimeError):
    """A search ended without a verified kernel."""


def warn_caller(message: str) -> None:
    """Issue a warning that points at the first caller outside this package."""
    frames = (
        frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(sys._getframe())
    )
    depth = len(list(itertools.takewhile(lambda name: name.startswith("clgemm_tuner."), frames)))
    warnings.warn(message, stacklevel=depth + 1)
