"""Errors that a user can mend. Each message is one line: the cause, then the mend."""


class TunerError(Exception):
    """Base of this package's errors. `log` holds a compiler's or driver's own words, if any."""

    def __init__(self, message: str, log: str = "") -> None:
        super().__init__(message)
        self.log = log


class UsageError(TunerError, ValueError):
    """The call, or a file that it names, is wrong."""


class DatabaseError(TunerError):
    """The database or its journal cannot be read or written."""


class DeviceError(TunerError, RuntimeError):
    """OpenCL has no device that can do the work."""


class ClusterError(TunerError, RuntimeError):
    """A Dask cluster cannot be reached, or has no worker that can do the work."""


class TuningError(TunerError, RuntimeError):
    """A search ended without a verified kernel."""
