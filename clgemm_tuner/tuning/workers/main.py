"""A worker process: it answers pickled calls to a `DeviceSession` until its parent ends.

It is started as a module, so the user's script or notebook is never run again.
"""

import ctypes
import os
import pickle
import queue
import signal
import sys
import threading
import traceback
from typing import IO, Any

from clgemm_tuner.model.errors import MachineError
from clgemm_tuner.model.trial import CandidateFailure

_PR_SET_PDEATHSIG = 1


def main() -> None:
    requests = os.fdopen(os.dup(0), "rb")
    # Nothing else may use that pipe. On Windows any question about it waits until our read ends,
    # and libraries such as NumPy's ask about the standard input while they are loaded.
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what kernels and drivers print goes to the log
    if sys.platform == "win32":
        from clgemm_tuner.tuning.workers import windows

        windows.update_standard_handles()
        windows.suppress_error_dialogs()
    else:
        # A batch system sends these to every process of a job. Ending would look like a crash.
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM, signal.SIGHUP, signal.SIGINT})
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # crashes are routine here
        # For a driver that hangs while it holds the interpreter, when `_listen` cannot act.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    calls: queue.SimpleQueue[tuple[str, tuple[Any, ...]]] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, calls), daemon=True).start()

    from clgemm_tuner.tuning.workers.session import DeviceSession  # loading a driver can hang too

    session = DeviceSession()
    while True:
        method, arguments = calls.get()
        try:
            reply = getattr(session, method)(*arguments)
        except (CandidateFailure, MachineError) as failure:
            reply = failure
        except Exception as error:  # a kernel's failures come from the driver, or end the process
            message = f"a worker process failed, which is no kernel's fault: {error!r}"
            reply = MachineError(message, traceback.format_exc())
        replies.write(pickle.dumps(reply))
        replies.flush()


def _listen(stream: IO[bytes], calls: "queue.SimpleQueue[Any]") -> None:
    """Pass on the calls, and end the process when the pipe closes because the parent has ended."""
    try:
        while True:
            calls.put(pickle.load(stream))
    except EOFError:
        pass
    except Exception as error:
        print(f"cannot read the tuner's request: {error!r}", file=sys.stderr, flush=True)
    if sys.platform == "win32":
        os.kill(os.getpid(), signal.SIGTERM)  # `_exit` would wait for the driver to unload
    else:
        os.killpg(os.getpid(), signal.SIGKILL)  # with any linker that the driver started
    os._exit(1)


if __name__ == "__main__":
    main()
