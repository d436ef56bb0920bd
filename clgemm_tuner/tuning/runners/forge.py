"""Compiles each kernel once, in many workers, ahead of the one that times it."""

import math
import time
from collections.abc import Collection, Iterable
from concurrent import futures
from concurrent.futures import Future
from typing import Any

from clgemm_tuner.model.errors import TunerError
from clgemm_tuner.model.plan import Kernel
from clgemm_tuner.tuning.runners.crew import Crew
from clgemm_tuner.tuning.runners.patience import Patience

Builds = Collection[Future[Any]]


class Forge:
    """Beside a CPU's timing nothing may compile, so there its users wait for every order."""

    def __init__(self, crew: Crew, patience: Patience) -> None:
        self._crew, self._patience = crew, patience
        self._orders: dict[Kernel, Future[None]] = {}

    def order(self, kernels: Iterable[Kernel]) -> Builds:
        """An order that fails holds a CandidateFailure."""
        kernels = list(kernels)
        for kernel in kernels:
            if kernel not in self._orders:
                self._orders[kernel] = self._crew.compile(kernel, self._patience)
        return [self._orders[kernel] for kernel in kernels]

    def forget_the_unfinished(self) -> None:
        """Also those for which no worker would start."""
        done = ((kernel, one) for kernel, one in self._orders.items() if one.done())
        self._orders = {x: one for x, one in done if not isinstance(one.exception(), TunerError)}


def are_done(orders: Builds) -> bool:
    return all(one.done() for one in orders)


def wait_for(orders: Builds, deadline: float = math.inf, any_one: bool = False) -> bool:
    """False if the deadline came first."""
    seconds = None if deadline == math.inf else max(deadline - time.monotonic(), 0)
    until = futures.FIRST_COMPLETED if any_one else futures.ALL_COMPLETED
    done, left = futures.wait(orders, seconds, until)
    return not left or (any_one and bool(done))
