"""Shows a search's progress on standard error: a bar on a terminal, else a line now and then."""

import time
from collections.abc import Callable, Mapping
from typing import Self

from rich import progress
from rich.console import Console

from clgemm_tuner.model.trial import Trial

_SECONDS_BETWEEN_LINES = 10
_RATE_UNITS = {"gflops": "GFLOPS", "gbps": "GB/s"}


def ms_text(time_ms: float) -> str:
    return f"{time_ms:,.0f}" if time_ms >= 999 else f"{time_ms:#.4g}"


def rate_text(rate: float) -> str:
    return f"{rate:,.{0 if rate >= 100 else 1}f}"


def rates_text(rates: Mapping[str, float], most: int | None = None) -> str:
    return ", ".join([f"{rate_text(x)} {_RATE_UNITS[unit]}" for unit, x in rates.items()][:most])


def clock_text(seconds: float) -> str:
    return "{}:{:02}".format(*divmod(round(seconds), 60))


def speed_text(time_ms: float, rates: Mapping[str, float]) -> str:
    return ", ".join(filter(None, [f"{ms_text(time_ms)} ms", rates_text(rates)]))


class Progress:
    """The display of one run. If `shown` is None, it appears only on a terminal."""

    def __init__(
        self, shown: bool | None, rates: Callable[[float], Mapping[str, float]] = lambda _: {}
    ) -> None:
        console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
        console.quiet = not (console.is_terminal if shown is None else shown)
        self._console, self._rates = console, rates
        self._bar = progress.Progress(
            progress.BarColumn(bar_width=20),
            progress.TextColumn("{task.description}", markup=False),
            console=console,
            auto_refresh=False,  # a thread that draws would run beside the timings
            transient=True,
            redirect_stdout=False,
            disable=console.quiet or not console.is_terminal,
        )
        self._task = self._bar.add_task("starting", total=1)
        self._length, self._ends_at = 1, float("inf")
        self._done = self._measured = 0
        self._best_ms = float("inf")
        self._began = self._last_line = self._last_drawn = time.monotonic()

    def __enter__(self) -> Self:
        if not self._bar.disable:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def say(self, text: str) -> None:
        self._console.print(text)

    def expect(self, length: int, ends_at: float) -> None:
        self._length, self._ends_at = length, ends_at

    def count(self, trial: Trial) -> None:
        self._done += 1
        self._measured += not trial.reused
        self._best_ms = min(self._best_ms, trial.time_ms)
        self.show(self._state)

    def show(self, state: Callable[[float], tuple[float, str]]) -> None:
        """Update the display if that is due. `state(now)` returns the share done and a text."""
        now = time.monotonic()
        if not self._bar.disable and now - self._last_drawn > 0.1:
            self._last_drawn, (share, text) = now, state(now)
            self._bar.update(self._task, completed=share, description=text, refresh=True)
        elif self._bar.disable and now - self._last_line > _SECONDS_BETWEEN_LINES:
            self._last_line = now
            self.say(state(now)[1])

    def stage(self, text: str) -> None:
        self._bar.update(self._task, completed=1, description=text, refresh=True)

    def _state(self, now: float) -> tuple[float, str]:
        spent = now - self._began
        by_count = spent / max(self._measured, 1) * (self._length - self._done)
        left = max(min(by_count, self._ends_at - now), 0)
        tried = f"{self._done}/{self._length}" if left == by_count else str(self._done)
        best = "none yet"
        if self._best_ms < float("inf"):
            best = speed_text(self._best_ms, self._rates(self._best_ms))
        return spent / (spent + left), f"{tried} tried, best {best}, {clock_text(left)} left"
