"""The tuner's handle on a child process, which may hang or die at any call."""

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
from typing import Any

from clgemm_tuner.model.trial import CandidateFailure, Status
from clgemm_tuner.tuning.runners.patience import Patience

_LOG_TAIL_BYTES = 4000
_POLL_S = 0.1
_ENDED = object()
_STAGES = {"find": "start", "open": "start", "load": "set-up", "check": "launch"}
_STAGES |= {"compile": "build", "measure": "timing", "burst": "timing", "accuracy": "launch"}


class Child:
    """On Linux the process ends with the thread that made it, so that thread must outlive it."""

    def __init__(self) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (closed by `kill`)
        settings = {
            "PYTHONPATH": os.pathsep.join(os.path.abspath(folder) for folder in sys.path),
            "OPENBLAS_THREAD_TIMEOUT": "4",  # idle threads must not spin beside a timing
        }
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.worker_main"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=os.environ | settings,
            start_new_session=True,  # Ctrl-C is for the tuner alone
        )
        self._replies: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._ending = threading.Lock()
        self._last_words = ""
        threading.Thread(target=self._listen, daemon=True).start()

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def call(self, method: str, *arguments: Any, patience: Patience) -> Any:
        """The station's answer. Raises CandidateFailure, and then may have ended the process."""
        stage = _STAGES.get(method, method)
        assert self._process.stdin is not None
        try:
            with contextlib.suppress(OSError, ValueError):  # it has died, and `_listen` will say so
                self._process.stdin.write(pickle.dumps((method, arguments)))
                self._process.stdin.flush()
            reply = self._reply(method, patience)
        except queue.Empty:
            self.kill()
            log = f"its {stage} took over {patience.limit(method):.3g} s"
            raise CandidateFailure(Status.TIMEOUT, log) from None
        except KeyboardInterrupt:
            self.kill()  # its reply would be taken for the next call's
            raise
        if reply is _ENDED:
            self._replies.put(_ENDED)
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(1)
            self.kill()
            log = f"the process {self._cause_of_death()} in its {stage}\n{self._last_words}"
            raise CandidateFailure(Status.CRASH, log.strip())
        if isinstance(reply, CandidateFailure):
            if reply.spoils_worker:
                self.kill()
            raise reply
        return reply

    def kill(self) -> None:
        with self._ending:
            if self._log.closed:
                return
            if sys.platform != "win32":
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

    def _reply(self, method: str, patience: Patience) -> Any:
        """Counts its waits rather than read the clock, so that time under Ctrl-Z is left out."""
        started, waited = time.monotonic(), 0.0
        while (left := patience.limit(method) - waited) > 0:
            with contextlib.suppress(queue.Empty):
                reply = self._replies.get(timeout=min(left, _POLL_S))
                if reply is None:  # it was done in full
                    patience.note(method, time.monotonic() - started)
                return reply
            waited += _POLL_S
        raise queue.Empty

    def _cause_of_death(self) -> str:
        code = self._process.returncode or 0
        return f"died ({signal.strsignal(-code)})" if code < 0 else f"exited with status {code}"

    def _listen(self) -> None:
        assert self._process.stdout is not None
        # A kernel that tramples its process can garble a reply in any way.
        with self._process.stdout, contextlib.suppress(Exception):
            while True:
                self._replies.put(pickle.load(self._process.stdout))
        self._replies.put(_ENDED)
