"""Runs a contender in a process of its own, for settings that cannot be undone in a process."""

import multiprocessing
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

from side_by_side import Contender

from clgemm_tuner.runtime.devices import choose_device, open_queue


@dataclass(frozen=True)
class _InOwnProcess(Contender):
    """Its `call` returns the seconds that the other process measured, without the messages."""

    call: Callable[[], float]

    def seconds(self) -> float:
        return self.call()


def in_own_process(make: Callable[..., Contender], *arguments: Any) -> Contender:
    """Return a contender that runs `make(queue, *arguments)` in a new process.

    The queue is on the default device. The process ends when the contender is dropped.
    """
    spawn = multiprocessing.get_context("spawn")
    ours, theirs = spawn.Pipe()
    spawn.Process(target=_serve, args=(theirs, make, arguments), daemon=True).start()
    theirs.close()

    def ask(method: str) -> Any:
        ours.send(method)
        return ours.recv()

    return _InOwnProcess(lambda: ask("seconds"), lambda: ask("result"))


def _serve(pipe: Connection, make: Callable[..., Contender], arguments: tuple[Any, ...]) -> None:
    contender = make(open_queue(choose_device().handle), *arguments)
    while True:
        try:
            method = pipe.recv()
        except EOFError:
            return
        pipe.send(getattr(contender, method)())
