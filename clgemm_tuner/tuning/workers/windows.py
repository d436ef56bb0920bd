"""What a worker process needs on Windows, which has no sessions and no signals."""

import ctypes
import sys
from ctypes import wintypes

assert sys.platform == "win32"

# A worker has a hidden console of its own, so it gets neither Ctrl-C nor Ctrl-Break.
CREATION_FLAGS = 0x200 | 0x8000000  # CREATE_NEW_PROCESS_GROUP and CREATE_NO_WINDOW
_NO_ERROR_DIALOGS = 0x1 | 0x2  # SEM_FAILCRITICALERRORS and SEM_NOGPFAULTERRORBOX
_STANDARD_HANDLES = (-10, -11)  # STD_INPUT_HANDLE and STD_OUTPUT_HANDLE
_MAY_JOIN_A_JOB = 0x1 | 0x100  # PROCESS_TERMINATE and PROCESS_SET_QUOTA
_EXTENDED_LIMIT_INFORMATION = 9
_KILL_ON_JOB_CLOSE = 0x2000

_kernel32 = ctypes.WinDLL("kernel32")
_kernel32.CreateJobObjectW.restype = _kernel32.OpenProcess.restype = wintypes.HANDLE


class _BasicLimits(ctypes.Structure):
    """JOBOBJECT_BASIC_LIMIT_INFORMATION."""

    _fields_ = (
        ("time_limits", ctypes.c_int64 * 2),
        ("flags", wintypes.DWORD),
        ("working_set_limits", ctypes.c_size_t * 2),
        ("process_limit", wintypes.DWORD),
        ("affinity", ctypes.c_size_t),
        ("priority_classes", wintypes.DWORD * 2),
    )


class _Limits(ctypes.Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION."""

    _fields_ = (
        ("basic", _BasicLimits),
        ("io_counters", ctypes.c_uint64 * 6),
        ("memory", ctypes.c_size_t * 4),
    )


class JobObject:
    """Ends a process, and those that it starts, at `close` or when this process ends in any way.

    If the system refuses the job, the worker still ends when it is killed or its pipe closes.
    """

    def __init__(self, pid: int) -> None:
        self._handle = wintypes.HANDLE(_kernel32.CreateJobObjectW(None, None))
        limits = _Limits(_BasicLimits(flags=_KILL_ON_JOB_CLOSE))
        _kernel32.SetInformationJobObject(
            self._handle, _EXTENDED_LIMIT_INFORMATION, ctypes.byref(limits), ctypes.sizeof(limits)
        )
        process = wintypes.HANDLE(_kernel32.OpenProcess(_MAY_JOIN_A_JOB, False, pid))
        _kernel32.AssignProcessToJobObject(self._handle, process)
        _kernel32.CloseHandle(process)

    def close(self) -> None:
        _kernel32.CloseHandle(self._handle)


def suppress_error_dialogs() -> None:
    """Make a crash end this process at once. While a dialog waited, it would look like a hang."""
    _kernel32.SetErrorMode(_NO_ERROR_DIALOGS)


def update_standard_handles() -> None:
    """Point the standard handles at descriptors 0 and 1, which `dup2` omits in pythonw.exe."""
    import msvcrt

    for descriptor, name in enumerate(_STANDARD_HANDLES):
        _kernel32.SetStdHandle(name, wintypes.HANDLE(msvcrt.get_osfhandle(descriptor)))
