"""Lets one thread drive many tuning tasks.

Code that has to wait for a device is written as a generator. It yields a `Wait`, and is resumed
by the scheduler, or by `run_steps`. It may be resumed early, so it waits in a loop.
"""

import math
import time
from collections.abc import Collection, Generator
from concurrent import futures
from concurrent.futures import Future
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")
# On Windows, Ctrl-C does not end a wait for another thread, and takes effect only after it.
LONGEST_WAIT_S = 0.2


class Wait(NamedTuple):
    """A request to be resumed when any of the futures is done, or at a time on the clock."""

    futures: Collection[Future[Any]]
    until: float = math.inf


Steps = Generator[Wait, None, T]


class Clock:
    """The monotonic clock. Tests replace it, so that they need not wait."""

    def now(self) -> float:
        return time.monotonic()

    def wait(self, wait: Wait) -> None:
        # `futures.wait` does not count a cancelled future as done until its executor says so.
        while wait.futures and not any(future.done() for future in wait.futures):
            if (seconds := wait.until - self.now()) <= 0:
                return
            futures.wait(wait.futures, min(seconds, LONGEST_WAIT_S), futures.FIRST_COMPLETED)


class Deadline(float):
    """A time on the monotonic clock that can be sent to another machine.

    Each machine has its own clock, so it is pickled as the seconds that are left.
    """

    def __reduce__(self) -> tuple[Any, ...]:
        return _deadline_after, (self - time.monotonic(),)


def _deadline_after(seconds: float) -> Deadline:
    return Deadline(time.monotonic() + seconds)


NO_DEADLINE = Deadline(math.inf)


def finished(value: T) -> Future[T]:
    """Return a future that already has its result."""
    future = Future[T]()
    future.set_result(value)
    return future


def result_of(future: Future[T]) -> Steps[T]:
    """Wait for a future, and return its result."""
    while not future.done():
        yield Wait([future])
    return future.result()


def run_steps(steps: Steps[T], clock: Clock) -> T:
    """Run one generator to its end, and return its value."""
    try:
        while True:
            clock.wait(next(steps))
    except StopIteration as end:
        value: T = end.value
        return value
    finally:
        steps.close()
