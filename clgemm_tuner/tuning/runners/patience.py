"""How long a call to a worker may take."""

import math
import statistics
import time
from collections import deque

_SHARE_OF_A_BUDGET = 0.25
_TIMES_THE_USUAL = 5
_LEAST_S = 1.0


class Patience:
    """`timeout_s`, or less under a budget, all of which one hang would otherwise take at every
    resume. A build or a check is cut short only if it takes far longer than the others did."""

    def __init__(
        self, timeout_s: float, budget_s: float = math.inf, ends_at: float = math.inf
    ) -> None:
        self.timeout_s, self._ends_at = timeout_s, ends_at
        self.least_s = min(timeout_s, max(budget_s * _SHARE_OF_A_BUDGET, _LEAST_S))
        self._seen: dict[str, deque[float]] = {x: deque(maxlen=64) for x in ("build", "check")}

    @property
    def budget_is_spent(self) -> bool:
        return time.monotonic() >= self._ends_at

    def limit(self, method: str) -> float:
        """It can shrink while a call is under way."""
        usual = statistics.median(list(self._seen.get(method, ())) or [math.inf])
        return min(self.timeout_s, max(self.least_s, usual * _TIMES_THE_USUAL))

    def note(self, method: str, seconds: float) -> None:
        if method in self._seen:
            self._seen[method].append(seconds)
