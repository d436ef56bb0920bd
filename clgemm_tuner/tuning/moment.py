"""A deadline that can be sent to another machine."""

import time
from typing import Any


class Moment(float):
    """On the monotonic clock. Each machine has its own, so it is pickled as the time until it."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _after, (self - time.monotonic(),)


def _after(seconds: float) -> Moment:
    return Moment(time.monotonic() + seconds)
