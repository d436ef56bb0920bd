"""A worker process: answers pickled calls to a `Station`, until its parent goes away.

It is started as a module, so the user's script or notebook is never run again.
"""

import ctypes
import os
import pickle
import queue
import signal
import sys
import threading
from typing import IO, Any

from clgemm_tuner.model.trial import CandidateFailure

_PR_SET_PDEATHSIG = 1


def main() -> None:
    if sys.platform != "win32":
        # A batch system sends these to all of a job. Ending on one would pass for a crash.
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM, signal.SIGHUP, signal.SIGINT})
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what kernels and drivers print goes to the log
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # crashes are routine here
        # For a driver that hangs while it holds the interpreter, when `_listen` cannot act.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    calls: queue.SimpleQueue[tuple[str, tuple[Any, ...]]] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(os.fdopen(os.dup(0), "rb"), calls), daemon=True).start()

    from clgemm_tuner.tuning.runners.station import Station  # loading a driver can hang too

    station = Station()
    while True:
        method, arguments = calls.get()
        try:
            reply = getattr(station, method)(*arguments)
        except CandidateFailure as failure:
            reply = failure
        replies.write(pickle.dumps(reply))
        replies.flush()


def _listen(stream: IO[bytes], calls: "queue.SimpleQueue[Any]") -> None:
    """The pipe closes when the parent ends, however it ends."""
    try:
        while True:
            calls.put(pickle.load(stream))
    except EOFError:
        pass
    except Exception as error:
        print(f"cannot read the tuner's request: {error!r}", file=sys.stderr, flush=True)
    if sys.platform != "win32":
        os.killpg(os.getpid(), signal.SIGKILL)  # with any linker that the driver started
    os._exit(1)


if __name__ == "__main__":
    main()
