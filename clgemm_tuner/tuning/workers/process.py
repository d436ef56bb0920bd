"""Makes calls to a child process, which may hang or die at any of them."""

import contextlib
import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import CancelledError
from typing import IO, Any

from clgemm_tuner.model.errors import MachineError
from clgemm_tuner.model.trial import CandidateFailure, Status
from clgemm_tuner.tuning.workers.timeouts import Timeouts

if sys.platform == "win32":
    from clgemm_tuner.tuning.workers import windows

    _CREATION_FLAGS = windows.CREATION_FLAGS
    _ABORTED = (1, 3, 0xC0000409)  # `abort` exits with 3 if it cannot fail fast
else:
    _CREATION_FLAGS = 0
    _ABORTED = (1, -signal.SIGABRT)

# On Windows, a process that crashes exits with the code of its exception.
_EXCEPTIONS = {
    0x80000003: "Breakpoint",
    0xC0000005: "Access violation",
    0xC000001D: "Illegal instruction",
    0xC0000094: "Division by zero",
    0xC00000FD: "Stack overflow",
    0xC0000374: "Heap corruption",
    0xC0000409: "Aborted",
}
_LOG_TAIL_BYTES = 4000
_POLL_S = 0.1
_ENDED = object()
_STAGES = {"find": "start", "open": "start", "prove": "start", "compile": "build"}
_STAGES |= {"prepare": "set-up", "upload": "set-up", "check": "launch", "accuracy": "launch"}
_STAGES |= {"sample": "timing", "burst": "timing", "power": "timing"}


class ChildProcess:
    """A process that runs a `DeviceSession`. It starts at the first call.

    On Linux it ends with the thread that made that call, so the thread must outlive it.
    """

    def __init__(self) -> None:
        self._ending = threading.Lock()
        self._has_started = self._is_running = False
        self.was_killed = False  # on purpose, so a call that fails says nothing about its kernel

    def _start(self) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (closed by `kill`)
        settings = {
            "PYTHONPATH": os.pathsep.join(os.path.abspath(folder) for folder in sys.path),
            "OPENBLAS_THREAD_TIMEOUT": "4",  # idle threads must not spin beside a timing
        }
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.main"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=os.environ | settings,
            start_new_session=True,  # Ctrl-C is for the tuner alone
            creationflags=_CREATION_FLAGS,  # the same on Windows, which ignores the line above
        )
        if sys.platform == "win32":
            self._job = windows.JobObject(self._process.pid)
        self._replies: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._last_words = ""
        pipe = self._process.stdout, self._replies
        threading.Thread(target=_listen, args=pipe, daemon=True).start()
        self._has_started = self._is_running = True

    def restart(self) -> None:
        """Let the next call start a new process."""
        self._end()
        self._has_started = False

    @property
    def alive(self) -> bool:
        """Whether it can take a call."""
        is_up = self._is_running and self._process.poll() is None
        return not self.was_killed and (is_up or not self._has_started)

    @property
    def aborted(self) -> bool:
        """Whether the process ended itself, as a compiler does when it cannot write a file."""
        return self._process.returncode in _ABORTED

    def call(self, method: str, *arguments: Any, timeouts: Timeouts) -> Any:
        """Call a method of the process's session, and return its result.

        Raise CandidateFailure if the call fails, hangs or crashes, which may end the process.
        Raise CancelledError if another thread kills the process.
        """
        stage = _STAGES.get(method, method)
        with self._ending:
            if self.was_killed:
                raise CancelledError
            if not self._has_started:
                self._start()
        assert self._process.stdin is not None
        try:
            with contextlib.suppress(OSError, ValueError):  # it has died, and `_listen` will say so
                self._process.stdin.write(pickle.dumps((method, arguments)))
                self._process.stdin.flush()
            reply = self._reply(method, timeouts)
        except queue.Empty:
            self._end()
            log = f"its {stage} took over {timeouts.limit(method):.3g} s"
            raise CandidateFailure(Status.TIMEOUT, log) from None
        except KeyboardInterrupt:
            self.kill()  # its reply would be taken for the next call's
            raise
        if self.was_killed:
            raise CancelledError
        if reply is _ENDED:
            self._replies.put(_ENDED)
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(1)
            self._end()
            cause = cause_of_death(self._process.returncode or 0)
            log = f"the process {cause} in its {stage}\n{self._last_words}"
            raise CandidateFailure(Status.CRASH, log.strip())
        if isinstance(reply, CandidateFailure):
            if reply.spoils_worker:
                self._end()
            raise reply
        if isinstance(reply, MachineError):
            self._end()
            raise reply
        return reply

    def kill(self) -> None:
        self.was_killed = True
        self._end()

    def _end(self) -> None:
        with self._ending:
            if not self._is_running:
                return
            self._is_running = False
            if sys.platform == "win32":
                self._job.close()
            else:
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(self._process.pid, signal.SIGKILL)
            self._process.kill()
            # A process stuck in a kernel driver dies only when the driver lets it.
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(30)
            with contextlib.suppress(OSError):
                assert self._process.stdin is not None
                self._process.stdin.close()
            self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - _LOG_TAIL_BYTES))
            self._last_words = self._log.read().decode(errors="replace")
            self._log.close()

    def _reply(self, method: str, timeouts: Timeouts) -> Any:
        """Wait for the reply. The time is counted in polls, which leaves out time under Ctrl-Z."""
        started, waited = time.monotonic(), 0.0
        while (left := timeouts.limit(method) - waited) > 0:
            with contextlib.suppress(queue.Empty):
                reply = self._replies.get(timeout=min(left, _POLL_S))
                if reply is None:  # else it is a result, or a failure
                    timeouts.note(method, time.monotonic() - started)
                return reply
            waited += _POLL_S
        raise queue.Empty


def cause_of_death(code: int) -> str:
    """Return how a process with this return code ended, such as "died (Segmentation fault)"."""
    if code < 0:
        return f"died ({signal.strsignal(-code)})"
    if code >= 0x80000000:
        return f"died ({_EXCEPTIONS.get(code, f'exception 0x{code:X}')})"
    return f"exited with status {code}"


def _listen(stream: IO[bytes], replies: "queue.SimpleQueue[Any]") -> None:
    # A kernel that overwrites its process's memory can garble a reply in any way.
    with stream, contextlib.suppress(Exception):
        while True:
            replies.put(pickle.load(stream))
    replies.put(_ENDED)
